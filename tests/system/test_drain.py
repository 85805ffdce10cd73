# SPDX-License-Identifier: LGPL-2.1-or-later
"""croftctl drain: closing a host for maintenance."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import domains, kept_down, main_pid, status, systemctl, wait_for


@pytest.fixture(autouse=True)
def opened_afterwards(root):
    yield
    root.croftctl("drain", "--undo")


def assert_refused(response):
    assert response.status == 503 and "drain --undo" in response.json["message"], response.body


def test_a_drained_host_stays_closed_and_loses_nothing(root, alice):
    working, parked, given_up = alice.new(), alice.new(), alice.new()
    working.sh("echo remembered >/dev/shm/note")
    parked.call("Stop")

    assert root.croftctl("drain").json == {"type": "drain", "drained": True}
    assert domains() == [] and working.state == "stopped"
    given_up.call("Stop")
    explained = root.run("journalctl", "--catalog", "--lines=1", "--unit=croft-machined",
                         "--grep=being drained")
    assert "Subject: The host is being drained" in explained.text

    # As a reboot would.
    systemctl("stop", "croft-sandboxes.service")
    systemctl("restart", "croft-machined.service")
    systemctl("start", "croft-sandboxes.service")
    assert status()["drained"] and domains() == []
    assert alice.rest("GET", "/health", expect=503).json["checks"]["open"] is False
    assert_refused(alice.rest("POST", "/sandboxes", {}))
    assert_refused(parked.rest("POST", "/resume", {}))
    assert_refused(working.rest("POST", "/exec", {"command": "true"}))

    root.croftctl("drain", "--undo")
    assert [each.state for each in (working, parked, given_up)] == ["running", "stopped", "stopped"]
    assert working.sh("cat /dev/shm/note") == "remembered"
    alice.rest("GET", "/health", expect=200)


def test_sandboxes_work_on_during_the_grace(root, alice, sandbox):
    def begin():
        drain = root.popen("croftctl", "drain", "--grace", "1h", stdout=subprocess.DEVNULL,
                           stderr=subprocess.PIPE)
        wait_for(lambda: status()["drained"], "the drain to begin")
        return drain

    with begin() as drain:
        assert_refused(sandbox.rest("POST", "/fork", {}))
        assert sandbox.sh("echo here") == "here"
        root.croftctl("drain", "--undo")
        assert drain.wait(60) != 0 and b"undone" in drain.stderr.read()
    assert sandbox.state == "running"

    with begin() as drain:
        sandbox.delete()
        assert drain.wait(60) == 0


@pytest.mark.parametrize("flags", [["--grace", "soon"], ["--grace", "2d"],
                                   ["--grace", "1m", "--undo"]])
def test_a_bad_grace_closes_nothing(root, flags):
    assert root.croftctl("drain", *flags, check=False).error["code"] == "invalid_request"
    assert not status()["drained"]


def test_the_mask_of_a_backup_holds_against_calls(root, alice):
    units = "croft-machined.service", "croft-snapshotd.service"
    done = threading.Event()

    def call_on():
        while not done.is_set():
            alice.rest("GET", "/sandboxes")
            root.croftctl("image", "list", check=False)

    root.croftctl("drain")
    with ThreadPoolExecutor(1) as threads:
        calling = threads.submit(call_on)
        try:
            with kept_down(*units):
                assert alice.rest("GET", "/sandboxes", expect=503).json["retryable"]
                assert root.croftctl("image", "list", check=False).error["code"] == "unavailable"
                systemctl("start", "croft-gc.service")
                assert [main_pid(unit) for unit in units] == [0, 0]
        finally:
            done.set()
    calling.result()
    assert status()["drained"]
