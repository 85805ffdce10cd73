# SPDX-License-Identifier: LGPL-2.1-or-later
"""The test host is what the other tests take it for, and the harness notices trouble."""

import os
import pwd
import socket
import struct

import pytest

from harness import BusError, rest, run


def test_the_host_has_no_route_out():
    assert run("ip", "route", "show", "default").text == ""
    assert run("ip", "-6", "route", "show", "default").text == ""


def test_users_have_their_own_groups(alice, carol):
    assert alice.run("id", "-nG").text.split() == ["alice", "croft"]
    assert carol.run("id", "-nG").text.split() == ["carol"]


def test_a_connection_carries_its_users_credentials(bob, folder, monkeypatch):
    monkeypatch.setattr(rest, "API_SOCKET", str(folder / "socket"))
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(rest.API_SOCKET)
        os.chmod(rest.API_SOCKET, 0o666)
        server.listen()
        with bob.connect(), server.accept()[0] as peer:
            credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    assert struct.unpack("3i", credentials)[1] == pwd.getpwnam("bob").pw_uid
    assert os.geteuid() == 0


def test_a_bus_error_has_its_name(alice):
    with pytest.raises(BusError) as caught:
        alice.busctl("call", "org.freedesktop.DBus", "/", "org.freedesktop.DBus", "GetNameOwner",
                     "s", "org.croft.Nobody")
    assert caught.value.name == "org.freedesktop.DBus.Error.NameHasNoOwner"


@pytest.mark.parametrize("script, sign", [
    ("kill -ABRT 0", "status=6/ABRT"),
    ("echo '<4>careful'; sleep 0.5", "careful"),
    ("echo 'GLib-CRITICAL **: oops' >&2; sleep 0.5", "oops"),
])
def test_trouble_in_a_service_is_noticed(journal, script, sign):
    run("systemd-run", "--wait", "--collect", "--unit=croft-trouble", "sh", "-c", script,
        check=False)
    assert any(sign in surprise for surprise in journal.take_surprises())
