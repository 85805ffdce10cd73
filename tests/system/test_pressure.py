# SPDX-License-Identifier: LGPL-2.1-or-later
"""A host that is short of memory. A container has no memory controller, so croft-machined is shown
files that stand for the slice's, and follow what the QEMUs really hold. test_vm_memory.py has the
kernel's own limits."""

import contextlib
import http.client
import json
import shutil
import threading
from pathlib import Path

import pytest

from harness import status, wait_for, wait_for_pool
from harness.disk import allocate_templates, leave_free, small_filesystem
from harness.host import drop_in, query
from harness.pressure import MIB, Holder, own_bytes, stops_for_memory, wait_for_eviction

FOLDER = Path("/run/croft-test-slice")
SLICE = "/sys/fs/cgroup/machine.slice/machine-croft.slice"
# Counted as used, so that the limit is above the size of a sandbox.
BALLAST = 2048 * MIB
RESERVE = 128 * MIB


class Limit:
    def write(self, name, value):
        (FOLDER / f"{name}.new").write_text(f"{value}\n")
        (FOLDER / f"{name}.new").rename(FOLDER / name)

    def follow(self, done):
        while not done.wait(0.01):
            used = BALLAST
            for name in Path("/proc").glob("[0-9]*/comm"):
                with contextlib.suppress(OSError):
                    if name.read_text().startswith("qemu-system"):
                        used += own_bytes(name.parent.name)
            self.write("memory.current", used)

    def leave(self, available, *sandboxes):
        """So much would be available if only these had machines."""
        total = BALLAST + available + sum(own_bytes(each.qemu_pid()) for each in sandboxes)
        self.write("memory.max", total)
        return total

    def lift(self):
        self.write("memory.max", "max")


@pytest.fixture
def limit(settings):
    limit, done = Limit(), threading.Event()
    follower = threading.Thread(target=limit.follow, args=[done])
    FOLDER.mkdir(exist_ok=True)
    limit.write("memory.stat", "anon 0")
    limit.lift()
    follower.start()
    try:
        with drop_in("croft-machined.service", f"[Service]\nBindReadOnlyPaths={FOLDER}:{SLICE}\n"):
            settings(MemoryReserve=RESERVE, DiskReserve=0)
            yield limit
    finally:
        done.set()
        follower.join()
        shutil.rmtree(FOLDER)


def e2b(key, method, path, body=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", 7470, timeout=120)) as link:
        link.request(method, path, json.dumps(body) if body is not None else None,
                     {"X-API-Key": key.text, "Content-Type": "application/json"})
        response = link.getresponse()
        return response.status, json.loads(response.read() or "null")


def metric(root, name):
    lines = root.rest("GET", "/metrics", expect=200).body.decode().splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"croft_{name} "))


