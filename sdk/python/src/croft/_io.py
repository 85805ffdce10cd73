# SPDX-License-Identifier: LGPL-2.1-or-later
"""All that differs between the blocking client and the asynchronous one, in pairs.

asyncio is imported where it is used: it is slow to import, and blocking programs do not need it.
"""

import contextlib
import socket
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, runtime_checkable

if TYPE_CHECKING:
    import asyncio

CHUNK_BYTES = 256 * 1024

T = TypeVar("T")
# Generators, not iterators, so that a caller can close one early.
Flow = Generator[T, None, None]
AsyncFlow = AsyncGenerator[T, None]
Lock = threading.Lock
sleep = time.sleep


def AsyncLock() -> "asyncio.Lock":
    import asyncio
    return asyncio.Lock()


async def async_sleep(seconds: float) -> None:
    import asyncio
    await asyncio.sleep(seconds)


def run_blocking(function: Callable[[], T]) -> T:
    return function()


async def async_run_blocking(function: Callable[[], T]) -> T:
    import asyncio
    return await asyncio.to_thread(function)


@runtime_checkable
class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


Source = Readable | Iterable[bytes]
AsyncSource = Readable | Iterable[bytes] | AsyncIterable[bytes]


def chunks_of(source: Source) -> Flow[bytes]:
    if isinstance(source, Readable):
        while chunk := source.read(CHUNK_BYTES):
            yield chunk
    else:
        yield from source


async def async_chunks_of(source: AsyncSource) -> AsyncFlow[bytes]:
    if isinstance(source, AsyncIterable):
        async for chunk in source:
            yield chunk
    else:
        for chunk in chunks_of(source):
            yield chunk


def resolve(host: str, port: int, flags: int = 0) -> list[tuple[int, Any]]:
    # RFC 6761: these names are loopback, whether or not the system's resolver knows it.
    if host.endswith(".localhost"):
        host = "localhost"
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=flags)
    return [(family, address) for family, _, _, _, address in found]


async def async_resolve(host: str, port: int) -> list[tuple[int, Any]]:
    import asyncio

    # An address needs no look-up, and so no thread.
    with contextlib.suppress(socket.gaierror):
        return resolve(host, port, socket.AI_NUMERICHOST)
    return await asyncio.to_thread(resolve, host, port)


class _Closable:
    """A socket that may be closed while another thread or task waits on it."""

    def __init__(self, family: int, timeout: float | None) -> None:
        self.timeout = timeout
        self._socket = socket.socket(family)
        self._lock = threading.Lock()
        self._users = 0
        self._closed = False
        if family in (socket.AF_INET, socket.AF_INET6):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # A command may be silent for hours, so only the kernel can tell that the host is gone.
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in ("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3):
                if hasattr(socket, name):
                    self._socket.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def __enter__(self) -> socket.socket:
        """The descriptor stays open within the scope."""
        with self._lock:
            self._users += 1
        return self._socket

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._closed and not self._users:
                self._socket.close()

    def close(self) -> None:
        """Wakes all who wait. The last of them frees the descriptor, so none sees it reused."""
        with self as sock, contextlib.suppress(OSError):
            self._closed = True
            sock.shutdown(socket.SHUT_RDWR)

    def discard(self) -> None:
        """Closes an idle socket. A shutdown would also end it for the parent of a fork."""
        self._socket.close()

    def is_silent(self) -> bool:
        """Whether an idle socket is still open, with nothing to read."""
        try:
            self._socket.setblocking(False)
            self._socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False


class Socket(_Closable):
    @staticmethod
    def connect(family: int, address: Any, timeout: float) -> "Socket":
        self = Socket(family, timeout)
        try:
            self._socket.settimeout(timeout)
            self._socket.connect(address)
        except BaseException:
            self.close()
            raise
        return self

    def receive(self) -> bytes:
        with self as sock:
            sock.settimeout(self.timeout)
            return sock.recv(CHUNK_BYTES)

    def send(self, data: bytes) -> None:
        with self as sock:
            sock.settimeout(self.timeout)
            sock.sendall(data)


class AsyncSocket(_Closable):
    @staticmethod
    async def connect(family: int, address: Any, timeout: float) -> "AsyncSocket":
        import asyncio
        self = AsyncSocket(family, timeout)
        try:
            self._socket.setblocking(False)
            async with asyncio.timeout(timeout):
                await asyncio.get_running_loop().sock_connect(self._socket, address)
            # asyncio mistakes a Unix socket's full backlog for success.
            self._socket.getpeername()
        except BaseException:
            self.close()
            raise
        return self

    async def receive(self) -> bytes:
        import asyncio

        # The loop's calls do not yield while the socket is ready, which would starve other tasks.
        await asyncio.sleep(0)
        with self as sock:
            async with asyncio.timeout(self.timeout):
                return await asyncio.get_running_loop().sock_recv(sock, CHUNK_BYTES)

    async def send(self, data: bytes) -> None:
        import asyncio
        await asyncio.sleep(0)
        with self as sock:
            async with asyncio.timeout(self.timeout):
                await asyncio.get_running_loop().sock_sendall(sock, data)
