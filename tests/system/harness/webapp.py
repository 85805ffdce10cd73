# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs in a guest: the app behind hosted ports. 8002 is on ::1 alone, and 8003 is serial.

Given the file of a key and a certificate, it serves only HTTPS, on 8443.
"""

import base64
import hashlib
import json
import os
import select
import socket
import socketserver
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from threading import Thread
from urllib.parse import unquote_to_bytes

MIB = 1024 * 1024
open_streams = set()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        self.target = self.requestline.split()[1]
        path, _, self.query = self.target.partition("?")
        return getattr(self, "serve_" + path.split("/")[1], self.echo)

    def log_message(self, *_):
        pass

    def body(self):
        def exactly(size):
            while size and (part := self.rfile.read(min(size, MIB))):
                size -= len(part)
                yield part
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield from exactly(size)
                self.rfile.readline()
            self.rfile.readline()
        yield from exactly(int(self.headers["Content-Length"] or 0))

    def reply(self, body, kind="application/json", length=None):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", length or len(body))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def echo(self):
        digest = hashlib.md5()
        for part in self.body():
            digest.update(part)
        self.reply(json.dumps({
            "method": self.command, "target": self.target, "headers": self.headers.items(),
            "md5": digest.hexdigest(), "peer": self.client_address[0],
            "connection": self.client_address[1]}).encode())

    def serve_page(self):
        self.reply(b"<!DOCTYPE html><title>App</title><p>the app", "text/html")

    def serve_raw(self):
        self.wfile.write(unquote_to_bytes(self.query))
        self.close_connection = True

    def serve_zeros(self):
        self.reply(b"", "application/octet-stream", int(self.query) * MIB)
        for _ in range(int(self.query)):
            self.wfile.write(bytes(MIB))

    def serve_streams(self):
        self.reply(json.dumps(len(open_streams)).encode())

    def serve_lines(self):
        """Three lines, then silence until the other side closes."""
        chunked = self.query == "html"
        self.close_connection = True
        open_streams.add(self)
        try:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: " + (
                b"text/html\r\nTransfer-Encoding: chunked" if chunked else b"text/event-stream"
            ) + b"\r\n\r\n")
            for number in range(3):
                line = b"data: %d\n" % number
                self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line) if chunked else line)
                select.select([self.connection], [], [], 0.05)
            self.connection.recv(1)
        finally:
            open_streams.remove(self)

    def serve_socket(self):
        """A WebSocket that says its target and cookies, and then echoes."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                         b"Connection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n"
                         % base64.b64encode(hashlib.sha1(key.encode()).digest()))
        self.send_frame(0x81, f"{self.target} {self.headers['Cookie']}".encode())
        while len(head := self.rfile.read(2)) == 2:
            size = head[1] & 127
            if size >= 126:
                size = int.from_bytes(self.rfile.read(2 if size == 126 else 8))
            mask = int.from_bytes((self.rfile.read(4) * (size // 4 + 1))[:size])
            self.send_frame(head[0], (int.from_bytes(self.rfile.read(size)) ^ mask).to_bytes(size))
            if head[0] == 0x88:
                break

    def send_frame(self, first, data):
        size = len(data)
        length = ([size] if size < 126 else [126, *size.to_bytes(2)] if size < 65536
                  else [127, *size.to_bytes(8)])
        self.wfile.write(bytes([first, *length]) + data)

    def serve_git(self):
        data = b"".join(self.body())
        variables = {
            "GIT_PROJECT_ROOT": os.getcwd(), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "someone",
            "PATH_INFO": self.target.partition("?")[0], "QUERY_STRING": self.query,
            "REQUEST_METHOD": self.command, "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "", "PATH": os.environ["PATH"]}
        answer = subprocess.run(["git", "http-backend"], input=data, env=variables,
                                stdout=subprocess.PIPE).stdout
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)
        self.close_connection = True


class Serial(socketserver.TCPServer):
    request_queue_size = 512


class Parallel(socketserver.ThreadingMixIn, Serial):
    pass


class Parallel6(Parallel):
    address_family = socket.AF_INET6


def make_servers(certificate=None):
    if certificate is None:
        return [Parallel(("", 8000), Handler), Parallel(("", 8001), Handler),
                Parallel6(("::1", 8002), Handler), Serial(("", 8003), Handler)]
    import ssl
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Parallel(("", 8443), Handler)
    context.load_cert_chain(certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return [server]


if __name__ == "__main__":
    servers = make_servers(*sys.argv[1:])
    if os.fork() == 0:
        for server in servers:
            Thread(target=server.serve_forever).start()
