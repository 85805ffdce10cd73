# SPDX-License-Identifier: LGPL-2.1-or-later
"""A keep-alive server in Croft's place, for connections.py. It prints its port.

GET /id           answers the number of its connection, and the query
    /meet?N       the same, once N such requests are waiting
    /then-close   the same, and then closes without notice
    /then-drop    the same, and closes when the next request comes on that connection
    /raw?HEX      sends those bytes, and closes
A sandbox's file is a stream that ends after GET /release.
"""

import functools
import itertools
import json
import socket
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WAIT_SECONDS = 60
SANDBOX = {"id": "box", "name": "box", "owner": "o", "state": "running", "image": "base",
           "size": "tiny", "cpus": 1, "memory": 1, "disk": 1, "isolated": False, "labels": {},
           "createdAt": "2020-01-01T00:00:00Z"}
numbers = itertools.count(1)
released, lock = threading.Event(), threading.Lock()
barrier_of = functools.cache(threading.Barrier)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.number, self.drops = next(numbers), False
        super().setup()

    def log_message(self, *_):
        pass

    def reply(self, body, status=200):
        data = json.dumps(body).encode()
        self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%b"
                         % (status, len(data), data))

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.removeprefix("/api/v1").partition("?")
        if self.drops or path == "/raw":
            self.close_connection = True
            self.wfile.write(b"" if self.drops else bytes.fromhex(query))
        elif path == "/sandboxes/box":
            self.reply(SANDBOX)
        elif path == "/sandboxes/box/files":
            self.wfile.write(b"HTTP/1.1 200 -\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
            released.wait(WAIT_SECONDS)
            self.wfile.write(b"1\r\nb\r\n0\r\n\r\n")
        elif path.startswith("/snapshots/"):
            self.reply({"code": "not_found"}, 404)
        else:
            if path == "/meet":
                with lock:
                    barrier = barrier_of(int(query))
                barrier.wait(WAIT_SECONDS)
            if path == "/release":
                released.set()
            self.drops, self.close_connection = path == "/then-drop", path == "/then-close"
            self.reply({"connection": self.number, "query": query})

    do_GET = do_POST = do_DELETE = answer


class Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def handle_error(self, *_):
        """Clients leave midway on purpose."""


with Server(("127.0.0.1", 0), Handler) as server:
    if sys.argv[1:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*sys.argv[1:])
        server.socket = context.wrap_socket(server.socket, server_side=True,
                                            do_handshake_on_connect=False)
    print(server.server_port, flush=True)
    server.serve_forever()
