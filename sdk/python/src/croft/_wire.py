# SPDX-License-Identifier: LGPL-2.1-or-later
"""The formats inside a connection, without any input or output."""

import codecs
import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from .errors import BY_CODE, ConnectionLostError, CroftError, InvalidRequestError, ProtocolError
from .models import Output

MESSAGE_BYTES_MAX = 16 * 1024 * 1024

Json = dict[str, Any]
Stream = Literal["stdout", "stderr"]


def parse_object(text: bytes | str) -> Json:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise ProtocolError(f"The answer is not Croft's: check the URL. It began {text[:80]!r}")
    return value


def _plain(value: Any) -> object:
    return dict(value) if isinstance(value, Mapping) else list(value)


_ENCODER = json.JSONEncoder(default=_plain, sort_keys=True, allow_nan=False, ensure_ascii=False,
                            separators=(",", ":"))


def encode(fields: Mapping[str, object]) -> bytes:
    """With sorted keys, so that a caller's own idempotency key always comes with the same body."""
    try:
        return _ENCODER.encode(
            {name: value for name, value in fields.items() if value is not None}).encode()
    except (TypeError, ValueError) as error:
        raise InvalidRequestError(f"An argument cannot be sent as JSON: {error}") from error


def error_from_json(body: Json) -> CroftError:
    code = str(body.get("code"))
    error = BY_CODE.get(code, CroftError)(body.get("message", code))
    error.code = code
    error.status = body.get("status")
    error.request_id = body.get("requestId")
    error.retryable = body.get("retryable") is True
    return error


def lost(cause: object) -> ConnectionLostError:
    return ConnectionLostError(f"The connection to Croft was lost ({str(cause) or 'timed out'}): "
                               "the work may have been done")


class ServerEvent(NamedTuple):
    id: str | None
    name: str
    data: str


class EventParser:
    """Server-Sent Events. One that has only an id is given too, as a position to resume from."""

    def __init__(self, bytes_max: int = MESSAGE_BYTES_MAX) -> None:
        self._bytes_max = bytes_max
        self._rest = bytearray()
        self._fields: dict[str, str] = {}

    def feed(self, data: bytes) -> list[ServerEvent]:
        self._rest += data
        lines: list[bytearray] = []
        # Only then, or a long line would be searched again with each piece of it.
        if b"\n" in data:
            *lines, self._rest = self._rest.split(b"\n")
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
        if len(self._rest) + len(fields.get("data", "")) > self._bytes_max:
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
