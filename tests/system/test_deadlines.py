# SPDX-License-Identifier: LGPL-2.1-or-later
"""No guest can put off a stop or a deletion, and no owner can hold up another."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime

import pytest

from harness import BusError, host, kept_down, systemctl, wait_for
from harness.hostile import await_misbehaving, count, flooding, hang, lie
from harness.rest import API_SOCKET

# What docs/lifecycle.md promises.
DELETE_WITHIN, STOP_WITHIN = 5, 30


def exists(sandbox):
    return bool(host.query("SELECT 1 FROM sandboxes WHERE id = ?", sandbox.id))


def time_of(sandbox, event):
    """Waits for the event."""
    [[when, reason], *_] = wait_for(lambda: host.query(
        "SELECT time / 1e6, reason FROM events WHERE sandbox = ? AND type = ? ORDER BY id",
        sandbox.id, f"sandbox.{event}"), f"{sandbox} to be {event}", 100)
    return when, reason


def set_limits(sandbox, **limits):
    """Returns the times that were set."""
    described = sandbox.call("Update", **limits)
    return [datetime.fromisoformat(described[name]).timestamp()
            for name in ("expiresAt", "deleteAt") if name in described]


def error_of(call, *arguments, **options):
    with pytest.raises(BusError) as caught:
        call(*arguments, **options)
    return caught.value.name.rpartition(".")[2]


def test_a_deletion_goes_ahead_of_all_that_waits_for_a_hung_guest(sandbox):
    hang(sandbox)
    with ThreadPoolExecutor() as threads:
        stop = threads.submit(error_of, sandbox.call, "Stop")
        sandbox.wait_for_state("stopping")
        queued = [threads.submit(error_of, sandbox.call, "Snapshot", name="never"),
                  threads.submit(error_of, sandbox.call, "Fork")]
        asked = time.time()
        sandbox.delete()
        assert time_of(sandbox, "deleted")[0] < asked + DELETE_WITHIN
    assert [each.result() for each in (stop, *queued)] == ["Interrupted", "NotFound", "NotFound"]


def test_time_limits_hold_against_guests_that_hang_or_lie(alice):
    lapsing, idle, doomed, liar = (alice.new() for _ in range(4))
    idle.exec("sleep 600", flags=["--detach"])
    with ThreadPoolExecutor() as threads:
        for each in [threads.submit(lie, liar),
                     *(threads.submit(hang, hung) for hung in (lapsing, idle, doomed))]:
            each.result()
        refusal = liar.rest("POST", "/stop", {})
        assert (refusal.status, refusal.json["retryable"]) == (500, False)

        snapshot = threads.submit(error_of, lapsing.call, "Snapshot", name="never")
        due = {lapsing: set_limits(lapsing, ttlSeconds=2)[0],
               liar: set_limits(liar, ttlSeconds=1)[0], idle: time.time() + 3}
        set_limits(idle, idleStopMinutes=0.05)
        _, deletion = set_limits(doomed, ttlSeconds=1, deleteAfterSeconds=4)
        assert snapshot.result() == "Interrupted"

    assert time_of(doomed, "deleted")[0] < deletion + DELETE_WITHIN
    for sandbox, expected in ((lapsing, "deadline"), (liar, "deadline"), (idle, "idle")):
        when, reason = time_of(sandbox, "stopped")
        assert reason == expected and when < due[sandbox] + STOP_WITHIN
        assert sandbox.describe()["hasSavedMemory"]

    before = count(lapsing)
    assert before > 0 and lapsing.call("Resume")["memoryRestored"]
    wait_for(lambda: count(lapsing) > before, "its process to go on")


@pytest.mark.slow
@pytest.mark.parametrize("drop_memory", [("Resume", {"cpus": 2}), ("Stop", {"cold": True})],
                         ids=["resize", "cold"])
def test_writes_that_are_only_in_saved_memory_outlive_it(sandbox, drop_memory):
    # The agent is too late for the stop, and nothing else writes the file out.
    sandbox.sh("sysctl -qw vm.dirty_writeback_centisecs=0;"
               " (sleep 0.5; kill -STOP $PPID; echo misbehaving; sleep 20; kill -CONT $PPID)"
               " >/dev/console 2>&1 & echo unsynced >/note", user="root")
    await_misbehaving(sandbox)
    set_limits(sandbox, ttlSeconds=1)
    time_of(sandbox, "stopped")
    assert host.query("SELECT stopped_unfrozen FROM sandboxes WHERE id = ?", sandbox.id) == [(1,)]

    method, options = drop_memory
    sandbox.call(method, **options)
    sandbox.call("Resume")
    assert sandbox.sh("cat /note; pgrep -x sleep || true") == "unsynced"


def test_time_limits_hold_while_snapshots_overlap(sandbox):
    def snapshot_on(name):
        while exists(sandbox):
            if sandbox.rest("POST", "/snapshots", {"name": name}).status == 201:
                sandbox.owner.call("DeleteSnapshot", name)

    deadline, deletion = set_limits(sandbox, ttlSeconds=2, deleteAfterSeconds=8)
    with ThreadPoolExecutor() as threads:
        loops = [threads.submit(snapshot_on, f"loop-{number}") for number in range(3)]
        try:
            assert time_of(sandbox, "stopping")[0] < deadline + DELETE_WITHIN
            assert time_of(sandbox, "deleted")[0] < deletion + DELETE_WITHIN
        finally:
            sandbox.rest("DELETE")
    for loop in loops:
        loop.result()


def test_a_timeout_holds_when_the_guest_cannot_end_the_command(alice):
    hung, frozen = hang(alice.new()), alice.new()
    frozen.sh("fsfreeze -f /", user="root")

    def status_of(sandbox):
        return sandbox.exec("echo hi >x", flags=["--timeout", "1s"], check=False, timeout=30).status

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(status_of, (hung, frozen))) == [124, 124]


def test_a_greedy_owner_with_hung_guests_holds_up_nobody_else(root, alice, bob):
    def alice_is_refused():
        try:
            alice.call("ListSandboxes")
        except BusError as error:
            return "RateLimited" in error.name
        return False

    @contextmanager
    def too_many_calls(sandbox):
        """One flood may not do: it is refused the places that other calls of hers hold briefly."""
        def flood():
            floods.enter_context(flooding(sandbox))
            return alice_is_refused()

        with ExitStack() as floods:
            wait_for(flood, "alice to have too many calls")
            yield

    healthy = bob.new()
    healthy.sh("echo unsynced >note")
    with ThreadPoolExecutor() as threads:
        hung = list(threads.map(hang, [alice.new() for _ in range(4)]))
    # The stop keeps the lock, so that the calls wait in the service and not in the guest.
    hung[0].call("Stop", wait=False)
    with too_many_calls(hung[0]):
        assert healthy.sh("cat note") == "unsynced" and root.call("Status")
        assert healthy.rest("GET", expect=200)
    wait_for(lambda: not alice_is_refused(), "her calls to end with their caller")

    with too_many_calls(hung[0]):
        try:
            systemctl("stop", "croft-sandboxes.service")
        finally:
            systemctl("start", "croft-sandboxes.service")
    assert time_of(healthy, "stopped") < min(time_of(each, "stopped") for each in hung)
    assert healthy.describe()["memoryRestored"] and healthy.sh("cat note") == "unsynced"


@pytest.mark.parametrize("header", ["X-Any: 1", "Idempotency-Key: given-up"])
def test_a_queued_request_ends_with_its_client(sandbox, journal, header):
    def count_dropped():
        return sum("Snapshot was refused or failed: interrupted" in entry.message
                   for entry in journal.entries())

    hang(sandbox).call("Stop", wait=False)
    with ThreadPoolExecutor() as threads:
        for _ in range(2):
            threads.submit(sandbox.owner.run, "curl", "--max-time", "1", "--unix-socket",
                           API_SOCKET, "-H", header, "-d", '{"name": "never"}',
                           f"http://croft/api/v1/sandboxes/{sandbox}/snapshots", check=False)
    wait_for(lambda: count_dropped() == 2, "both calls to be dropped")
    assert sandbox.state == "stopping"


def test_a_command_ends_with_its_caller_on_the_bus(sandbox):
    def is_sleeping():
        return sandbox.sh("grep -lx sleep /proc/[0-9]*/comm || true") != ""

    with sandbox.owner.popen("busctl", "call", "org.croft.Machine1", sandbox.path,
                             "org.croft.Machine1.Sandbox", "Run", "asa{sv}", 2, "sleep", 600, 0,
                             stdout=subprocess.DEVNULL) as caller:
        wait_for(is_sleeping, "the command to begin")
        caller.kill()
    wait_for(lambda: not is_sleeping(), "the command to end")


@contextmanager
def drain():
    host.User("root").croftctl("drain")
    try:
        yield
    finally:
        host.User("root").croftctl("drain", "--undo")


def without_the_manager():
    return kept_down("croft-machined.service")


@contextmanager
def without_the_edge():
    systemctl("stop", "croft-edge.service")
    try:
        yield
    finally:
        systemctl("start", "croft-edge.service")


@pytest.mark.parametrize("outage", [
    drain, pytest.param(without_the_manager, marks=pytest.mark.slow),
    pytest.param(without_the_edge, marks=pytest.mark.slow)])
def test_clocks_that_delete_stand_still_while_the_host_refuses(alice, outage):
    seconds = 9
    leased, timed = alice.new(leaseSeconds=seconds), alice.new(deleteAfterSeconds=600)
    # The units are looked at every two seconds.
    leased.sh("sleep 2.5")
    set_limits(timed, deleteAfterSeconds=seconds)
    with outage():
        time.sleep(seconds + 1)
    assert leased.sh("echo here") == timed.sh("echo here") == "here"
    assert [time_of(each, "deleted")[1] for each in (leased, timed)] == ["lease", "expired"]


def test_a_guest_that_computes_is_not_idle(alice):
    busy, quiet = alice.new(), alice.new()
    busy.sh("(while :; do :; done) >/dev/null 2>&1 & echo $! >pid")
    for sandbox in (busy, quiet):
        set_limits(sandbox, idleStopMinutes=0.1)
    assert time_of(quiet, "stopped")[1] == "idle"
    assert ("sandbox.stopping", "idle") not in host.events(busy)
    busy.sh("kill $(cat pid)")
    assert time_of(busy, "stopped")[1] == "idle"
