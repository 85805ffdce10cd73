# SPDX-License-Identifier: LGPL-2.1-or-later
"""Starts, interrupts and ends the processes of kernels."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import time

PR_SET_PDEATHSIG = 1

_libc = ctypes.CDLL(None)


def prepare_child() -> None:
    """For Popen's preexec_fn. An idle kernel ignores SIGINT, which its child must not inherit."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _libc.prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))


def ticks_now() -> int:
    """In the unit of a process's start time."""
    return int(time.clock_gettime(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK"))


def list_started(session: int, since: int) -> list[int]:
    """What one cell has started, so that an interrupt spares the servers of earlier ones."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            if int(fields[3]) == session != int(name) and int(fields[19]) >= since:
                found.append(int(name))
    return found


def interrupt(pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGINT)


def kill_group(leader: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def describe_end(status: int) -> str:
    if status >= 0:
        return f"The kernel ended with status {status}"
    if status == -signal.SIGKILL:
        return "The kernel was killed, perhaps for lack of memory"
    return f"The kernel was ended by signal {-status} ({signal.strsignal(-status)})"
