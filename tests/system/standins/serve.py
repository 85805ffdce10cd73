# SPDX-License-Identifier: LGPL-2.1-or-later
"""The servers of the stand-ins, on every address of the namespace that this runs in."""

import functools
import hashlib
import http.server
import json
import socket
import socketserver
import ssl
import threading
import time
from pathlib import Path

import registry

KEYS, FILES = "/var/lib/standins", Path("/run/standins/files")
NAMES = {"203.0.113.10": "public.test", "2001:db8:113::10": "public.test",
         "203.0.113.11": "other.test", "2001:db8:113::11": "other.test",
         "10.99.0.10": "private.test", "fd99::10": "private.test"}
BLOCK = bytes(65536)
BYTES_MAX = 1 << 34
TICKS_MAX = 3000


def plain(address):
    return address[0].removeprefix("::ffff:")


class Handler(http.server.BaseHTTPRequestHandler):
    """GET /bytes/N, /ticks and /peer; anything else gives the name. PUT counts the bytes.

    GET .../echo repeats the request, with a hash of each header. /redirect leads to other.test,
    and /silence never answers. /files/NAME is that file in FILES.
    """

    protocol_version = "HTTP/1.1"
    timeout = 600

    def begin(self, length):
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.end_headers()

    def say(self, text):
        self.begin(len(text) + 1)
        self.wfile.write(f"{text}\n".encode())

    def send_file(self, path):
        if path.is_file():
            self.begin(path.stat().st_size)
            self.wfile.write(path.read_bytes())
        else:
            self.send_error(404)

    def do_GET(self):
        if self.path.startswith("/files/"):
            self.send_file(FILES / self.path.rpartition("/")[2])
        elif self.path.startswith("/bytes/"):
            left = min(int(self.path.removeprefix("/bytes/")), BYTES_MAX)
            self.begin(left)
            while left > 0:
                left -= self.wfile.write(BLOCK[:left])
        elif self.path == "/ticks":
            self.begin(TICKS_MAX)
            for _ in range(TICKS_MAX):
                self.wfile.write(b"\n")
                time.sleep(0.1)
        elif self.path.partition("?")[0].endswith("/echo"):
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.say(json.dumps({"path": self.path, "headers": headers, "hashes": {
                name: hashlib.sha256(value.encode()).hexdigest()
                for name, value in headers.items()}}))
        elif self.path == "/redirect":
            self.send_response(302)
            self.send_header("Location", "https://other.test/echo")
            self.send_header("Content-Length", "0")
            self.end_headers()
        elif self.path == "/silence":
            self.rfile.read(1)
        elif self.path == "/peer":
            self.say(plain(self.client_address))
        elif self.path.startswith("http://"):
            self.say(f"proxied {self.path}")
        else:
            self.say(NAMES.get(plain(self.connection.getsockname()), "nameless"))

    def do_PUT(self):
        length = left = int(self.headers["Content-Length"])
        while left > 0 and (chunk := self.rfile.read(min(left, len(BLOCK)))):
            left -= len(chunk)
        self.say(str(length - left))

    def do_CONNECT(self):
        """As a proxy, it leads only to the registry."""
        registry.note("CONNECT", self.path)
        self.send_response(200)
        self.end_headers()
        self.server.serve_tls(self.connection, self.client_address, "registry", registry.Handler)
        self.close_connection = True

    def log_message(self, *arguments):
        pass


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def serve_tls(self, request, client_address, name, handler):
        with tls_context(name).wrap_socket(request, server_side=True) as secure:
            handler(secure, client_address, self)

    def finish_request(self, request, client_address):
        if self.server_address[1] != 443:
            Handler(request, client_address, self)
        elif plain(request.getsockname()) == registry.ADDRESS:
            self.serve_tls(request, client_address, "registry", registry.Handler)
        else:
            self.serve_tls(request, client_address, "server", Handler)

    def handle_error(self, request, client_address):
        """Clients are cut off on purpose."""


def echo(address):
    """Bound to one address, so that replies come from the one that was asked."""
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET,
                       socket.SOCK_DGRAM) as udp:
        try:
            udp.bind((address, 7))
        except OSError:
            return  # It belongs to the other namespace.
        while True:
            udp.sendto(*udp.recvfrom(2048))


@functools.cache
def tls_context(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{KEYS}/{name}.crt", f"{KEYS}/{name}.key")
    return context


def main():
    for address in NAMES:
        threading.Thread(target=echo, args=[address]).start()
    for port in 443, 3128, 25, 80:
        threading.Thread(target=Server(("::", port), Handler).serve_forever).start()
    threading.Event().wait()


if __name__ == "__main__":
    main()
