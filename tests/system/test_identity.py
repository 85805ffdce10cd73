# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the agent does to a real kernel when it is given an identity, asked through the link."""

import json
import socket
import struct

from harness import wait_for

REQUEST, END = 1, 9
GATEWAY = "192.0.2.1"


def give_identity(sandbox, **fields):
    payload = b"".join(f"{name}\0".encode() + struct.pack("<I", len(value)) + f"{value}\0".encode()
                       for name, value in {"op": "identity", **fields}.items())
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(f"/run/croft/links/{sandbox.describe()['machine']}.sock")
        link.sendall(struct.pack("<BBxxI", 1, REQUEST, len(payload)) + payload)
        assert link.makefile("rb").read().endswith(struct.pack("<BBxxI", 1, END, 0))


def addresses(sandbox):
    [nic] = json.loads(sandbox.sh("ip -j address show eth0"))
    return {f"{entry['local']}/{entry['prefixlen']}" for entry in nic["addr_info"]
            if entry["scope"] == "global"}


def route_to(sandbox, address):
    """Only asks the routing table: nothing is sent."""
    [route] = json.loads(sandbox.sh(f"ip -j route get {address}"))
    return route["gateway"], route["prefsrc"]


def test_a_new_address_replaces_the_old_and_spares_the_users(sandbox):
    give_identity(sandbox, address="192.0.2.10", gateway=GATEWAY, address6="2001:db8::10")
    assert route_to(sandbox, "2001:db8:1::1") == ("fe80::1", "2001:db8::10")
    sandbox.sh("ip address add 198.51.100.2/24 dev eth0; "
               "ip route add 203.0.113.128/25 via 198.51.100.1", user="root")
    sandbox.exec("kill -9 $PPID; sleep 100", flags=["--user", "root"], check=False)

    give_identity(sandbox, address="192.0.2.11", gateway=GATEWAY, address6="2001:db8::11")
    assert addresses(sandbox) == {"192.0.2.11/32", "198.51.100.2/24", "2001:db8::11/128"}
    assert route_to(sandbox, "203.0.113.10") == (GATEWAY, "192.0.2.11")
    assert route_to(sandbox, "203.0.113.200") == ("198.51.100.1", "198.51.100.2")

    give_identity(sandbox, address="192.0.2.11", gateway=GATEWAY)
    assert addresses(sandbox) == {"192.0.2.11/32", "198.51.100.2/24"}
    assert sandbox.sh("ip -6 route show default") == ""


def test_an_identity_does_without_the_nic(sandbox):
    fields = {"mac": "02:00:00:00:00:07", "address": "192.0.2.10", "gateway": GATEWAY}
    give_identity(sandbox, **fields)
    sandbox.sh("modprobe -r virtio_net", user="root")
    give_identity(sandbox, **fields)
    sandbox.sh("modprobe virtio_net", user="root")
    wait_for(lambda: "eth0" in sandbox.sh("ls /sys/class/net"), "the NIC")
    give_identity(sandbox, **fields)
    assert addresses(sandbox) == {"192.0.2.10/32"}
    assert sandbox.sh("cat /sys/class/net/eth0/address") == fields["mac"]


def test_the_clock_is_set_and_systemd_gets_its_priority_back(sandbox):
    give_identity(sandbox, timeUs=str(2_000_000_000 * 10 ** 6))
    assert sandbox.sh("date +%Y") == "2033"
    wait_for(lambda: sandbox.sh("cat /proc/1/autogroup").endswith(" nice 0"), "the usual priority")
