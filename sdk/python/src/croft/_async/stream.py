# SPDX-License-Identifier: LGPL-2.1-or-later
"""A byte stream to the API: a Unix socket, TCP, or TLS."""

import contextlib
import socket
import ssl
import threading

from .._config import Endpoint
from .._io import CHUNK_BYTES, AsyncSocket, async_resolve
from ..errors import UnreachableError

CONNECT_SECONDS = 30
PERMANENT_FAILURES = (FileNotFoundError, PermissionError, ssl.SSLCertVerificationError)


def unreachable(endpoint: Endpoint, cause: OSError) -> UnreachableError:
    advice = "check the URL, and that croft-edge.service runs there"
    if isinstance(cause, ssl.SSLCertVerificationError):
        advice = "name the host's CA in ca_file or CROFT_CA_FILE"
    elif endpoint.socket_path:
        advice = ("join the group croft" if isinstance(cause, PermissionError)
                  else "start croft.target, or set CROFT_API_URL and CROFT_TOKEN")
    error = UnreachableError(
        f"Cannot reach Croft at {endpoint.name} ({str(cause) or 'timed out'}): {advice}")
    error.retryable = not isinstance(cause, PERMANENT_FAILURES)
    return error


class AsyncStream:
    def __init__(self, sock: AsyncSocket) -> None:
        self.socket = sock

    async def send(self, data: bytes) -> None:
        await self.socket.send(data)

    async def receive(self) -> bytes:
        return await self.socket.receive()

    def is_reusable(self) -> bool:
        return self.socket.is_silent()

    def discard(self) -> None:
        self.socket.discard()


class AsyncTlsStream(AsyncStream):
    """The ssl module over memory buffers.

    A session is read by one thread while another writes, which an SSLSocket does not allow, and
    asyncio's TLS would bind a pooled connection to one event loop.
    """

    def __init__(self, sock: AsyncSocket, context: ssl.SSLContext, host: str) -> None:
        super().__init__(sock)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self._lock = threading.Lock()

    async def handshake(self) -> None:
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                self._tls.do_handshake()
                return
            await self.socket.send(self._outgoing.read())
            if not (data := await self.socket.receive()):
                raise ConnectionResetError("closed during the TLS handshake")
            self._incoming.write(data)

    async def send(self, data: bytes) -> None:
        with self._lock:
            self._tls.write(data)
            data = self._outgoing.read()
        await self.socket.send(data)

    async def receive(self) -> bytes:
        data = b""
        while True:
            records: list[bytes] = []
            with self._lock, contextlib.suppress(ssl.SSLWantReadError):
                self._incoming.write(data)
                # A read gives one record, of 16 KiB at most, and nothing once the peer has closed.
                while record := self._tls.read(CHUNK_BYTES):
                    records.append(record)
                return b"".join(records)
            if records:
                return b"".join(records)
            if not (data := await self.socket.receive()):
                return b""


async def open_socket(endpoint: Endpoint) -> AsyncSocket:
    addresses: list[tuple[int, object]] = (
        [(socket.AF_UNIX, endpoint.socket_path)] if endpoint.socket_path
        else await async_resolve(endpoint.host, endpoint.port))
    failure = OSError("no address")
    for family, address in addresses:
        try:
            return await AsyncSocket.connect(family, address, CONNECT_SECONDS)
        except OSError as error:
            failure = error
    raise failure


async def connect(endpoint: Endpoint) -> AsyncStream:
    try:
        sock = await open_socket(endpoint)
        if not endpoint.tls:
            return AsyncStream(sock)
        try:
            stream = AsyncTlsStream(sock, endpoint.tls, endpoint.host)
            await stream.handshake()
        except BaseException:
            sock.close()
            raise
        return stream
    except OSError as error:
        raise unreachable(endpoint, error) from error
