# SPDX-License-Identifier: LGPL-2.1-or-later
"""What one cell shows, as messages for the host, within the limits of its request."""

from __future__ import annotations

import codecs
import re
from typing import Any

from . import loop
from .client import Client, encode
from .values import CHART_TYPE, DATA_TYPE, Converter, TooLarge

# Lines that are printed together travel together.
GATHER_SECONDS = 0.02
GATHER_BYTES = 65536
# The host limits the length of a message.
LINE_CHARACTERS_MAX = 131072
ERROR_CHARACTERS_MAX = 65536

TEXTS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "application/javascript": "javascript",
    "image/svg+xml": "svg",
}
BINARIES = {"image/png": "png", "image/jpeg": "jpeg", "application/pdf": "pdf"}
OBJECTS = {DATA_TYPE: "data", CHART_TYPE: "chart"}
BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")

Decoder = codecs.getincrementaldecoder("utf-8")


def _shorten(text: str) -> str:
    half = ERROR_CHARACTERS_MAX // 2
    return text if len(text) <= 2 * half else text[:half] + "\n[...]\n" + text[-half:]


def make_error(name: Any, value: Any, traceback: Any = ()) -> dict[str, str]:
    lines = (str(line).rstrip("\n") for line in traceback or ())
    return {
        "name": _shorten(str(name)),
        "value": _shorten(str(value)),
        "traceback": _shorten(COLOUR.sub("", "\n".join(lines))),
    }


def name_formats(bundle: dict[str, Any]) -> dict[str, Any]:
    """A value that is not what its type promises goes to "extra", with the unknown types."""
    formats: dict[str, Any] = {}
    for kind, value in bundle.items():
        digits = "".join(value.split()) if kind in BINARIES and isinstance(value, str) else "?"
        if kind in TEXTS and isinstance(value, str):
            formats[TEXTS[kind]] = value
        elif len(digits) % 4 == 0 and BASE64.fullmatch(digits):
            formats[BINARIES[kind]] = digits
        elif kind in OBJECTS and isinstance(value, dict):
            formats[OBJECTS[kind]] = value
        elif kind == "application/json":
            formats["json"] = value
        else:
            formats.setdefault("extra", {})[kind] = value
    return formats


class Output:
    def __init__(self, client: Client, limits: dict[str, int]) -> None:
        self.truncated = False
        self._client = client
        self._left = dict(limits, stdout=limits["streamBytes"], stderr=limits["streamBytes"])
        self._decoders: dict[str, codecs.IncrementalDecoder] = {}
        self._stream = ""
        self._gathered = bytearray()

    def write(self, stream: str, data: bytes, final: bool = False) -> None:
        if self._left[stream] == 0:
            self.truncated |= bool(data)
            return
        if stream not in self._decoders:
            self._decoders[stream] = Decoder(errors="replace")
        text = self._decoders[stream].decode(data, final).encode()
        self.truncated |= len(text) > self._left[stream]
        text = text[: self._left[stream]]
        self._left[stream] -= len(text)
        if stream != self._stream:
            self.flush()
        self._stream = stream
        self._gathered += text
        if len(self._gathered) >= GATHER_BYTES:
            self.flush()
        else:
            loop.call_later(GATHER_SECONDS, self.flush)

    def flush(self) -> None:
        loop.cancel(self.flush)
        # The limit may have cut the last character.
        text = self._gathered.decode(errors="ignore")
        self._gathered.clear()
        for at in range(0, len(text), LINE_CHARACTERS_MAX):
            part = text[at:at + LINE_CHARACTERS_MAX]
            self._client.send(encode({"type": self._stream, "text": part}))

    def finish(self) -> None:
        for stream in self._decoders:
            self.write(stream, b"", final=True)
        self.flush()

    def show(self, bundle: dict[str, Any], main: bool) -> None:
        """Of a result that is too large, the formats that fit are kept."""
        self.flush()
        line = b'{"type":"result","main":' + (b"true" if main else b"false")
        # The object, its type and "main".
        values, kept = self._left["values"] - 3, False
        for name, value in name_formats(bundle).items():
            converter = Converter(values)
            try:
                member = b"," + encode({name: converter.convert(value)})[1:-1]
                if self._left["results"] == 0 or len(line + member) >= self._left["resultBytes"]:
                    raise TooLarge
            except TooLarge:
                self.truncated = True
            else:
                line, values, kept = line + member, converter.left, True
        if kept:
            self._left["values"] = values
            self._left["resultBytes"] -= len(line) + 1
            self._left["results"] -= 1
            self._client.send(line + b"}")
