# SPDX-License-Identifier: LGPL-2.1-or-later
"""A client's side of a WebSocket, which one thread or task may read while others write."""

from collections.abc import Mapping
from contextlib import suppress

from .._io import CHUNK_BYTES, AsyncLock
from .._wire import Json, encode, error_from_json, lost, parse_object
from ..errors import ConnectionLostError
from .stream import AsyncStream


class AsyncWebSocket:
    def __init__(self, stream: AsyncStream, received: bytes) -> None:
        # Here, because wsproto is slow to import and many programs never stream a command.
        from .._frames import Frames

        stream.socket.timeout = None
        self._stream = stream
        self._sending = AsyncLock()
        self._frames = Frames()
        self._frames.feed(received)

    def close(self) -> None:
        self._stream.socket.close()

    async def _send(self, frame: bytes) -> None:
        async with self._sending:
            try:
                await self._stream.send(frame)
            except OSError as error:
                raise lost(error) from error
            except BaseException:
                # Cancelled halfway, so whatever was sent next would be misread.
                self.close()
                raise

    async def send_json(self, fields: Mapping[str, object]) -> None:
        await self._send(self._frames.encode(encode(fields).decode()))

    async def send_bytes(self, data: bytes) -> None:
        for start in range(0, len(data), CHUNK_BYTES):
            await self._send(self._frames.encode(bytes(data[start:start + CHUNK_BYTES])))

    async def _answer_ping(self) -> None:
        # A writer may be blocked until this reader has read on, so never wait for one.
        with suppress(ConnectionLostError):
            if not self._sending.locked() and (pong := self._frames.take_pong()):
                await self._send(pong)

    async def receive(self) -> bytes | Json:
        """The next message. One that reports an error is raised."""
        while (message := self._frames.take()) is None:
            await self._answer_ping()
            try:
                data = await self._stream.receive()
            except OSError as error:
                raise lost(error) from error
            if not data:
                raise lost("closed early")
            self._frames.feed(data)
        if isinstance(message, bytes):
            return message
        if (event := parse_object(message)).get("type") == "error":
            raise error_from_json(event)
        return event
