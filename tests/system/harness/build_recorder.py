# SPDX-License-Identifier: LGPL-2.1-or-later
"""An API on loopback that keeps the context of each build, and says that it is ready."""

import contextlib
import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

TIME = "2026-01-01T00:00:00.000Z"
BUILD = {"id": "b1", "kind": "dockerfile", "name": "app", "state": "ready", "createdAt": TIME}
IMAGE = {"name": "app", "id": "i1", "createdAt": TIME, "size": 1, "diskUsed": 1, "own": True,
         "hasMemory": False}


class Handler(BaseHTTPRequestHandler):
    def answer(self, value):
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        body = self.server.files.enter_context(tempfile.TemporaryFile(dir="/var/tmp"))
        # A client that gives up ends the connection before the last chunk.
        with contextlib.suppress(ValueError, ConnectionError):
            while size := int(self.rfile.readline(), 16):
                body.write(self.rfile.read(size))
                self.rfile.readline()
            self.rfile.readline()
            body.seek(0)
            query = dict(parse_qsl(urlsplit(self.path).query))
            self.server.builds.append(SimpleNamespace(query=query, body=body))
            self.answer(BUILD)

    def do_GET(self):
        is_log = self.path.startswith("/api/v1/builds/b1/log")
        self.answer({"build": BUILD, "lines": [], "done": True} if is_log else IMAGE)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def build_recorder():
    """Gives builds, a list of those that arrived whole, and env, which points a client at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, contextlib.ExitStack() as files:
        server.builds, server.files = [], files
        server.env = {"CROFT_API_URL": f"http://127.0.0.1:{server.server_port}", "CROFT_TOKEN": "k"}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
