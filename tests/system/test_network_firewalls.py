# SPDX-License-Identifier: LGPL-2.1-or-later
"""Forwarding, rules like Docker's and ufw's, and the host's table of connections.

test_vm_firewalls.py has the real programs.
"""

import contextlib
from pathlib import Path

import pytest

from harness import end_service, run, systemctl, wait_for
from harness.forwarding import (
    REMOVE, crofts_rules, office_reaches, office_routed_by_host, sysctl)
from harness.network import (
    OTHER, PRIVATE, PUBLIC, PUBLIC6, check, network_findings, network_settings, networkd_halted,
    nft, probe_from, python, refusals, wait_until)

NETWORKD = "croft-networkd.service"
WORKS = {PUBLIC: "public.test", PRIVATE: "refused"}
DOCKER = """*filter
:FORWARD DROP [0:0]
:DOCKER-USER - [0:0]
-I FORWARD -j DOCKER-USER
-A DOCKER-USER -j RETURN
COMMIT
"""
UFW = f"""*filter
:FORWARD DROP [0:0]
:ufw-before-forward - [0:0]
:ufw-after-logging-forward - [0:0]
:ufw-reject-forward - [0:0]
-A FORWARD -j ufw-before-forward
-A FORWARD -j ufw-after-logging-forward
-A FORWARD -j ufw-reject-forward
-A ufw-before-forward -d {OTHER} -j REJECT
-A ufw-reject-forward -j REJECT
COMMIT
"""
# A router's advertisement of itself, for so many seconds.
ADVERTISE = """
import socket, struct, sys
link = socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6)
link.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_HOPS, 255)
link.sendto(struct.pack("!BBHBBHII", 134, 0, 0, 0, 0, int(sys.argv[1]), 0, 0),
            ("ff02::1", 0, 0, socket.if_nametoindex("eth0")))
"""
# Never stops asking for more. It closes every third, whose entry would stay for two minutes.
HOARDER = f"""
import _socket as socket, time
links = []
for number in range(20000):
    link = socket.socket()
    if link.connect_ex((b"{PUBLIC}", 80)) != 0:
        time.sleep(0.05)
    elif number % 3:
        links.append(link)
"""


@pytest.fixture(scope="module")
def guest(alice):
    return alice.new()


@pytest.fixture
def no_router():
    """The host as it boots."""
    switch = sysctl("ipv4/ip_forward")
    before = switch.read_text()
    switch.write_text("0")
    with office_routed_by_host():
        yield switch
    switch.write_text(before)


@contextlib.contextmanager
def iptables(program):
    try:
        yield lambda rules: run(f"{program}-restore", "--noflush", input=rules)
    finally:
        run(f"{program}-restore", input="*filter\n:FORWARD ACCEPT [0:0]\nCOMMIT\n")


@pytest.mark.slow
def test_the_host_routes_for_others_only_once_someone_else_wants_that(root, guest, no_router):
    wait_until(guest, WORKS)
    assert not office_reaches()
    systemctl("restart", NETWORKD)
    check(guest, WORKS)
    # Docker finds it off, and so sets its policy.
    assert no_router.read_text() == "0\n" and not office_reaches()
    assert network_findings(root, "firewall") == []

    for switch in (sysctl("ipv4/conf/office/forwarding"), no_router):
        switch.write_text("1")
        wait_for(office_reaches, "the office to be routed")
        check(guest, WORKS)
        switch.write_text("0")
        wait_until(guest, WORKS)
        assert not office_reaches()


def test_frames_cross_a_bridge_of_the_hosts_but_are_not_routed(no_router):
    """Where the kernel has br_netfilter, as with Docker, such frames look forwarded."""
    script = """
        ip link add lan type bridge nf_call_iptables 1; ip address add 10.97.0.1/24 dev lan
        ip link set lan up
        for end in office:2 internet:3; do
            ip link add lan${end#*:} up master lan type veth peer name lan netns ${end%:*}
            ip -n ${end%:*} address add 10.97.0.${end#*:}/24 dev lan
            ip -n ${end%:*} link set lan up
        done"""
    try:
        run("sh", "-ec", script)
        wait_for(lambda: '"lan" drop' in nft("list", "table", "inet", "croft"), "the guard")
        wait_for(lambda: probe_from("office", "tcp,10.97.0.3,80", PATIENCE="1") == {
            "tcp,10.97.0.3,80": "connected"}, "the other side of the bridge")
        run("ip", "-n", "office", "route", "add", PUBLIC, "via", "10.97.0.1")
        assert not office_reaches()
        # A bridge takes another MAC as ports come and go.
        with networkd_halted():
            run("ip", "link", "set", "lan", "address", "02:00:00:00:97:01")
            run("ip", "-n", "office", "neighbour", "flush", "dev", "lan")
            assert not office_reaches()
    finally:
        run("sh", "-c", "ip link delete lan2; ip link delete lan3; ip link delete lan")


