# SPDX-License-Identifier: LGPL-2.1-or-later
"""The network beside the rest of the host: its settings, other firewalls, damage and repair."""

import contextlib
import time
from pathlib import Path

import pytest

from harness import BusError, end_service, run, wait_for
from harness.network import (
    GATEWAY, HOST, HOST_END, HOST_PORT, MANAGER, OTHER, PRIVATE, PUBLIC, Connection, check,
    network_findings, network_settings, networkd_halted, nft, probe, python, refusals, serve,
    serving_on_host, wait_until)

NETWORKD = "croft-networkd.service"
OFFICE_HOST = "10.99.0.1"
# Opens connections until one is refused, and says how many it has.
HOARDER = f"""
import _socket as socket, time
links = []
while len(links) < 100 and (link := socket.socket()).connect_ex((b"{PUBLIC}", 80)) == 0:
    links.append(link)
print(len(links), flush=True)
time.sleep(600)
"""


@pytest.fixture(scope="module")
def guest(alice):
    with serving_on_host():
        yield alice.new()


@pytest.fixture(scope="module")
def foreigner(bob):
    sandbox = bob.new(egress=["public.test"])
    serve(sandbox, "foreigner")
    return sandbox


@pytest.fixture(scope="module")
def forbidden(foreigner):
    return dict.fromkeys([PRIVATE, f"{PUBLIC},25", f"{HOST},{HOST_PORT}", f"{HOST_END},{HOST_PORT}",
                          foreigner.describe()["address"]], "refused")


@contextlib.contextmanager
def undone_by(*command):
    try:
        yield
    finally:
        run(*command)


def test_a_flush_of_the_hosts_firewall_opens_nothing_and_is_repaired(guest, forbidden):
    with networkd_halted():
        nft("flush", "ruleset")
        check(guest, forbidden)
    wait_until(guest, forbidden | {"public.test": "public.test"})


def test_without_its_own_table_the_namespace_forwards_nothing(guest, foreigner, forbidden):
    with networkd_halted():
        nft("flush", "ruleset", inside=True)
        check(guest, dict.fromkeys([*forbidden, PUBLIC], "silence"), PATIENCE=1.5)
    wait_until(guest, forbidden | {"public.test": "public.test"})
    check(foreigner, {"public.test": "public.test", OTHER: "refused"})


@pytest.mark.parametrize("damage", ["ip link delete croft0", "ip route flush dev croft0",
                                    "ip netns exec croft nft flush set inet croft sources4",
                                    "ip netns delete croft"])
def test_running_guests_come_back_after(guest, foreigner, forbidden, damage):
    run(*damage.split())
    wait_for(Path("/run/netns/croft").exists, "the namespace")
    wait_until(guest, forbidden | {"public.test": "public.test"})
    wait_until(foreigner, {"public.test": "public.test"})


def test_killed_services_keep_policies_and_connections(guest, foreigner, forbidden, journal):
    connection = Connection(foreigner, "public.test", ticking=True)
    journal.kill("croft-resolver.service")
    check(guest, {"public.test": "public.test"})
    journal.kill(NETWORKD)
    check(guest, forbidden | {PUBLIC: "public.test"})
    wait_until(guest, {"public.test": "public.test"})
    connection.assert_ticks()

    end_service(NETWORKD)
    with undone_by("systemctl", "start", NETWORKD):
        check(guest, forbidden | {PUBLIC: "public.test"})
    # The address that its name gave is still allowed.
    check(foreigner, {f"{PUBLIC},80,public.test": "public.test", OTHER: "refused",
                      "other.test": "unresolved"})
    connection.assert_ticks()


def test_a_new_address_of_the_host_is_blocked_from_the_start(guest):
    address = "203.0.113.2"
    expected = {f"{address},{HOST_PORT}": "refused", PUBLIC: "public.test"}
    with undone_by("ip", "address", "delete", f"{address}/32", "dev", "internet"):
        with networkd_halted():
            run("ip", "address", "add", f"{address}/32", "dev", "internet")
            check(guest, expected)
        wait_for(lambda: address in nft("list", "set", "inet", "croft", "host4", inside=True))
        check(guest, expected)
        wait_for(lambda: ("tcp", address, HOST_PORT, "host") in refusals(guest), "the refusal")


def test_doctor_names_a_rule_that_drops_forwarding_and_its_fix_works(root, guest, forbidden):
    assert network_findings(root, "firewall") == []
    with undone_by("nft", "delete", "table", "inet", "own"):
        nft("table inet own { chain passing { type filter hook forward priority 0;"
            " policy drop; }; }")
        check(guest, forbidden | {PUBLIC: "silence"}, PATIENCE=1.5)
        finding, = network_findings(root, "firewall")
        assert 'passing of the table inet own has "policy drop"' in finding["message"]

        run("sh", "-ec", finding["fix"])
        assert network_findings(root, "firewall") == []
        check(guest, forbidden | {PUBLIC: "public.test"})


def test_doctor_finds_a_subnet_that_clashes(root):
    assert network_findings(root, "subnet") == []
    run("ip", "address", "add", "10.213.77.1/24", "dev", "office")
    with undone_by("ip", "address", "delete", "10.213.77.1/24", "dev", "office"):
        result = root.croftctl("doctor", check=False)
    assert result.status != 0 and "clashes with 10.213.77.0/24 on office" in result.text


