# SPDX-License-Identifier: LGPL-2.1-or-later
"""Hosted URLs, beside HAProxy sent straight to a guest's address.

The host cannot connect to a sandbox's address, so the baseline's guest is the plain one, on NAT.
Its HAProxy has the edge's own configuration and certificate, and keeps connections to it alive.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import host, plain
from .client import Client
from .figures import MIB, Figures
from .loads import TRANSFER_BYTES

EDGE = Path("/run/croft/edge/current")
DIRECT_PORT = 17443
LEAN_PORT, CLOSING_PORT = 8000, 8001
CONNECTIONS = 16
LOAD_SECONDS = 3
SECONDS_IN_ALL = 100

# The lean server does as little as a server can, so that the path to it is most of the cost. The
# other is the standard library's, which closes after each answer.
SERVERS = f"""import http.server, os, select, socket, socketserver
class Closing(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", 1024)
        self.end_headers()
        self.wfile.write(block[:1024])
    def log_message(self, *_):
        pass
def answer(peer):
    request = peer.recv(65536)
    left = {TRANSFER_BYTES} - len(request.partition(b"\\r\\n\\r\\n")[2])
    while request.startswith(b"PUT") and left:
        left -= peer.recv_into(spare) or left
    if request.startswith(b"GET /bulk"):
        peer.sendall(head % {TRANSFER_BYTES})
        for _ in range({TRANSFER_BYTES // MIB}):
            peer.sendall(block)
    elif request:
        peer.sendall(small)
    return request
block, spare = os.urandom({MIB}), bytearray({MIB})
head = b"HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n"
small = head % 1024 + block[:1024]
socketserver.TCPServer.request_queue_size = 128
closing = socketserver.ThreadingTCPServer(("", {CLOSING_PORT}), Closing)
lean = socket.create_server(("", {LEAN_PORT}))
if os.fork():
    exit()
os.setsid()
for fd in range(3):
    os.dup2(os.open(os.devnull, os.O_RDWR), fd)
if os.fork():
    closing.serve_forever()
poll, peers = select.epoll(), {{}}
poll.register(lean, select.EPOLLIN)
while True:
    for fd, _ in poll.poll():
        if fd == lean.fileno():
            peer = lean.accept()[0]
            peers[peer.fileno()] = peer
            poll.register(peer, select.EPOLLIN)
            continue
        try:
            if answer(peers[fd]):
                continue
        except OSError:
            pass
        peers.pop(fd).close()
"""


def guest_address() -> str:
    match = re.search(r"address add ([\d.]+)", plain.CONFIGURE_NIC)
    assert match
    return match[1]


def direct_config(address: str) -> str:
    common = (EDGE / "haproxy.cfg").read_text().partition(".if 1\nfrontend ")[0]
    return common + f"""
frontend direct from frontends
    bind 127.0.0.1:{DIRECT_PORT} ssl crt certificate.pem alpn http/1.1
    use_backend %[var(txn.host),field(1,.)]
backend clients from backends
    stick-table type ipv6 size 1k store conn_cur
""" + "".join(f"""
backend {name} from backends
    option http-keep-alive
    http-reuse safe
    server guest {address}:{port}
""" for name, port in (("lean", LEAN_PORT), ("closing", CLOSING_PORT)))


@contextmanager
def direct_haproxy(address: str) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(EDGE, folder, dirs_exist_ok=True)
        config = Path(folder, "haproxy.cfg")
        config.write_text(direct_config(address))
        with subprocess.Popen(["haproxy", "-db", "-f", config]) as process:
            try:
                host.wait_for(lambda: process.poll() is not None or bool(
                    host.output("ss", "-Hltn", f"sport = {DIRECT_PORT}")), "HAProxy")
                yield
            finally:
                process.kill()


def request_rate(url: str, header: str) -> float:
    text = host.output("wrk", "--threads=1", f"--connections={CONNECTIONS}", "--timeout=30s",
                       f"--duration={LOAD_SECONDS}s", f"--header={header}", url)
    match = re.search(r"Requests/sec:\s*([\d.]+)", text)
    if not match or "Non-2xx" in text or "Socket errors" in text:
        raise RuntimeError(f"requests failed: {text}")
    return float(match[1])


def bulk_rate(url: str, header: str, *flags: str) -> float:
    up, down, seconds = host.output(
        "curl", "-fsS", "--http1.1", "-H", header, "-H", "Expect:", "-o", os.devnull, *flags,
        "-w", "%{size_upload} %{size_download} %{time_total}", f"{url}/bulk").split()
    if TRANSFER_BYTES not in (int(up), int(down)):
        raise RuntimeError(f"{up} bytes were sent and {down} received, not {TRANSFER_BYTES}")
    return TRANSFER_BYTES / MIB / float(seconds)


def measure_interleaved(figures: Figures, routes: dict[str, list[tuple[str, str]]]) -> None:
    """Each route is its figures' prefix, then a URL and a header for each server."""
    with tempfile.NamedTemporaryFile() as upload:
        upload.write(os.urandom(TRANSFER_BYTES))
        upload.flush()
        # Lets QEMU translate the guests' code.
        for servers in routes.values():
            for server in servers:
                request_rate(*server)
        for _ in figures.rounds(seconds=SECONDS_IN_ALL):
            for prefix, (lean, closing) in routes.items():
                figures.add(f"{prefix}.requests", request_rate(*lean))
                figures.add(f"{prefix}.closing", request_rate(*closing))
                figures.add(f"{prefix}.out", bulk_rate(*lean))
                figures.add(f"{prefix}.in", bulk_rate(*lean, "-T", upload.name))


def host_servers(client: Client) -> list[tuple[str, str]]:
    sandbox = client.create()
    client.run(sandbox, "python3", "-c", SERVERS)
    ports = [client.rest("POST", f"/sandboxes/{sandbox}/ports", port=port)
             for port in (LEAN_PORT, CLOSING_PORT)]
    return [(port["url"].partition("/?")[0], f"X-Croft-Token: {port['token']}") for port in ports]


def measure(client: Client, figures: Figures) -> None:
    with plain.booted(client, figures, with_nic=True) as guest, direct_haproxy(guest_address()):
        guest.run("python3", "-c", SERVERS, pause=0.2)
        hosted = host_servers(client)
        direct = [(f"https://{name}.croft.localhost:{DIRECT_PORT}", header)
                  for name, (_, header) in zip(("lean", "closing"), hosted)]
        client.settle()
        measure_interleaved(figures, {"plain.hosted": direct, "hosted": hosted})
