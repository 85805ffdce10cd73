# SPDX-License-Identifier: LGPL-2.1-or-later
"""A client's side of a WebSocket."""

from collections.abc import Mapping
from contextlib import suppress

from .._io import CHUNK_BYTES
from .._wire import BINARY, CLOSE, PING, PONG, TEXT, FrameParser, frame, parse_object
from ..errors import ConnectionLostError, from_json
from .connection import AsyncConnection, lost
from .transport import Json, encode


class AsyncWebSocket:
    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection
        self._parser = FrameParser()

    def close(self) -> None:
        self._connection.close()

    async def send_json(self, fields: Mapping[str, object]) -> None:
        await self._connection.send(frame(TEXT, encode(fields)))

    async def send_bytes(self, data: bytes) -> None:
        for start in range(0, len(data), CHUNK_BYTES):
            await self._connection.send(frame(BINARY, data[start:start + CHUNK_BYTES]))

    async def receive(self) -> bytes | Json:
        """The next message. One that reports an error is raised."""
        while True:
            while (message := self._parser.take()) is None:
                self._parser.feed(await self._connection.receive())
            opcode, payload = message
            if opcode == BINARY:
                return payload
            if opcode == TEXT:
                if (event := parse_object(payload)).get("type") == "error":
                    raise from_json(event)
                return event
            if opcode == CLOSE:
                raise lost("closed early")
            # A writer may be stuck until this reader has read on, so never wait for one.
            if opcode == PING and not self._connection.sending.locked():
                with suppress(ConnectionLostError):
                    await self._connection.send(frame(PONG, payload))