def test_ten_megabytes_cross_a_narrow_uplink_that_loses_icmp(guest):
    nft("--file", "-", input="table ip narrow { chain output { type filter hook output priority 0;"
                             " ip protocol icmp drop; }; }")
    with undone_by("sh", "-c", "ip link set internet mtu 1500; nft delete table ip narrow"):
        run("ip", "link", "set", "internet", "mtu", "1400")
        assert guest.sh(f"curl -sSm 60 -o /tmp/load http://{PUBLIC}/bytes/10000000 &&"
                        f" curl -sSm 60 -T /tmp/load http://{PUBLIC}/") == "10000000"


def test_the_hosts_icmp_errors_reach_the_guest(guest):
    run("ip", "route", "add", "prohibit", OTHER)
    with undone_by("ip", "route", "delete", "prohibit", OTHER):
        check(guest, {f"udp,{OTHER}": "refused", f"udp,{PUBLIC}": "echoed"})


def test_exceptions_open_what_they_name_and_egress_still_counts(guest, foreigner, forbidden):
    exceptions = f"10.99.0.0/24 {HOST}:{HOST_PORT} {OTHER}:25 10.213.0.0/16"
    with network_settings(NetworkExceptions=exceptions):
        check(guest, forbidden | {
            PRIVATE: "private.test", f"{HOST},{HOST_PORT}": "host", f"{OTHER},25": "other.test",
            f"{PRIVATE},25": "refused", f"{OFFICE_HOST},{HOST_PORT}": "refused"})
        check(foreigner, {PRIVATE: "refused", f"{HOST},{HOST_PORT}": "refused"})
    check(guest, forbidden)


def test_the_ca_the_proxy_and_no_default_network(alice, guest):
    with pytest.raises(AssertionError, match="certificate"):
        guest.sh("curl -sS https://public.test")
    with network_settings(GuestProxy="http://private.test:3128", DefaultNetwork="no",
                          GuestCA="/usr/local/share/ca-certificates/standins.crt"):
        sandbox, neighbour = alice.new(), alice.new("net-neighbour", networks=["jobs"])
        assert sandbox.sh("curl -sS --noproxy '*' https://public.test") == "public.test"
        assert sandbox.sh("curl -sS http://other.test/") == "proxied http://other.test/"
        serve(neighbour, "neighbour")
        check(sandbox, {f"{PRIVATE},3128": "private.test", PRIVATE: "refused",
                        neighbour.describe()["address"]: "refused"})

        sandbox.call("SetEgress", egress=["private.test", PRIVATE])
        sandbox.call("SetNetworks", networks=["jobs"])
        check(sandbox, {"private.test,3128": "refused", "net-neighbour.croft": "neighbour"})


def test_one_sandbox_cannot_take_all_connections_or_bandwidth(alice, guest):
    with network_settings(SandboxConnections=16, SandboxBandwidth="1M"):
        greedy = alice.new()
        assert greedy.sh(f"({python(HOARDER)} 2>/dev/null & echo $! >/tmp/pid) | head -n 1") == "16"
        check(greedy, {PUBLIC: "refused", f"dns,{GATEWAY},tcp,public.test": "1 found"})
        check(guest, {PUBLIC: "public.test"})
        assert ("tcp", PUBLIC, 80, "limit") in refusals(greedy)
        greedy.sh("kill $(cat /tmp/pid)")
        wait_until(greedy, {PUBLIC: "public.test"})

        # A bound from below, which no slow machine can break: one second's worth comes at once.
        for transfer in [f"-o /tmp/load http://{PUBLIC}/bytes/{3 << 20}",
                         f"-T /tmp/load http://{PUBLIC}/"]:
            start = time.monotonic()
            greedy.sh(f"curl -fsSm 90 {transfer}")
            assert time.monotonic() - start >= 2


def test_a_deleted_sandbox_leaves_nothing_in_the_table(alice):
    sandbox = alice.new(networks=["jobs"], egress=["public.test", "203.0.113.0/28"])
    machine = sandbox.describe()["machine"]

    def traces():
        return [name for name in ["set sources4", "set members", "set marks", "map slot1",
                                  "map ranges4", "map grants4"]
                if machine[:13] in nft("list", name.replace(" ", " inet croft "), inside=True)]

    assert probe(sandbox, "public.test") == {"public.test": "public.test"}
    assert len(traces()) == 6
    sandbox.delete()
    wait_for(lambda: not traces() and not Path("/run/croft/network", machine).exists())


def test_only_root_calls_networkd_and_bad_calls_are_refused(root, alice):
    nobody = "0" * 20
    assert root.busctl("call", *MANAGER, "GetRefusals", "s", nobody) == [[]]
    assert root.busctl("call", *MANAGER, "Release", "s", nobody) == []
    for user, call, error in [(alice, ["Release", "s", nobody], "AccessDenied"),
                              (root, ["Adopt", "s", nobody], "NotFound"),
                              (root, ["OpenSocket", "sq", nobody, 80], "NotFound"),
                              (root, ["Release", "s", "../layout"], "InvalidRequest"),
                              (root, ["Apply", "sa{sv}", nobody, 0], "InvalidRequest")]:
        with pytest.raises(BusError, match=error):
            user.busctl("call", *MANAGER, *call)
