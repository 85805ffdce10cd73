# SPDX-License-Identifier: LGPL-2.1-or-later
"""The server's event loop. asyncio over ZeroMQ would double what the server costs each cell."""

from __future__ import annotations

import math
import time
import traceback
from typing import Any, Callable

import zmq

Callback = Callable[[], None]

_poller = zmq.Poller()
_readers: dict[Any, Callback] = {}
_writers: dict[Any, Callback] = {}
_timers: dict[Callback, float] = {}


def _update(table: dict[Any, Callback], source: Any, callback: Callback | None) -> None:
    if callback is not None:
        table[source] = callback
    elif table.pop(source, None) is None:
        return
    _poller.register(source, zmq.POLLIN * (source in _readers) | zmq.POLLOUT * (source in _writers))


def on_readable(source: Any, callback: Callback | None) -> None:
    """@source is a descriptor or a ZeroMQ socket. None stops watching it."""
    _update(_readers, source, callback)


def on_writable(source: int, callback: Callback | None) -> None:
    _update(_writers, source, callback)


def call_later(seconds: float, callback: Callback) -> None:
    """A callback that is already due keeps its time."""
    _timers.setdefault(callback, time.monotonic() + seconds)


def cancel(callback: Callback) -> None:
    _timers.pop(callback, None)


def run() -> None:
    while True:
        try:
            _iterate()
        except Exception:
            # A kernel's malformed message must not cost other contexts their state.
            traceback.print_exc()


def _iterate() -> None:
    wait = None
    if _timers:
        wait = math.ceil(1000 * min(max(min(_timers.values()) - time.monotonic(), 0), 3600))
    for source, events in _poller.poll(wait):
        if events & ~zmq.POLLOUT and source in _readers:
            _readers[source]()
        if events & ~zmq.POLLIN and source in _writers:
            _writers[source]()
    for callback in list(_timers):
        if _timers.get(callback, math.inf) <= time.monotonic():
            del _timers[callback]
            callback()
