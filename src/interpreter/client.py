# SPDX-License-Identifier: LGPL-2.1-or-later
"""One connection from the agent: a request, and the messages that answer it."""

from __future__ import annotations

import json
import os
import socket
from typing import Any, Callable

from . import loop

READ_BYTES = 65536
# A quick cell's messages go in one write, since each wakes the agent and the host.
GATHER_SECONDS = 0.05


class Refusal(Exception):
    """@code is one of the API's error codes."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def encode(message: Any) -> bytes:
    return _encoder.encode(message).encode(errors="replace")


def parse_variables(block: bytes) -> dict[str, str]:
    return dict(os.fsdecode(entry).partition("=")[::2] for entry in block.split(b"\0") if entry)


class Client:
    def __init__(self, peer: socket.socket, serve: Callable[[Client, Any], None]) -> None:
        self.variables = b""  # those that a command would get now, each ended by a NUL
        self.on_leave: loop.Callback | None = None
        self._peer = peer
        self._serve = serve
        self._input: bytearray | None = bytearray()
        self._output = bytearray()
        self._ended = False
        peer.setblocking(False)
        loop.on_readable(peer.fileno(), self._read)
        self._read()

    @property
    def is_connected(self) -> bool:
        return self._peer.fileno() >= 0

    def send(self, line: bytes) -> None:
        """The limits on a cell's output bound what waits here."""
        if self.is_connected:
            self._output += line + b"\n"
            loop.call_later(GATHER_SECONDS, self._write)

    def end(self, message: dict[str, Any]) -> None:
        self.on_leave = None
        self._ended = True
        self.send(encode(message))
        if self.is_connected:
            self._write()

    def _read(self) -> None:
        try:
            data = self._peer.recv(READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._close()
        elif self._input is not None:
            self._input += data
            end = self._input.find(b"\0\0") if data.endswith(b"\n") else -1
            if end >= 0 and len(self._input) > end + 2:
                received, self._input = self._input, None
                self.variables = bytes(received[: end + 1])
                self._serve(self, json.loads(received[end + 2:]))

    def _write(self) -> None:
        loop.cancel(self._write)
        try:
            del self._output[: self._peer.send(self._output)]
        except BlockingIOError:
            pass
        except OSError:
            self._close()
            return
        loop.on_writable(self._peer.fileno(), self._write if self._output else None)
        if self._ended and not self._output:
            self._close()

    def _close(self) -> None:
        loop.cancel(self._write)
        loop.on_readable(self._peer.fileno(), None)
        loop.on_writable(self._peer.fileno(), None)
        self._peer.close()
        if self.on_leave is not None:
            self.on_leave()
