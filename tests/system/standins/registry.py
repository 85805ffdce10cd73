# SPDX-License-Identifier: LGPL-2.1-or-later
"""The front of registry.test: logins, faults and a log, before Debian's docker-registry.

It asks for tokens as Docker Hub does, and also answers to that one's name. Without a login one
may pull and push below open/, and pull below library/. harness/registry.py drives the faults.
"""

import base64
import http.client
import http.server
import json
import secrets
import time
from pathlib import Path
from urllib.parse import urlsplit

ADDRESS = "203.0.113.12"
BACKEND = "127.0.0.1", 5000
LOGIN = "Basic " + base64.b64encode(b"tester:correct-horse-battery").decode()
LOGIN_TOKEN = secrets.token_hex()
FAULTS, LOG = Path("/run/standins/registry-faults"), Path("/run/standins/registry.log")
BLOCK_BYTES = 1 << 18
STALL_SECONDS_MAX = 600


def note(*words):
    with LOG.open("a") as log:
        print(*words, file=log)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 600
    disable_nagle_algorithm = True

    def answer(self, status, document, **headers):
        body = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {"Content_Type": "application/json", "Content_Length": len(body),
                            **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def refuse(self):
        for _ in self.body():
            pass
        self.answer(401, {"errors": [{"code": "UNAUTHORIZED",
                                      "message": "authentication required"}]},
                    WWW_Authenticate=f'Bearer realm="https://{self.headers["Host"]}/token",'
                                     'service="registry.test"')

    def give_token(self):
        token = {None: "anonymous", LOGIN: LOGIN_TOKEN}.get(self.headers["Authorization"])
        if token is None:
            self.refuse()
        else:
            self.answer(200, {"token": token})

    def is_allowed(self, path):
        if path == "/v2/":
            return "Authorization" in self.headers
        return (self.headers["Authorization"] == f"Bearer {LOGIN_TOKEN}"
                or path.startswith("/v2/open/")
                or (path.startswith("/v2/library/") and self.command in ("GET", "HEAD")))

    def body(self):
        if "Transfer-Encoding" in self.headers:
            while chunk := self.rfile.read(int(self.rfile.readline(), 16)):
                self.rfile.readline()
                yield chunk
            self.rfile.readline()
        else:
            left = int(self.headers.get("Content-Length", 0))
            while left > 0 and (chunk := self.rfile.read(min(left, BLOCK_BYTES))):
                left -= len(chunk)
                yield chunk

    def send_with_fault(self, reply, fault):
        """A fault is a file that is named by the blob's digest."""
        kind, data = fault.read_text(), bytearray(reply.read())
        half = len(data) // 2
        if kind == "corrupt":
            data[half] ^= 1
        self.wfile.write(data[:half])
        deadline = time.monotonic() + STALL_SECONDS_MAX
        while kind == "stall" and fault.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        if kind == "cut":
            self.close_connection = True
        else:
            self.wfile.write(data[half:])

    def relay(self, fault):
        backend = http.client.HTTPConnection(*BACKEND, timeout=self.timeout)
        try:
            headers = {name: ", ".join(self.headers.get_all(name)) for name in self.headers
                       if name.lower() != "transfer-encoding"}
            backend.request(self.command, self.path, headers=headers,
                            body=None if self.command in ("GET", "HEAD") else self.body())
            reply = backend.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name != "Transfer-Encoding":
                    self.send_header(name, value)
            if reply.chunked:
                self.send_header("Connection", "close")
            self.end_headers()
            if self.command == "GET" and fault.is_file():
                self.send_with_fault(reply, fault)
            while chunk := reply.read(BLOCK_BYTES):
                self.wfile.write(chunk)
        finally:
            backend.close()

    def serve(self):
        path = urlsplit(self.path).path
        if path == "/token":
            self.give_token()
        elif not self.is_allowed(path):
            self.refuse()
        else:
            note(self.command, path)
            self.relay(FAULTS / path.rpartition("/")[2])

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *arguments):
        pass
