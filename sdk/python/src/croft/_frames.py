# SPDX-License-Identifier: LGPL-2.1-or-later
"""Whole WebSocket messages of a limited size, from wsproto, without any input or output."""

from collections import deque

from wsproto import events
from wsproto.connection import Connection, ConnectionState, ConnectionType
from wsproto.utilities import LocalProtocolError

from ._wire import MESSAGE_BYTES_MAX, lost
from .errors import ProtocolError


class Frames:
    """One thread may encode while another decodes."""

    def __init__(self) -> None:
        self._protocol = Connection(ConnectionType.CLIENT)
        self._events: deque[events.Event] = deque()
        self._message = bytearray()
        self._ping: bytes | None = None

    def _encode(self, event: events.Event) -> bytes:
        try:
            return self._protocol.send(event)
        except LocalProtocolError as error:
            raise lost("closed early") from error

    def encode(self, message: str | bytes) -> bytes:
        if isinstance(message, str):
            return self._encode(events.TextMessage(message))
        return self._encode(events.BytesMessage(message))

    def feed(self, data: bytes) -> None:
        self._protocol.receive_data(data)
        self._events += self._protocol.events()

    def take_pong(self) -> bytes:
        """The answer to the latest ping, or nothing if none is due."""
        ping, self._ping = self._ping, None
        return b"" if ping is None else self._encode(events.Pong(ping))

    def take(self) -> str | bytes | None:
        """The next whole message. Raises when the host has closed the WebSocket."""
        while self._events:
            event = self._events.popleft()
            if isinstance(event, events.Ping):
                self._ping = event.payload
            elif isinstance(event, events.CloseConnection):
                # wsproto reports a malformed frame with this event too, but stays open.
                if self._protocol.state is ConnectionState.OPEN:
                    raise ProtocolError(f"The host's WebSocket frame is malformed: {event.reason}")
                raise lost("closed early")
            elif isinstance(event, events.Message):
                data = event.data
                if event.message_finished and not self._message and len(data) <= MESSAGE_BYTES_MAX:
                    return data if isinstance(data, str) else bytes(data)
                self._message += data.encode() if isinstance(data, str) else data
                if len(self._message) > MESSAGE_BYTES_MAX:
                    raise ProtocolError("A WebSocket message from the host is too large")
                if event.message_finished:
                    message, self._message = self._message, bytearray()
                    return message.decode() if isinstance(data, str) else bytes(message)
        return None
