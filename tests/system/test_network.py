# SPDX-License-Identifier: LGPL-2.1-or-later
"""Who reaches what, over IPv4 and IPv6. Each refusal has a control beside it that gets through."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from harness.network import (
    GATEWAY, HOST, HOST6, HOST_END, HOST_PORT, NAME_SERVER, OTHER, OTHER6, PRIVATE, PRIVATE6,
    PUBLIC, PUBLIC6, Connection, check, forwarded_names, network_settings, nft, probe, probe_from,
    refusals, serve, serving_on_host)

PREFIX6 = "2001:db8:c::"
# Each one's owner, whether it is isolated, and its named networks.
CAST = {
    "plain": ("alice", False, []),
    "boss": ("alice", False, ["jobs"]),
    "worker": ("alice", True, ["jobs"]),
    "mate": ("alice", True, ["jobs", "spare"]),
    "hermit": ("alice", True, []),
    "stranger": ("bob", False, ["jobs"]),
}
PAIRS = [{"plain", "boss"}, {"boss", "worker"}, {"boss", "mate"}]
LIST = ["public.test", "private.test", PRIVATE, f"{HOST}/32", OTHER6]


@pytest.fixture(scope="module")
def cast(alice, bob):
    with network_settings(IPv6Prefix=f"{PREFIX6}/64"), serving_on_host():
        sandboxes = {}
        for name, (owner, isolated, networks) in CAST.items():
            sandbox = {"alice": alice, "bob": bob}[owner].new(f"net-{name}", isolated=isolated,
                                                              networks=networks)
            facts = sandbox.describe()
            sandbox.address, sandbox.address6 = facts["address"], facts["address6"]
            serve(sandbox, name)
            sandboxes[name] = sandbox
        yield sandboxes


@pytest.fixture
def plain(cast):
    yield cast["plain"]
    cast["plain"].call("SetEgress", egress="open")


@pytest.fixture(autouse=True)
def no_change_needs_a_new_table(cast, journal):
    """Loading it again would hide a change that the kernel refused."""
    yield
    assert not [entry for entry in journal.entries() if "Loading the table" in entry.message]


def among_sandboxes(cast, asker):
    expected = {}
    for name, sandbox in cast.items():
        meets = name == asker or {asker, name} in PAIRS
        expected[sandbox.address] = expected[sandbox.address6] = name if meets else "refused"
        expected[f"net-{name}.croft"] = name if meets else "unresolved"
    return expected


def outside(egress):
    blocked = [PRIVATE, PRIVATE6, f"udp,{PRIVATE}", f"udp,{PRIVATE6}", f"{PUBLIC},25",
               f"{OTHER6},25", *(f"{address},{HOST_PORT}"
                                 for address in [HOST, HOST6, HOST_END, GATEWAY, f"{PREFIX6}1"])]
    is_open, is_none = egress == "open", egress == "none"
    return dict.fromkeys(blocked, "refused") | {
        "public.test": "unresolved" if is_none else "public.test",
        "private.test": "unresolved" if is_none else "refused",
        "other.test": "other.test" if is_open else "unresolved",
        OTHER: "other.test" if is_open else "refused",
        f"udp,{OTHER}": "echoed" if is_open else "refused",
        OTHER6: "refused" if is_none else "other.test",
        f"udp,{OTHER6}": "refused" if is_none else "echoed",
        f"dns,{NAME_SERVER},udp,public.test": "1 found" if is_open else "refused",
    }


def test_what_guests_are_refused_is_there(cast):
    expected = {PRIVATE: "private.test", PRIVATE6: "private.test", f"udp,{PRIVATE}": "echoed",
                f"udp,{PRIVATE6}": "echoed", f"{PUBLIC},25": "public.test",
                f"{OTHER6},25": "other.test",
                **{f"{address},{HOST_PORT}": "host" for address in [HOST, HOST6, HOST_END]}}
    assert probe_from(None, *expected) == expected


@pytest.mark.parametrize("egress", ["none", LIST, "open"], ids=["none", "list", "open"])
def test_the_matrix_of_owner_isolation_network_and_egress(cast, egress):
    def try_all(name):
        cast[name].call("SetEgress", egress=egress)
        check(cast[name], among_sandboxes(cast, name) | outside(egress))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(try_all, cast))


def test_ranges_that_are_not_ours_to_try_are_in_the_rules(cast):
    def members(name):
        listing = json.loads(nft("--json", "list", "set", "inet", "croft", name, inside=True))
        return {"{addr}/{len}".format(**each["prefix"])
                for each in listing["nftables"][1]["set"]["elem"] if "prefix" in each}

    assert {"169.254.0.0/16", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16",
            "127.0.0.0/8"} <= members("private4")
    assert {"::/3", "8000::/1"} <= members("private6")


def test_from_outside_only_ssh_over_ipv6_comes_in(cast, plain):
    address = plain.address6
    assert plain.sh(f"curl -sS http://[{PUBLIC6}]/peer http://{PUBLIC}/peer").split() == [
        address, HOST]
    expected = {f"tcp,{address},22": "connected", f"tcp,{address},80": "refused"}
    assert probe_from("internet", *expected) == expected
    assert probe_from(None, f"tcp,{plain.address},22") == {f"tcp,{plain.address},22": "refused"}
    check(cast["stranger"], {f"tcp,{address},22": "refused"})
    check(cast["boss"], {f"tcp,{address},22": "connected", f"{address},25": "plain"})

    plain.call("SetEgress", egress="none")
    assert set(probe_from("internet", *expected).values()) == {"refused"}


def test_a_guest_that_takes_another_address_gets_nowhere(cast):
    hermit, boss, plain = cast["hermit"], cast["boss"], cast["plain"]
    marker = f"{secrets.token_hex(8)}.public.test"
    targets = [plain.address, plain.address6, PUBLIC, PUBLIC6, f"dns,{GATEWAY},udp,{marker}",
               f"dns,{NAME_SERVER},udp,{marker}", f"dns,{GATEWAY},udp,net-plain.croft"]

    def addresses(verb):
        hermit.sh(f"nic=$(ls /sys/class/net | grep ^e); ip address {verb} {boss.address} dev $nic"
                  f" && ip address {verb} {boss.address6} dev $nic nodad", user="root")

    addresses("add")
    try:
        outcomes = probe(hermit, *targets, FROM4=boss.address, FROM6=boss.address6, PATIENCE=2)
        check(plain, {boss.address: "boss", boss.address6: "boss"})
    finally:
        addresses("delete")
    assert outcomes == dict.fromkeys(targets, "silence")
    assert marker not in forwarded_names()
    check(hermit, {PUBLIC: "public.test", PUBLIC6: "public.test",
                   f"dns,{NAME_SERVER},udp,{marker}": "1 found"})
    wait_for(lambda: marker in forwarded_names(), "the control in the log")


def test_only_allowed_names_leave_the_host(plain):
    secret = secrets.token_hex(8)
    plain.call("SetEgress", egress=["*.public.test", "alias.test", "many.test"])
    check(plain, {PUBLIC: "refused", PUBLIC6: "refused", OTHER: "refused"})
    check(plain, {"public.test": "unresolved", f"{secret}.other.test": "unresolved",
                  f"dns,{GATEWAY},tcp,{secret}.other.test": "unresolved",
                  f"{secret}public.test": "unresolved", f"{secret}.croft": "unresolved",
                  "target.test": "unresolved", "alias.test": "other.test",
                  f"dns,{GATEWAY},udp,many.test": "truncated",
                  f"dns,{GATEWAY},tcp,many.test": "100 found",
                  "Deep.Down.public.test": "public.test"})
    check(plain, {f"{PUBLIC},80,a.public.test": "public.test", f"{PUBLIC6},3128": "public.test",
                  f"{PUBLIC},25": "refused"})
    wait_for(lambda: "deep.down.public.test" in forwarded_names(), "the control in the log")
    assert secret not in forwarded_names()

    expected = {("dns", f"{secret}.other.test", None, "egress"), ("tcp", PUBLIC, 80, "egress"),
                ("tcp", PUBLIC6, 80, "egress"), ("tcp", PUBLIC, 25, "mail")}
    wait_for(lambda: expected <= refusals(plain), "the refusals")


def test_a_change_of_egress_ends_just_the_connections_that_lose_their_reason(plain):
    silent, ticking6 = Connection(plain, OTHER), Connection(plain, OTHER6, ticking=True)
    kept = Connection(plain, PUBLIC, ticking=True)
    plain.call("SetEgress", egress=["203.0.113.8/31", PUBLIC, "other.test"])
    silent.assert_ends()
    ticking6.assert_ends()
    kept.assert_ticks()

    named = Connection(plain, "other.test", ticking=True)
    plain.call("SetEgress", egress=["other.test", "2001:db8:999::/48"])
    kept.assert_ends()
    named.assert_ticks()

    # The second of two changes in a row counts as much.
    silent = Connection(plain, "other.test")
    plain.call("SetEgress", egress=["other.test"])
    plain.call("SetEgress", egress="none")
    named.assert_ends()
    silent.assert_ends()


def test_the_longest_lists_replace_each_other(plain):
    for tail, outcome in ("/124", "refused"), ("/48", "other.test"), ("1:0/112", "refused"):
        ranges = [f"2001:db8:{number:x}::{tail}" for number in range(0x100, 0x200)]
        assert len(plain.call("SetEgress", egress=ranges)["allow"]) == 256
        check(plain, {OTHER6: outcome, OTHER: "refused"})


def test_a_connection_outlives_the_addresses_of_its_name(plain):
    plain.call("SetEgress", egress=["public.test", "many.test", "*.many.test"])
    connection = Connection(plain, "public.test", ticking=True)
    # More addresses than a sandbox may have at once, so the oldest go as if they had lapsed.
    check(plain, {f"dns,{GATEWAY},tcp,{number}.many.test": "100 found" for number in range(6)})
    check(plain, {PUBLIC: "refused", PUBLIC6: "refused"})
    connection.assert_ticks()
    check(plain, {"public.test": "public.test"})


def test_joining_and_leaving_a_network_takes_effect_at_once(cast):
    hermit, boss = cast["hermit"], cast["boss"]
    hermit.call("SetNetworks", networks=[*"abcdefg", "jobs"])
    try:
        check(hermit, {"net-boss.croft": "boss", "net-worker.croft": "unresolved",
                       cast["worker"].address: "refused", cast["plain"].address: "refused",
                       cast["stranger"].address: "refused"})
        connections = [Connection(hermit, boss.address), Connection(boss, hermit.address6)]
    finally:
        hermit.call("SetNetworks", networks=[])
    for connection in connections:
        connection.assert_ends()
    check(hermit, among_sandboxes(cast, "hermit"))
    check(boss, among_sandboxes(cast, "boss"))


def test_forks_snapshots_and_restores_stay_confined(cast, alice):
    source = alice.new(isolated=True, networks=["jobs"], egress=["public.test"])
    expected = {"net-boss.croft": "boss", cast["boss"].address6: "boss",
                cast["plain"].address: "refused", cast["worker"].address: "refused",
                "public.test": "public.test", "other.test": "unresolved", OTHER6: "refused"}
    fork, = source.fork()
    check(fork, expected)
    assert fork.describe()["address"] != source.describe()["address"]

    source.call("Snapshot", name="net-confined", memory=True)
    restored = alice.new(fromSnapshot="net-confined", networks=["jobs"])
    check(restored, expected)

    source.call("Stop")
    source.call("SetEgress", egress="none")
    source.call("Resume")
    check(source, expected | {"public.test": "unresolved"})
    source.call("Rollback", snapshot="net-confined")
    check(source, {"public.test": "unresolved", cast["plain"].address: "refused"})


def test_every_resolver_answers_by_udp_and_tcp_also_in_a_container(alice):
    sandbox = alice.new()
    address = sandbox.describe()["address"]
    servers = sandbox.sh("sed -n 's/^nameserver //p' /etc/resolv.conf").split()
    expected = {f"dns,{server},{transport},public.test": "1 found"
                for server in servers for transport in ("udp", "tcp")}
    assert servers
    check(sandbox, expected)

    # The image has no nft, so tc does the NAT of a container engine.
    sandbox.sh(f"""set -e; nic=$(ls /sys/class/net | grep ^e)
        ip netns add box; ip link add box type veth peer name eth0 netns box
        ip address add 172.17.0.1/24 dev box; ip link set box up
        printf '%s\\n' 'address add 172.17.0.2/24 dev eth0' 'link set eth0 up' \\
            'route add default via 172.17.0.1' | ip -n box -batch -
        echo 1 >/proc/sys/net/ipv4/ip_forward; tc qdisc add dev $nic clsact
        all='protocol ip u32 match u32 0 0 action nat'
        tc filter add dev $nic egress $all egress 172.17.0.2/32 {address}
        tc filter add dev $nic ingress $all ingress {address}/32 172.17.0.2""", user="root")
    check(sandbox, expected | {"public.test": "public.test", PRIVATE: "refused"},
          prefix="ip netns exec box")
