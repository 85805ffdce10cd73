#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""delay.py MILLISECONDS TAP TAP: passes frames between two taps, late, until one is deleted.

It goes into the background once it has both.
"""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque

TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x0002, 0x1000
FRAME_BYTES = 65536


def open_tap(name: str) -> int:
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP | IFF_NO_PI))
    return tap


def detach(kept: list[int]) -> None:
    """The caller's pipes and locks must not outlive it."""
    if os.fork() != 0:
        os._exit(0)
    os.setsid()
    for descriptor in set(range(256)) - set(kept):
        os.closerange(descriptor, descriptor + 1)


def relay(seconds: float, first: int, second: int) -> None:
    waiting: deque[tuple[float, int, bytes]] = deque()
    while True:
        timeout = max(waiting[0][0] - time.monotonic(), 0) if waiting else None
        for tap in select.select([first, second], [], [], timeout)[0]:
            other = second if tap == first else first
            waiting.append((time.monotonic() + seconds, other, os.read(tap, FRAME_BYTES)))
        while waiting and waiting[0][0] <= time.monotonic():
            os.write(*waiting.popleft()[1:])


if __name__ == "__main__":
    taps = [open_tap(name) for name in sys.argv[2:]]
    detach(taps)
    try:
        relay(int(sys.argv[1]) / 1000, *taps)
    except OSError:
        pass  # A tap was deleted.
