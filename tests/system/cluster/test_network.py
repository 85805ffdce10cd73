# SPDX-License-Identifier: LGPL-2.1-or-later
"""Networks between hosts. Each refusal has a control beside it that gets through."""

import pytest

from harness import wait_for
from harness.network import MANAGER, Connection, check, python, serve, wait_until

pytestmark = pytest.mark.slow
PATIENCE = 60
# Each one's host and owner, whether it is isolated, and its named networks.
CAST = {
    "boss": ("node1", "alice", False, ["jobs"]),
    "worker": ("node1", "alice", True, ["jobs"]),
    "plain": ("node2", "alice", False, []),
    "mate": ("node2", "alice", True, ["jobs"]),
    "stranger": ("node2", "bob", False, ["jobs"]),
}
PAIRS = [{"plain", "boss"}, {"boss", "worker"}, {"boss", "mate"}]
ECHO = """
import _socket as socket
link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
link.bind((b"", 7))
print("ready", flush=True)
while True:
    link.sendto(*link.recvfrom(65535))
"""
# Prints how much of each datagram came back, and TCP's segment size.
LARGE = """
import _socket as socket, sys
link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
link.settimeout(15)
for size in 1472, 5000:
    link.sendto(bytes(size), (sys.argv[1].encode(), 7))
    print(len(link.recv(65535)))
link = socket.socket()
link.connect((sys.argv[1].encode(), 80))
print(link.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG))
"""


@pytest.fixture(scope="module")
def cast(cluster):
    sandboxes = {}
    for name, (host, owner, isolated, networks) in CAST.items():
        sandbox = getattr(cluster[host], owner).new(f"net-{name}", host=host, isolated=isolated,
                                                    networks=networks)
        sandbox.address = sandbox.describe()["address"]
        serve(sandbox, name)
        sandboxes[name] = sandbox
    return sandboxes


@pytest.fixture(autouse=True)
def no_change_needs_a_new_table(cluster, journals):
    """Loading it again would hide a change that the kernel refused."""
    yield
    assert not [entry for node in cluster for entry in node.journal.entries()
                if "Loading the table" in entry.message]


def remotes(node):
    return node.root.busctl("call", *MANAGER, "ListRemotes")[0]


def wireguard_finding(node):
    found, = node.root.busctl("call", *MANAGER, "Diagnose")
    return [each["level"] for each in found if each["check"] == "wireguard"]


def let_it_idle(sandbox):
    sandbox.call("Update", idleStopMinutes="1s")
    sandbox.wait_for_state("stopped")
    sandbox.call("Update", idleStopMinutes="30m")


def test_the_matrix_of_owner_isolation_and_network(cast, node1, node2):
    for asker, source in cast.items():
        expected = {}
        for name, sandbox in cast.items():
            meets = name == asker or {asker, name} in PAIRS
            expected[sandbox.address] = name if meets else "refused"
            expected[f"net-{name}.croft"] = name if meets else "unresolved"
        check(source, expected)
    # Of bob's sandbox, node1 knows nothing.
    assert len(remotes(node1)) == 2
    assert wireguard_finding(node1) == wireguard_finding(node2) == ["ok"]


def test_a_guest_that_takes_another_address_gets_nowhere(cast):
    stranger, plain, boss = cast["stranger"], cast["plain"], cast["boss"]
    command = f"ip address %s {plain.address} dev $(ls /sys/class/net | grep ^e)"
    stranger.sh(command % "add", user="root")
    try:
        check(stranger, {boss.address: "silence"}, FROM4=plain.address, PATIENCE=2)
        check(plain, {boss.address: "boss"})
    finally:
        stranger.sh(command % "del", user="root")


def test_another_hosts_address_is_blocked_as_a_hosts(cast, node2):
    check(cast["boss"], {f"tcp,{node2.address},7471": "refused"})
    wait_for(lambda: {(each["target"], each["reason"])
                      for each in cast["boss"].call("GetEgress")["refused"]}
             >= {(node2.address, "host")}, "the refusal")


def test_packets_of_any_size_pass(cast):
    cast["plain"].sh(f"({python(ECHO)} 2>/dev/null &) | head -n 1", user="root")
    whole, fragmented, segment = map(int, cast["boss"].sh(python(LARGE, "net-plain.croft")).split())
    assert (whole, fragmented) == (1472, 5000) and 1200 < segment <= 1280


def test_taking_access_away_resets_connections_on_both_hosts(cast):
    boss, mate, plain = cast["boss"], cast["mate"], cast["plain"]
    doomed = [Connection(boss, mate.address), Connection(mate, boss.address)]
    lasting = Connection(plain, boss.address)
    boss.call("SetNetworks", networks=[])
    try:
        for connection in doomed:
            connection.assert_ends()
        check(mate, {boss.address: "refused", "net-boss.croft": "unresolved"})
        assert lasting.lines() == ["open"]
    finally:
        boss.call("SetNetworks", networks=["jobs"])
    wait_until(mate, {"net-boss.croft": "boss"})


def test_traffic_is_use_and_wakes_a_sleeper(cast):
    boss, mate = cast["boss"], cast["mate"]
    before = mate.describe()["lastActivityAt"]
    open_at_the_stop = Connection(boss, mate.address)
    wait_for(lambda: mate.describe()["lastActivityAt"] != before, "the use")
    let_it_idle(mate)
    open_at_the_stop.assert_ends()
    check(cast["worker"], {mate.address: "refused", "net-mate.croft": "unresolved"})
    assert mate.state == "stopped"
    check(boss, {"net-mate.croft": "mate"}, PATIENCE=PATIENCE)

    mate.call("Stop")
    wait_until(boss, {mate.address: "refused", "net-mate.croft": "unresolved"})
    mate.call("Resume")
    wait_until(boss, {"net-mate.croft": "mate"})


def test_traffic_carries_on_without_quorum_and_through_restarts(cast, node1, node2):
    boss, plain = cast["boss"], cast["plain"]
    lasting = Connection(boss, plain.address)
    with node1.kept_down("croft-etcd.service"):
        for node in node1, node2:
            node.systemctl("restart", "croft-networkd.service", "croft-machined.service")
        check(boss, {"net-plain.croft": "plain"})
        check(plain, {"net-boss.croft": "boss"})
        node2.run("ip", "-n", "croft", "link", "delete", "wg-croft")
        check(plain, {"net-boss.croft": "boss"}, PATIENCE=PATIENCE)
        assert lasting.lines() == ["open"]
    node1.systemctl("start", "croft-etcd.service")
    for sandbox in cast["worker"], cast["mate"]:
        change = "networks", sandbox.id, "jobs"
        wait_for(lambda: sandbox.owner.croft(*change, check=False).status == 0, "the quorum")


def test_a_moved_sandbox_is_reached_at_its_address(cast):
    boss, plain = cast["boss"], cast["plain"]
    for host in "node1", "node2":
        plain.owner.croft("move", plain.id, host)
        assert plain.describe()["address"] == plain.address
        wait_until(boss, {plain.address: "plain", "net-plain.croft": "plain"})
        check(plain, {"net-boss.croft": "boss", cast["stranger"].address: "refused"})
