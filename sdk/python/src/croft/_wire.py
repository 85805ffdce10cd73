# SPDX-License-Identifier: LGPL-2.1-or-later
"""The formats inside a connection, without any input or output."""

import codecs
import json
import os
import struct
from typing import Any, Literal, NamedTuple

from .errors import ProtocolError
from .models import Output

MESSAGE_BYTES_MAX = 16 * 1024 * 1024
CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10

Stream = Literal["stdout", "stderr"]


def parse_object(text: bytes | str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise ProtocolError(f"The answer is not Croft's: check the URL. It began {text[:80]!r}")
    return value


def frame(opcode: int, payload: bytes) -> bytes:
    """A client's WebSocket frame (RFC 6455)."""
    size = len(payload)
    if size < 126:
        head = struct.pack("!BB", 0x80 | opcode, 0x80 | size)
    elif size < 1 << 16:
        head = struct.pack("!BBH", 0x80 | opcode, 0x80 | 126, size)
    else:
        head = struct.pack("!BBQ", 0x80 | opcode, 0x80 | 127, size)
    mask = os.urandom(4)
    # One big number, because a loop over the bytes is fifty times slower.
    masked = int.from_bytes(payload, "little") ^ int.from_bytes(
        (mask * (size // 4 + 1))[:size], "little")
    return head + mask + masked.to_bytes(size, "little")


class FrameParser:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._message = bytearray()
        self._opcode = BINARY

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> tuple[int, bytes] | None:
        """The next whole message, with its opcode."""
        buffer = self._buffer
        while len(buffer) >= 2:
            is_last, opcode, size = buffer[0] & 0x80, buffer[0] & 0x0F, buffer[1]
            start = {126: 4, 127: 10}.get(size, 2)
            if len(buffer) < start:
                break
            if start > 2:
                size = int.from_bytes(buffer[2:start], "big")
            if buffer[1] & 0x80 or size + len(self._message) > MESSAGE_BYTES_MAX:
                raise ProtocolError("A WebSocket message from the host is masked or too large")
            if len(buffer) < start + size:
                break
            payload = bytes(buffer[start:start + size])
            del buffer[:start + size]
            if opcode >= CLOSE or (is_last and opcode != CONTINUATION):
                return opcode, payload
            self._opcode = opcode or self._opcode
            self._message += payload
            if is_last:
                payload, self._message = bytes(self._message), bytearray()
                return self._opcode, payload
        return None


class ServerEvent(NamedTuple):
    id: str | None
    name: str
    data: str


class EventParser:
    """Server-Sent Events. One that has only an id is given too, as a place to carry on from."""

    def __init__(self) -> None:
        self._rest = b""
        self._fields: dict[str, str] = {}

    def feed(self, data: bytes) -> list[ServerEvent]:
        *lines, self._rest = (self._rest + data).split(b"\n")
        events, fields = [], self._fields
        for line in lines:
            name, colon, value = line.removesuffix(b"\r").decode(errors="replace").partition(":")
            value = value.removeprefix(" ")
            if name == "data" and name in fields:
                fields[name] += "\n" + value
            elif name in ("id", "event", "data"):
                fields[name] = value
            elif not name and not colon and fields:
                events.append(ServerEvent(fields.get("id"), fields.get("event", "message"),
                                          fields.get("data", "")))
                fields.clear()
        if len(self._rest) + len(fields.get("data", "")) > MESSAGE_BYTES_MAX:
            raise ProtocolError("An event from the host is too large")
        return events


def size_in_whole_characters(data: bytes) -> int:
    for tail in range(1, min(3, len(data)) + 1):
        byte = data[-tail]
        if byte & 0xC0 != 0x80:
            length = 4 if byte >= 0xF0 else 3 if byte >= 0xE0 else 2 if byte >= 0xC0 else 1
            return len(data) - tail if length > tail else len(data)
    return len(data)


class OutputDecoder:
    """Turns a command's bytes into Outputs.

    With hold, the start of a character waits for its end, so that each Output's end is a clean
    place to reattach. An interactive command's bytes must not wait.
    """

    def __init__(self, offset: int = 0, *, hold: bool) -> None:
        self.offset = offset
        self._hold = hold
        self._held = b""
        self._stream: Stream = "stdout"
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders: dict[Stream, codecs.IncrementalDecoder] = {
            "stdout": decoder("replace"), "stderr": decoder("replace")}

    def _release(self, size: int) -> list[Output]:
        if not size:
            return []
        data, self._held = self._held[:size], self._held[size:]
        text = self._decoders[self._stream].decode(data)
        return [Output(self._stream, data, text, self.offset - len(self._held))]

    def feed(self, stream: Stream, data: bytes) -> list[Output]:
        outputs = self._release(len(self._held)) if stream != self._stream else []
        self._stream = stream
        self._held += data
        self.offset += len(data)
        measure = size_in_whole_characters if self._hold else len
        return outputs + self._release(measure(self._held))

    def flush(self) -> list[Output]:
        outputs = self._release(len(self._held))
        for stream, decoder in self._decoders.items():
            if text := decoder.decode(b"", True):
                outputs.append(Output(stream, b"", text, self.offset))
        return outputs
