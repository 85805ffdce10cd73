# SPDX-License-Identifier: LGPL-2.1-or-later
"""All that differs between the blocking client and the asynchronous one, in pairs."""

import asyncio
import contextlib
import socket
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Iterator
from typing import Any, Protocol, TypeVar, runtime_checkable

CHUNK_BYTES = 256 * 1024

T = TypeVar("T")
Flow = Generator[T, None, None]
AsyncFlow = AsyncGenerator[T, None]
Lock = threading.Lock
AsyncLock = asyncio.Lock
sleep = time.sleep
async_sleep = asyncio.sleep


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


def resolve(host: str, port: int) -> list[tuple[int, Any]]:
    # RFC 6761: these names are loopback, whether or not the system's resolver knows it.
    if host.endswith(".localhost"):
        host = "localhost"
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [(family, address) for family, _, _, _, address in found]


async def async_resolve(host: str, port: int) -> list[tuple[int, Any]]:
    return await asyncio.to_thread(resolve, host, port)


class _Closable:
    """A socket that may be closed while another thread or task waits on it."""

    def __init__(self, family: int) -> None:
        self.timeout: float | None = None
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

    @contextlib.contextmanager
    def _in_use(self) -> Iterator[socket.socket]:
        with self._lock:
            self._users += 1
        try:
            yield self._socket
        finally:
            with self._lock:
                self._users -= 1
                if self._closed and not self._users:
                    self._socket.close()

    def close(self) -> None:
        """Wakes whoever waits. The last of them frees the descriptor, so none sees it reused."""
        with self._in_use() as sock, contextlib.suppress(OSError):
            self._closed = True
            sock.shutdown(socket.SHUT_RDWR)


class Socket(_Closable):
    def connect(self, address: Any) -> None:
        self._socket.settimeout(self.timeout)
        self._socket.connect(address)

    def receive(self) -> bytes:
        with self._in_use() as sock:
            sock.settimeout(self.timeout)
            return sock.recv(CHUNK_BYTES)

    def send(self, data: bytes) -> None:
        with self._in_use() as sock:
            sock.settimeout(self.timeout)
            sock.sendall(data)


class AsyncSocket(_Closable):
    async def connect(self, address: Any) -> None:
        self._socket.setblocking(False)
        async with asyncio.timeout(self.timeout):
            await asyncio.get_running_loop().sock_connect(self._socket, address)
        # asyncio takes a Unix socket's full backlog for success.
        self._socket.getpeername()

    async def receive(self) -> bytes:
        # The loop's calls do not yield while the socket is ready, which would starve other tasks.
        await asyncio.sleep(0)
        with self._in_use() as sock:
            async with asyncio.timeout(self.timeout):
                return await asyncio.get_running_loop().sock_recv(sock, CHUNK_BYTES)

    async def send(self, data: bytes) -> None:
        await asyncio.sleep(0)
        with self._in_use() as sock:
            async with asyncio.timeout(self.timeout):
                await asyncio.get_running_loop().sock_sendall(sock, data)
