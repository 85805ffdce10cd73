# SPDX-License-Identifier: LGPL-2.1-or-later
"""The idle connections of this process.

There is one pool for all clients, so that a program with a client for each sandbox does not hold a
descriptor for each. Its sockets belong to no event loop, so any loop may take one. It has no lock,
which a fork or a signal handler could find held: removing a key from a dict is atomic.
"""

import atexit
import os
import time
from collections.abc import Hashable
from typing import Protocol, TypeVar

IDLE_CONNECTIONS_MAX = 32
# Less than the 75 seconds after which the edge closes one.
IDLE_SECONDS = 60


class Poolable(Protocol):
    def is_reusable(self) -> bool: ...

    def discard(self) -> None: ...


P = TypeVar("P", bound=Poolable)

# Each one's destination and the time when it expires, oldest first.
_idle: dict[Poolable, tuple[Hashable, float]] = {}


def _claim(stream: Poolable) -> bool:
    """False if another thread was first."""
    return _idle.pop(stream, None) is not None


def _discard(stream: Poolable) -> None:
    if _claim(stream):
        stream.discard()


def take(kind: type[P], destination: Hashable) -> P | None:
    """The most recently used connection to there that is still open."""
    for stream, (its_destination, expiry) in reversed(_idle.copy().items()):
        if expiry < time.monotonic():
            _discard(stream)
        elif isinstance(stream, kind) and its_destination == destination and _claim(stream):
            if stream.is_reusable():
                return stream
            stream.discard()
    return None


def put(stream: Poolable, destination: Hashable) -> None:
    _idle[stream] = destination, time.monotonic() + IDLE_SECONDS
    for oldest in list(_idle.copy())[:-IDLE_CONNECTIONS_MAX]:
        _discard(oldest)


def clear() -> None:
    for stream in _idle.copy():
        _discard(stream)


atexit.register(clear)
if hasattr(os, "register_at_fork"):
    # Parent and child would read each other's answers.
    os.register_at_fork(after_in_child=clear)
