# SPDX-License-Identifier: LGPL-2.1-or-later
"""A stand-in for the internet, in a network namespace, that times transfers with guests."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from . import host
from .figures import MIB, Figures
from .loads import TRANSFER_BYTES

NAMESPACE = "croft-bench"
NEAR, FAR, PORT = "198.51.100.1", "198.51.100.2", 5001

# Each side waits for the other's last byte, so a rate covers whole transfers.
GUEST = f"""import socket
peer, block = socket.create_connection(({FAR!r}, {PORT})), bytearray({MIB})
left = {TRANSFER_BYTES}
while left: left -= peer.recv_into(block) or exit(1)
for _ in range({TRANSFER_BYTES // MIB}): peer.sendall(block)
"""


def serve() -> None:
    """Prints the rates into and out of each guest that connects."""
    block = bytearray(MIB)
    with socket.create_server((FAR, PORT)) as server:
        print(flush=True)
        while True:
            with server.accept()[0] as guest:
                started = time.perf_counter()
                guest.sendall(bytes(TRANSFER_BYTES))
                guest.recv(1)
                turned = time.perf_counter()
                while guest.recv_into(block):
                    pass
                print(TRANSFER_BYTES / MIB / (turned - started),
                      TRANSFER_BYTES / MIB / (time.perf_counter() - turned), flush=True)


@contextmanager
def namespace() -> Iterator[None]:
    host.output("ip", "netns", "add", NAMESPACE)
    try:
        for line in (f"link add bench type veth peer eth0 netns {NAMESPACE}",
                     f"address add {NEAR}/30 dev bench", "link set bench up",
                     f"-n {NAMESPACE} address add {FAR}/30 dev eth0",
                     f"-n {NAMESPACE} link set eth0 up"):
            host.output("ip", *line.split())
        yield
    finally:
        subprocess.call(["ip", "link", "delete", "bench"])
        host.output("ip", "netns", "delete", NAMESPACE)


def measure(figures: Figures, guests: dict[str, Callable[..., object]]) -> None:
    """Alternates between guests, each given as its figures' prefix and a way to run a command."""
    command = ["ip", "netns", "exec", NAMESPACE, sys.executable, "-B", "-m", __name__]
    with namespace(), subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            server.stdout.readline()
            for _ in figures.rounds(seconds=60):
                for prefix, run in guests.items():
                    run("python3", "-c", GUEST)
                    for direction, rate in zip(("in", "out"), server.stdout.readline().split()):
                        figures.add(f"{prefix}.{direction}", float(rate))
        finally:
            server.kill()


if __name__ == "__main__":
    serve()
