# SPDX-License-Identifier: LGPL-2.1-or-later
"""A faulty network: an HTTP relay on loopback that spoils the connections that it is told to.

POST .../relay {"faults": [...]} gives one fault to each of the next connections, and answers
{"seen": [{"line", "key", "time"}, ...]}, the requests since the last such call. The faults:

    {}                                 none
    {"drop": true}                     close without passing the request on
    {"leave": SECONDS}                 pass the request on, and close before the answer
    {"answer": N}                      close after N bytes of the answer; 0 still waits for it
    {"upload": N}                      close after N bytes of the request
    {"status": N, "body", "headers"}   answer in the host's place; a body that is not text is JSON
"""

import contextlib
import json
import re
import socket
import socketserver
import threading
import time
from collections import deque

CHUNK_BYTES = 65536


def header(head, name):
    match = re.search(rf"^{name}: *(.*?)\r$", head, re.IGNORECASE | re.MULTILINE)
    return match and match[1]


def copy(source, target, most):
    with contextlib.suppress(OSError):
        while data := source.recv(CHUNK_BYTES):
            target.sendall(data[:most])
            if most is not None and (most := most - len(data)) <= 0:
                break
    for end in source, target:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


class Handler(socketserver.BaseRequestHandler):
    def read_until(self, is_enough):
        while not is_enough():
            if not (data := self.request.recv(CHUNK_BYTES)):
                raise ConnectionError
            self.data += data

    def read_body(self):
        size = int(header(self.head, "Content-Length") or 0)
        self.read_until(lambda: len(self.data) >= len(self.head) + size)
        return self.data[len(self.head):]

    def reply(self, status, body="", headers=None):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
        headers = {"Content-Length": len(body), "Connection": "close", **(headers or {})}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.request.sendall(f"HTTP/1.1 {status} Relay\r\n{lines}\r\n".encode() + body)

    def forward(self, fault):
        with self.server.connect() as host:
            if "leave" in fault:
                self.read_body()
                host.sendall(self.data)
                time.sleep(fault["leave"])
                return
            host.sendall(self.data)
            sender = threading.Thread(target=copy, args=(self.request, host, fault.get("upload")))
            sender.start()
            copy(host, self.request, fault.get("answer"))
            sender.join()

    def handle(self):
        relay, self.data = self.server, b""
        with contextlib.suppress(ConnectionError):
            self.read_until(lambda: b"\r\n\r\n" in self.data)
            self.head = self.data[:self.data.index(b"\r\n\r\n") + 4].decode("latin-1")
            line = self.head.partition(" HTTP/")[0]
            if line.endswith("/relay"):
                relay.faults = deque(json.loads(self.read_body())["faults"])
                seen, relay.seen = relay.seen, []
                self.reply(200, {"seen": seen})
                return
            relay.seen.append({"line": line, "key": header(self.head, "Idempotency-Key"),
                               "time": time.monotonic()})
            fault = relay.faults.popleft() if relay.faults else {}
            if "status" in fault:
                self.read_body()
                self.reply(**fault)
            elif "drop" not in fault:
                self.forward(fault)


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, connect):
        super().__init__(("127.0.0.1", 0), Handler)
        self.connect, self.faults, self.seen = connect, deque(), []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"


@contextlib.contextmanager
def faulty_relay(connect):
    """connect() gives a new socket to the server."""
    with Relay(connect) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,)).start()
        try:
            yield relay
        finally:
            relay.shutdown()
