# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs in a guest, or on the host: tries all its arguments at once, and prints how each went.

HOST, HOST,PORT or HOST,PORT,NAME is an HTTP request; tcp,HOST,PORT a connection; udp,HOST[,PORT] an
echo; and dns,SERVER,udp|tcp,NAME a query. It imports little, which an emulated guest is slow at.
"""

import _socket as socket
import _thread
import os
import sys

PATIENCE = float(os.environ.get("PATIENCE", 15))


def connect(host, port, kind=socket.SOCK_STREAM):
    family, _, _, _, address = socket.getaddrinfo(host.encode(), port, 0, kind)[0]
    link = socket.socket(family, kind)
    link.settimeout(PATIENCE)
    if source := os.environ.get("FROM6" if family == socket.AF_INET6 else "FROM4"):
        link.bind((source.encode(), 0))
    link.connect((address[0].encode(), *address[1:]))
    return link


def http(host, port="80", name=None):
    link = connect(host, int(port))
    link.sendall(f"GET / HTTP/1.0\r\nHost: {name or host}\r\n\r\n".encode())
    return b"".join(iter(lambda: link.recv(4096), b"")).split()[-1].decode()


def tcp(host, port):
    connect(host, int(port)).close()
    return "connected"


def udp(host, port="7"):
    link = connect(host, int(port), socket.SOCK_DGRAM)
    link.send(b"echoed")
    return link.recv(100).decode()


def dns(server, transport, name):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    query = b"ID\1\0\0\1\0\0\0\0\0\0" + labels + b"\0\0\1\0\1"
    if transport == "tcp":
        link = connect(server, 53)
        link.sendall(len(query).to_bytes(2, "big") + query)
        reply = link.recv(65535)[2:]
    else:
        link = connect(server, 53, socket.SOCK_DGRAM)
        link.send(query)
        reply = link.recv(65535)
    return "truncated" if reply[2] & 2 else f"{reply[7]} found" if reply[7] else "unresolved"


def attempt(target, outcomes, done):
    kind, *words = target.split(",")
    try:
        if kind in ("tcp", "udp", "dns"):
            outcomes[target] = globals()[kind](*words)
        else:
            outcomes[target] = http(kind, *words)
    except socket.gaierror as error:
        outcomes[target] = "unresolved" if error.errno == socket.EAI_NONAME else repr(error)
    except TimeoutError:
        outcomes[target] = "silence"
    except OSError as error:
        # A reset, or ICMP's "prohibited" in IPv4 or IPv6.
        outcomes[target] = "refused" if error.errno in (111, 113, 13) else repr(error)
    finally:
        done.release()


def main():
    outcomes = {}
    locks = [_thread.allocate_lock() for _ in sys.argv[1:]]
    for target, done in zip(sys.argv[1:], locks):
        done.acquire()
        _thread.start_new_thread(attempt, (target, outcomes, done))
    for done in locks:
        done.acquire()
    print(outcomes)


if __name__ == "__main__":
    main()