def test_the_idlest_is_saved_and_wakes_in_place_of_the_next(root, alice, limit, journal):
    busy, idlest, idle = alice.new(), alice.new(labels={"e2b.format": "1"}), alice.new()
    Holder(busy, 0, detached=True)
    first, second = Holder(idlest, 100).fill(), Holder(idle, 250).fill()
    wait_for(lambda: any(pool["ready"] for pool in status()["pools"]), "a pooled machine")

    total = limit.leave(RESERVE // 8, busy, idlest, idle)
    wait_for_eviction(idlest)
    assert not any(pool["ready"] or pool["blank"] for pool in status()["pools"])
    assert status()["memory"]["total"] == total
    assert alice.rest("POST", "/sandboxes", {}, expect=503).json["code"] == "capacity_exceeded"

    assert alice.croft("show", idlest).json["reason"] == "memory"
    event = alice.rest("GET", f"/events?sandbox={idlest}", expect=200).json["events"][-1]
    assert (event["type"], event["reason"]) == ("sandbox.stopped", "memory")
    wait_for(lambda: metric(root, "memory_stops_total") == 1, "the stop to be counted")
    # To E2B's SDK it is running, since its program did not pause it.
    key = alice.key()
    assert e2b(key, "GET", f"/sandboxes/{idlest}")[1]["state"] == "running"
    for state, expected in ("running", [idlest.id]), ("paused", []):
        listed = e2b(key, "GET", f"/v2/sandboxes?state={state}")[1]
        assert [each["sandboxID"] for each in listed] == expected
    assert e2b(key, "POST", f"/sandboxes/{idlest}/timeout", {"timeout": 3600})[0] == 204

    assert idlest.exec("echo awake").text == "awake"
    assert first.is_whole()
    assert stops_for_memory(busy, idlest, idle) == [idlest, idle]
    assert any(f"{idlest}: saved and stopped while idle" in each.message
               for each in journal.entries())

    limit.lift()
    assert idle.call("Suspend")["state"] == "suspended"
    assert second.is_whole()


@pytest.mark.slow
def test_a_busy_guest_that_grows_is_saved_last(alice, limit):
    idle, grower = alice.new(), alice.new()
    holder = Holder(grower, 400, detached=True)
    limit.leave(RESERVE, idle, grower)
    holder.begin()

    wait_for_eviction(grower)
    assert stops_for_memory(idle, grower) == [idle, grower]
    limit.lift()
    assert holder.is_whole()
    assert grower.describe()["memoryRestored"]


@pytest.mark.slow
def test_a_wake_is_refused_rather_than_stop_a_busy_sandbox(alice, limit):
    busy, idle = alice.new(), alice.new()
    Holder(busy, 250, detached=True).fill()
    holder = Holder(idle, 100).fill()
    limit.leave(RESERVE // 8, busy, idle)
    wait_for_eviction(idle)

    refusal = idle.rest("POST", "/exec", {"command": "true"}, expect=503).json
    assert refusal["code"] == "capacity_exceeded" and refusal["retryable"]
    assert stops_for_memory(busy, idle) == [idle]
    busy.delete()
    assert holder.is_whole()


@pytest.mark.slow
def test_a_hung_guest_is_saved_across_a_restart(alice, limit, journal):
    hung, other = alice.new(), alice.new()
    holder = Holder(hung, 150).fill()
    # The guest's clock stands still while it is stopped, so its agent goes on after the wake.
    hung.sh("(sleep 1; kill -STOP $PPID; sleep 25; kill -CONT $PPID) >/dev/null 2>&1 &",
            user="root")
    other.sh("sleep 3")
    limit.leave(RESERVE // 8, hung, other)

    wait_for_eviction(hung, "stopping")
    journal.kill("croft-machined.service")
    wait_for_eviction(hung)
    assert any(f"{hung}: it did not freeze" in each.message for each in journal.entries())
    limit.lift()
    assert holder.is_whole()
    assert stops_for_memory(hung, other) == [hung]


@pytest.mark.slow
@pytest.mark.parametrize("free_mib", [80, 8], ids=["no room to save", "full"])
def test_on_a_full_disk_a_guest_that_grows_is_suspended(root, alice, limit, journal, free_mib):
    with small_filesystem(2048 * MIB):
        wait_for_pool()
        grower = alice.new()
        try:
            holder = Holder(grower, 700, detached=True)
            [[template]] = query("SELECT base_item FROM sandboxes WHERE id = ?", grower.id)
            allocate_templates(template)
            leave_free(free_mib * MIB)
            limit.leave(RESERVE, grower)
            holder.begin()
            wait_for(lambda: metric(root, "memory_paused_sandboxes") == 1, "a pause")

            # The next croft-machined lets it run, and pauses it again.
            journal.kill("croft-machined.service")
            wait_for_eviction(grower, "suspended")
            assert own_bytes(grower.qemu_pid()) < 700 * MIB
            refusal = grower.rest("POST", "/exec", {"command": "true"}, expect=503).json
            assert refusal["code"] == "capacity_exceeded"

            leave_free(None)
            wait_for_eviction(grower)
            limit.lift()
            assert holder.is_whole()
        finally:
            limit.lift()
            grower.delete()
