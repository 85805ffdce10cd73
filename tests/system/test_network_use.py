# SPDX-License-Identifier: LGPL-2.1-or-later
"""A sandbox that only other sandboxes use."""

import time

import pytest

from harness import wait_for
from harness.network import (
    GATEWAY, MANAGER, check, network_settings, probe, python, restart_services, serve, wait_until)

# Keeps one connection, and sends on it for a number of seconds.
CHATTER = """
import _socket as socket, sys, time
link = socket.socket()
link.connect((sys.argv[1].encode(), 5432))
for _ in range(int(sys.argv[2]) * 4):
    link.send(b"x")
    time.sleep(0.25)
"""
LISTENER = """
import _socket as socket, time
listener = socket.socket()
listener.bind((b"", 5432))
listener.listen(8)
print("ready", flush=True)
time.sleep(3600)
"""
PATIENCE = 60


@pytest.fixture(scope="module")
def db(alice):
    with network_settings(IPv6Prefix="2001:db8:c::/64"):
        sandbox = alice.new("use-db", isolated=True, networks=["data"])
        facts = sandbox.describe()
        sandbox.address, sandbox.address6 = facts["address"], facts["address6"]
        serve(sandbox, "db")
        sandbox.sh(f"({python(LISTENER)} 2>/dev/null &) | head -n 1")
        yield sandbox


@pytest.fixture(scope="module")
def app(alice, db):
    return alice.new(networks=["data"])


def let_it_idle(sandbox):
    sandbox.call("Update", idleStopMinutes="1s")
    sandbox.wait_for_state("stopped")
    sandbox.call("Update", idleStopMinutes="30m")


def sleepers(root):
    return root.busctl("call", *MANAGER, "ListSleepers")[0]


@pytest.mark.slow
def test_traffic_is_use_and_an_open_connection_is_not(db, app):
    app.sh(f"({python(CHATTER + 'time.sleep(600)', db.address, 10)} >/dev/null 2>&1 &)")
    before = db.describe()["lastActivityAt"]
    wait_for(lambda: db.describe()["lastActivityAt"] != before, "the first use")
    db.call("Update", idleStopMinutes="4s")
    time.sleep(7)
    assert db.state == "running" and "stop" not in {
        each["action"] for each in db.owner.call("GetHistory", db.id)}

    db.wait_for_state("stopped")
    db.call("Update", idleStopMinutes="30m")
    # The reset of that connection takes two sweeps.
    time.sleep(2)
    assert db.state == "stopped"


def test_only_a_peer_that_may_reach_it_wakes_it(db, app, alice, bob):
    let_it_idle(db)
    closed = {"use-db.croft": "unresolved", db.address: "refused", db.address6: "refused"}
    for stranger in alice.new(isolated=True, networks=["data"]), bob.new(networks=["data"]):
        check(stranger, closed)
    db.call("SetNetworks", networks=["other"])
    wait_until(app, {f"dns,{GATEWAY},udp,use-db.croft": "unresolved"})
    check(app, closed)
    assert db.state == "stopped"

    db.call("SetNetworks", networks=["data"])
    wait_until(app, {f"dns,{GATEWAY},udp,use-db.croft": "1 found"})
    assert db.state == "stopped"
    check(app, {"use-db.croft": "db"}, PATIENCE=PATIENCE)


def test_it_wakes_after_restarts_and_from_suspension(db, app, journal):
    let_it_idle(db)
    restart_services()
    journal.kill("croft-networkd.service")
    check(app, {db.address6: "db"}, PATIENCE=PATIENCE)
    db.call("Suspend")
    check(app, {"use-db.croft": "db"}, PATIENCE=PATIENCE)


def test_what_its_owner_stopped_or_deleted_is_gone(db, app, root, alice):
    let_it_idle(db)
    assert db.id in sleepers(root)
    db.call("Stop")
    wait_for(lambda: db.id not in sleepers(root), "it to be forgotten")
    assert probe(app, "use-db.croft", db.address) == {"use-db.croft": "unresolved",
                                                      db.address: "refused"}
    assert db.state == "stopped"

    brief = alice.new()
    let_it_idle(brief)
    assert brief.id in sleepers(root)
    brief.delete()
    wait_for(lambda: brief.id not in sleepers(root), "it to be forgotten")
