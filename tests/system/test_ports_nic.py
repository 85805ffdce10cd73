# SPDX-License-Identifier: LGPL-2.1-or-later
"""The two routes to a hosted port: the guest's NIC, and the channel when that does not work."""

import contextlib
import http.client
import socket
import time

import dbus
import pytest

from harness import wait_for
from harness.network import GATEWAY, check, networkd_halted
from harness.web import Port, start_app


@pytest.fixture(scope="module")
def app(alice):
    sandbox = alice.new(isolated=True, egress="none")
    start_app(sandbox)
    return sandbox


def peer(port, method="GET"):
    response = port.fetch(method=method)
    assert response.status == 200, response.body
    return response.json["peer"]


def await_nic(port):
    wait_for(lambda: peer(port) == GATEWAY, "a request over the NIC")


def test_requests_take_the_nic_and_the_channel_when_that_breaks(app):
    port, address = Port(app), app.describe()["address"]
    assert [peer(port, method) for method in ("GET", "POST", "POST", "GET")] == [GATEWAY] * 4
    assert peer(Port(app, 8002, localhost=True)) == "::1"
    check(app, {f"tcp,{GATEWAY},40000": "refused"})

    # The command comes between two requests that would share a connection.
    app.sh("ip rule add from all to %s blackhole" % GATEWAY, user="root")
    try:
        assert [peer(port, method) for method in ("GET", "POST")] == [address] * 2
    finally:
        app.sh("ip rule delete from all to %s blackhole" % GATEWAY, user="root")
    with networkd_halted():
        assert peer(Port(app, 8001)) == address


def test_a_port_socket_reaches_one_port_of_one_machine(alice, app):
    def reaches(sandbox, number):
        manager = dbus.SystemBus().get_object("org.croft.Network1", "/org/croft/Network1")
        fd, address = manager.OpenSocket(app.describe()["machine"], dbus.UInt16(8000),
                                         dbus_interface="org.croft.Network1.Manager")
        assert address == app.describe()["address"]
        with socket.socket(fileno=fd.take()) as link:
            with pytest.raises(PermissionError):
                link.setsockopt(socket.SOL_SOCKET, 27, 0)  # SO_DETACH_FILTER
            link.settimeout(20 if (sandbox, number) == (app, 8000) else 1)
            return link.connect_ex((sandbox.describe()["address"], number)) == 0

    [copy] = app.fork()
    await_nic(Port(copy))
    assert [reaches(app, 8000), reaches(app, 8001), reaches(copy, 8000)] == [True, False, False]


def test_an_open_request_keeps_awake_and_ends_in_a_copy_and_at_a_stop(app):
    # This server takes one connection at a time, so one that never ends would hold up all others.
    serial = Port(app, 8003)
    assert peer(serial) == GATEWAY
    with serial.stream("/lines") as lines:
        assert lines.readline() == b"data: 0\n"
        [copy] = app.fork()
        assert Port(copy, 8003).fetch("/streams").json == 0

        app.call("Update", idleStopMinutes="1s")
        time.sleep(3.5)
        app.call("Update", idleStopMinutes=0)
        assert app.state == "running"

        app.call("Stop")
        with contextlib.closing(lines), pytest.raises((http.client.IncompleteRead,
                                                       ConnectionError)):
            lines.read()
    app.call("Resume")
    assert serial.fetch("/streams").json == 0
    await_nic(serial)
