# SPDX-License-Identifier: LGPL-2.1-or-later
"""Guests that use more than there is, under the kernel's own limits."""

import contextlib
import re
from pathlib import Path

import pytest

from harness import run, status, systemctl
from harness.pressure import MIB, Holder, stops_for_memory, wait_for_eviction

pytestmark = [pytest.mark.vm, pytest.mark.timeout(1500)]

BALLAST = Path("/mnt/ballast")
SLICE = Path("/sys/fs/cgroup/machine.slice/machine-croft.slice")
ROOM = 300 * MIB
IDLE_MIB = 64
# More than the room and all that the idle sandbox can give back.
GROWTH_MIB = 560


def number_in(path, name):
    return int(re.search(rf"^{name}:? +(\d+)", Path(path).read_text(), re.MULTILINE)[1])


@contextlib.contextmanager
def limit_on_the_slice():
    most = number_in(SLICE / "memory.stat", "anon") + ROOM
    try:
        systemctl("set-property", "--runtime", "machine-croft.slice", f"MemoryMax={most}")
        assert status()["memory"]["total"] == int((SLICE / "memory.max").read_text())
        yield
    finally:
        systemctl("set-property", "--runtime", "machine-croft.slice", "MemoryMax=infinity")


@contextlib.contextmanager
def short_host():
    """A file in memory takes it from everyone else, without a process that could be killed."""
    BALLAST.mkdir(exist_ok=True)
    run("mount", "-t", "tmpfs", "-o", "size=100%", "tmpfs", BALLAST)
    try:
        run("fallocate", "--length", number_in("/proc/meminfo", "MemAvailable") * 1024 - ROOM,
            BALLAST / "file")
        yield
    finally:
        run("umount", BALLAST)


@pytest.mark.parametrize("shortage", [limit_on_the_slice, short_host])
def test_sandboxes_are_saved_before_the_kernel_kills(alice, settings, shortage):
    settings(MemoryReserve="256M", PoolMax=0)
    idle, grower = alice.new(), alice.new()
    held, growing = Holder(idle, IDLE_MIB).fill(), Holder(grower, GROWTH_MIB, detached=True)
    kills = number_in("/proc/vmstat", "oom_kill")

    with shortage():
        growing.begin()
        wait_for_eviction(grower, timeout=600)
    assert stops_for_memory(idle, grower) == [idle, grower]

    assert held.is_whole() and growing.is_whole()
    assert idle.describe()["memoryRestored"] and grower.describe()["memoryRestored"]
    assert number_in("/proc/vmstat", "oom_kill") == kills
