# SPDX-License-Identifier: LGPL-2.1-or-later
"""One HTTP/1.1 request and its answer, on a pooled connection.

h11 does the HTTP, as it does inside httpx. Measured on loopback, httpx 0.29 itself took twice the
processor time of this for a blocking call, 4 times for an asyncio call, and 30 times for 200
calls at once. Its connections also belong to one event loop, and must be closed in it.
"""

from collections.abc import Mapping
from contextlib import aclosing, suppress

import h11

from .. import _pool
from .._config import Endpoint
from .._io import CHUNK_BYTES, AsyncFlow, AsyncSource, async_chunks_of
from .._wire import lost
from ..errors import ConnectionLostError, InvalidRequestError, ProtocolError
from .stream import AsyncStream, connect

HEAD_BYTES_MAX = 64 * 1024
STATUS_LINE_START = b"HTTP/"
END_OF_MESSAGE = h11.EndOfMessage()


class AsyncExchange:
    """Reading the body to its end returns the connection to the pool. Call close() in any case."""

    def __init__(self, endpoint: Endpoint, stream: AsyncStream, *, is_reused: bool) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}
        self.found_stale = False
        """The connection came from the pool, and the server closed it without a byte of answer."""
        self._endpoint = endpoint
        self._destination = endpoint.destination()
        self._stream = stream
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=HEAD_BYTES_MAX)
        self._is_reused = is_reused
        self._is_sent = False
        self._is_answered = False
        self._is_at_eof = False
        self._is_released = False

    @staticmethod
    async def open(endpoint: Endpoint, timeout: float | None, *, reuse: bool) -> "AsyncExchange":
        pooled = _pool.take(AsyncStream, endpoint.destination()) if reuse else None
        stream = pooled or await connect(endpoint)
        stream.socket.timeout = timeout
        return AsyncExchange(endpoint, stream, is_reused=pooled is not None)

    def close(self) -> None:
        if not self._is_released:
            self._stream.socket.close()

    def take_over(self) -> tuple[AsyncStream, bytes]:
        """After an upgrade: the connection, and what has been read beyond the answer."""
        self._is_released = True
        return self._stream, self._http.trailing_data[0]

    async def _write(self, data: bytes) -> bool:
        """False if it failed. The host may refuse a body, and answer, before it is all sent."""
        with suppress(OSError):
            for start in range(0, len(data), CHUNK_BYTES):
                await self._stream.send(data[start:start + CHUNK_BYTES])
            return True
        return False

    def _encode(self, *events: h11.Event) -> bytes:
        return b"".join([part for event in events
                         for part in self._http.send_with_data_passthrough(event) or ()])

    async def send(self, method: str, target: str, headers: Mapping[str, str],
                   body: bytes | AsyncSource) -> None:
        fields = {**self._endpoint.headers, **headers}
        if not isinstance(body, bytes):
            fields["Transfer-Encoding"] = "chunked"
        elif body or method != "GET":
            fields["Content-Length"] = str(len(body))
        try:
            pending: list[h11.Event] = [h11.Request(
                method=method, target=self._endpoint.base + target, headers=list(fields.items()))]
        except h11.LocalProtocolError as error:
            raise InvalidRequestError(f"The request is not valid HTTP: {error}") from error

        if isinstance(body, bytes):
            pending += [h11.Data(body)] if body else []
        else:
            async with aclosing(async_chunks_of(body)) as chunks:
                async for chunk in chunks:
                    if not isinstance(chunk, bytes | bytearray):
                        raise InvalidRequestError("A stream must give bytes: open it with 'rb'")
                    if chunk:
                        if not await self._write(self._encode(*pending, h11.Data(chunk))):
                            return
                        pending = []
        self._is_sent = await self._write(self._encode(*pending, END_OF_MESSAGE))

    def _lost(self, cause: object) -> ConnectionLostError:
        self.found_stale = (self._is_reused and not self._is_answered
                            and not isinstance(cause, TimeoutError))
        return lost(cause)

    async def _receive(self) -> None:
        try:
            data = await self._stream.receive()
        except OSError as error:
            raise self._lost(error) from error
        if not self._is_answered:
            if not data:
                raise self._lost("closed early")
            # h11 would wait for an empty line, which another protocol's greeting may never bring.
            if not STATUS_LINE_START.startswith(data[:len(STATUS_LINE_START)]):
                raise ProtocolError("The answer is not HTTP: check the URL")
        self._is_answered, self._is_at_eof = True, not data
        self._http.receive_data(data)

    async def _next_event(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                await self._receive()
        except h11.RemoteProtocolError as error:
            if self._is_at_eof:
                raise lost("closed early") from error
            raise ProtocolError(f"The answer is not valid HTTP ({error}): check the URL") from error
        return event

    async def read_head(self) -> None:
        event = await self._next_event()
        if not isinstance(event, h11.Response | h11.InformationalResponse):
            raise lost("closed early")
        self.status = event.status_code
        self.headers = {name.decode().lower(): value.decode("latin-1")
                        for name, value in event.headers.raw_items()}

    async def body(self) -> AsyncFlow[bytes]:
        while isinstance(event := await self._next_event(), h11.Data):
            yield bytes(event.data)
        http = self._http
        if (self._is_sent and http.our_state is http.their_state is h11.DONE
                and http.trailing_data == (b"", False)):
            self._is_released = True
            _pool.put(self._stream, self._destination)
