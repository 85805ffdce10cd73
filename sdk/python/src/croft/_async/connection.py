# SPDX-License-Identifier: LGPL-2.1-or-later
"""One HTTP/1.1 exchange, on a connection of its own, which is why clients share nothing."""

import contextlib
import re
import socket
import ssl
import threading

from .._config import Endpoint
from .._io import CHUNK_BYTES, AsyncFlow, AsyncLock, AsyncSocket, async_resolve
from ..errors import ConnectionLostError, ProtocolError, UnreachableError

CONNECT_SECONDS = 30
LINE_BYTES_MAX = 64 * 1024
HEADERS_MAX = 100
LASTING_FAILURES = (FileNotFoundError, PermissionError, ssl.SSLCertVerificationError)


def unreachable(endpoint: Endpoint, cause: OSError) -> UnreachableError:
    advice = "check the URL, and that croft-edge.service runs there"
    if isinstance(cause, ssl.SSLCertVerificationError):
        advice = "name the host's CA in ca_file or CROFT_CA_FILE"
    elif endpoint.socket_path:
        advice = ("join the group croft" if isinstance(cause, PermissionError)
                  else "start croft.target, or set CROFT_API_URL and CROFT_TOKEN")
    error = UnreachableError(
        f"Cannot reach Croft at {endpoint.name} ({str(cause) or 'timed out'}): {advice}")
    error.retryable = not isinstance(cause, LASTING_FAILURES)
    return error


def lost(cause: object) -> ConnectionLostError:
    return ConnectionLostError(f"The connection to Croft was lost ({str(cause) or 'timed out'}): "
                               "the work may have been done")


class AsyncTls:
    """TLS over memory, so that one thread or task can read while another writes."""

    def __init__(self, sock: AsyncSocket, context: ssl.SSLContext, host: str) -> None:
        self._socket = sock
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self._lock = threading.Lock()

    async def shake_hands(self) -> None:
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                self._tls.do_handshake()
                return
            await self._socket.send(self._outgoing.read())
            if not (data := await self._socket.receive()):
                raise ConnectionResetError("closed during the TLS handshake")
            self._incoming.write(data)

    async def send(self, data: bytes) -> None:
        with self._lock:
            self._tls.write(data)
            data = self._outgoing.read()
        await self._socket.send(data)

    async def receive(self) -> bytes:
        data = b""
        while True:
            with self._lock, contextlib.suppress(ssl.SSLWantReadError):
                self._incoming.write(data)
                return self._tls.read(CHUNK_BYTES)
            if not (data := await self._socket.receive()):
                return b""


class AsyncConnection:
    def __init__(self, sock: AsyncSocket, tls: AsyncTls | None) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}
        self.socket = sock
        self.sending = AsyncLock()
        self._stream = tls or sock
        self._buffer = b""

    @staticmethod
    async def _dial(endpoint: Endpoint) -> AsyncSocket:
        addresses: list[tuple[int, object]] = (
            [(socket.AF_UNIX, endpoint.socket_path)] if endpoint.socket_path
            else await async_resolve(endpoint.host, endpoint.port))
        failure = OSError("no address")
        for family, address in addresses:
            with contextlib.ExitStack() as undo:
                try:
                    sock = AsyncSocket(family)
                    undo.callback(sock.close)
                    sock.timeout = CONNECT_SECONDS
                    await sock.connect(address)
                except OSError as error:
                    failure = error
                    continue
                undo.pop_all()
                return sock
        raise failure

    @staticmethod
    async def open(endpoint: Endpoint, timeout: float | None) -> "AsyncConnection":
        with contextlib.ExitStack() as undo:
            try:
                sock = await AsyncConnection._dial(endpoint)
                undo.callback(sock.close)
                tls = AsyncTls(sock, endpoint.tls, endpoint.host) if endpoint.tls else None
                if tls:
                    await tls.shake_hands()
            except OSError as error:
                raise unreachable(endpoint, error) from error
            undo.pop_all()
        sock.timeout = timeout
        return AsyncConnection(sock, tls)

    def close(self) -> None:
        self.socket.close()

    async def send(self, data: bytes) -> None:
        async with self.sending:
            try:
                for start in range(0, len(data), CHUNK_BYTES):
                    await self._stream.send(data[start:start + CHUNK_BYTES])
            except OSError as error:
                raise lost(error) from error
            except BaseException:
                # Cancelled halfway, so whatever was sent next would be misread.
                self.close()
                raise

    async def receive(self, *, may_end: bool = False) -> bytes:
        data, self._buffer = self._buffer, b""
        try:
            data = data or await self._stream.receive()
        except OSError as error:
            raise lost(error) from error
        if not data and not may_end:
            raise lost("closed early")
        return data

    async def _line(self) -> bytes:
        data = await self.receive()
        while b"\n" not in data:
            if len(data) > LINE_BYTES_MAX:
                raise ProtocolError("The answer is not HTTP: check the URL")
            data += await self.receive()
        line, _, self._buffer = data.partition(b"\n")
        return line.rstrip(b"\r")

    async def read_head(self) -> None:
        if not (match := re.match(rb"HTTP/1\.[01] (\d{3})\b", await self._line())):
            raise ProtocolError("The answer is not HTTP: check the URL")
        self.status = int(match[1])
        for _ in range(HEADERS_MAX):
            if not (line := await self._line()):
                return
            name, _colon, value = line.decode("latin-1").partition(":")
            self.headers[name.lower()] = value.strip()
        raise ProtocolError("The answer has too many headers")

    async def _up_to(self, size: int) -> bytes:
        data = await self.receive()
        self._buffer = data[size:]
        return data[:size]

    async def _chunk_size(self) -> int:
        if not (match := re.fullmatch(rb"([0-9a-fA-F]{1,16})(;.*)?", await self._line())):
            raise ProtocolError("The answer's chunks are malformed")
        return int(match[1], 16)

    async def body(self) -> AsyncFlow[bytes]:
        length = self.headers.get("content-length")
        if self.headers.get("transfer-encoding", "").lower() == "chunked":
            while size := await self._chunk_size():
                while size:
                    data = await self._up_to(size)
                    size -= len(data)
                    yield data
                await self._line()
        elif length is None:
            while data := await self.receive(may_end=True):
                yield data
        elif re.fullmatch("[0-9]{1,19}", length):
            size = int(length)
            while size:
                data = await self._up_to(size)
                size -= len(data)
                yield data
        else:
            raise ProtocolError("The answer's length is malformed")