@pytest.mark.parametrize("program", [
    "iptables-nft", pytest.param("iptables-legacy", marks=pytest.mark.slow)])
def test_sandboxes_pass_a_firewall_after_the_administrators_own_rules(root, guest, program):
    with iptables(program) as load:
        load(DOCKER)
        wait_for(lambda: len(crofts_rules(program)) == 2, "the rules")
        check(guest, WORKS | {OTHER: "other.test"})
        load(UFW)
        wait_until(guest, WORKS | {OTHER: "refused"})
        run(program, "--flush", "FORWARD")
        wait_until(guest, WORKS | {OTHER: "other.test"})
        assert network_findings(root, "firewall") == []

        run(program, "--policy", "FORWARD", "ACCEPT")
        wait_for(lambda: not crofts_rules(program), "the rules to go")


def test_removal_leaves_the_host_as_it_was(guest, no_router):
    switches = list(sysctl("ipv4/conf").glob("*/forwarding"))
    with iptables("iptables") as load:
        load(DOCKER + "*filter\n-A FORWARD -i croft0 -p udp -j ACCEPT\nCOMMIT\n")
        wait_for(crofts_rules, "the rules")
        end_service(NETWORKD)
        try:
            for _ in range(2):
                run(*REMOVE)
            assert run("iptables", "-S", "FORWARD").text.splitlines() == [
                "-P FORWARD DROP", "-A FORWARD -j DOCKER-USER",
                "-A FORWARD -i croft0 -p udp -j ACCEPT"]
            assert "inet croft" not in nft("list", "tables")
            assert {each.read_text() for each in switches if each.exists()} == {"0\n"}
        finally:
            systemctl("start", NETWORKD)
        wait_until(guest, WORKS)


def test_an_ipv6_prefix_leaves_the_host_no_router(alice):
    def advertise(seconds):
        run("ip", "netns", "exec", "internet", "python3", "-c", ADVERTISE, seconds)
        wait_for(lambda: has_route() == (seconds > 0), "the advertisement to be taken")

    def has_route():
        return "proto ra" in run("ip", "-6", "route", "show", "default").text

    switch = sysctl("ipv6/conf/all/forwarding")
    switch.write_text("0")
    advertise(600)
    with network_settings(IPv6Prefix="2001:db8:213::/64"), iptables("ip6tables") as load:
        assert has_route()
        advertise(0)
        assert not office_reaches(PUBLIC6)
        load(DOCKER)
        wait_until(alice.new(), {PUBLIC6: "public.test"})
        run("ip6tables", "--policy", "FORWARD", "ACCEPT")

        switch.write_text("1")
        wait_for(lambda: office_reaches(PUBLIC6), "the office to be routed")
        switch.write_text("0")
        wait_for(lambda: switch.read_text() != "0\n", "Croft to turn it on again")
    assert switch.read_text() == "0\n"


def tracked(address, inside=False):
    """The entries that a table of connections has for those that the address began."""
    table = (run("ip", "netns", "exec", "croft", "cat", "/proc/net/nf_conntrack").text if inside
             else Path("/proc/net/nf_conntrack").read_text())
    return [line for line in table.splitlines() if line.partition("src=")[2].startswith(
        f"{address} ")]


@pytest.mark.slow
def test_all_sandboxes_share_a_total_of_connections_fairly(root, alice, guest):
    def hoard(sandbox):
        sandbox.sh(f"{python(HOARDER)} >/dev/null 2>&1 &")
        tap = sandbox.describe()["machine"][:13]
        wait_for(lambda: tap in nft("list", "set", "inet", "croft", "throttled", inside=True),
                 "the sandbox to be refused")
        return sandbox.describe()["address"]

    def count_open(address):
        return sum("ESTABLISHED" in line for line in tracked(address))

    assert network_findings(root, "connections") == []
    with network_settings(TotalConnections=256):
        first, second = alice.new(), alice.new()
        addresses = [hoard(first), hoard(second)]
        # The latecomer gets its half of three quarters, at the cost of the first.
        assert min(map(count_open, addresses)) >= 90
        for inside in (False, True):
            wait_for(lambda: sum(len(tracked(each, inside)) for each in addresses) <= 256,
                     "the table to be within the total")
        check(guest, WORKS)
        assert ("tcp", PUBLIC, 80, "limit") in refusals(first)

        first.delete()
        wait_for(lambda: not tracked(addresses[0]) and not tracked(addresses[0], inside=True),
                 "its entries to go")
        wait_for(lambda: count_open(addresses[1]) >= 180, "the other to get the room")
        second.delete()


@pytest.mark.slow
def test_doctor_finds_a_total_that_can_fill_the_table(root):
    with network_settings(TotalConnections=1 << 24):
        finding, = network_findings(root, "connections")
    assert finding["level"] == "error" and "nf_conntrack_max" in finding["fix"]
