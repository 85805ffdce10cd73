# SPDX-License-Identifier: LGPL-2.1-or-later
"""Streams of docs/channel.md, opened at a sandbox's link as croft-machined opens them."""

import socket
import struct

from .process import TIMEOUT_SECONDS

REQUEST, ACCEPTED, DATA, STDERR, INFO, EOF, SIGNAL, RESIZE, END = range(1, 10)
HEADER = struct.Struct("<BBxxI")


def decode(payload):
    fields = {}
    while payload:
        name, _, payload = payload.partition(b"\0")
        size = int.from_bytes(payload[:4], "little")
        fields[name.decode()], payload = payload[4:4 + size].decode(), payload[5 + size:]
    return fields


class Stream:
    def __init__(self, machine, op, **fields):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(TIMEOUT_SECONDS)
        self.socket.connect(f"/run/croft/links/{machine}.sock")
        self.reader = self.socket.makefile("rb")
        values = {name: str(value).encode() for name, value in {"op": op, **fields}.items()}
        self.send(REQUEST, b"".join(
            name.encode() + b"\0" + len(value).to_bytes(4, "little") + value + b"\0"
            for name, value in values.items()))
        assert self.receive() == (ACCEPTED, b"")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.reader.close()
        self.socket.close()

    def send(self, kind, payload=b""):
        self.socket.sendall(HEADER.pack(1, kind, len(payload)) + payload)

    def receive(self):
        _, kind, size = HEADER.unpack(self.reader.read(HEADER.size))
        return kind, self.reader.read(size)

    def finish(self):
        """The DATA that is still to come, and the fields of the END."""
        data = []
        while (record := self.receive())[0] != END:
            data += [record[1]] * (record[0] == DATA)
        return b"".join(data), decode(record[1])
