# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the network's tests share. The stand-ins are made by ../standins/set-up."""

import ast
import contextlib
import os
import shlex
import signal
from pathlib import Path

from .host import main_pid, systemctl
from .process import popen, run
from .wait import wait_for

GATEWAY, HOST_END = "10.213.0.1", "10.213.0.2"
PUBLIC, PUBLIC6 = "203.0.113.10", "2001:db8:113::10"
OTHER, OTHER6 = "203.0.113.11", "2001:db8:113::11"
PRIVATE, PRIVATE6 = "10.99.0.10", "fd99::10"
NAME_SERVER = "203.0.113.53"
# The host's own, on the side of the internet.
HOST, HOST6, HOST_PORT = "203.0.113.1", "2001:db8:113::1", 8099

MANAGER = ["org.croft.Network1", "/org/croft/Network1", "org.croft.Network1.Manager"]
SETTINGS_FILE = Path("/etc/croft/croft.conf.d/90-network.conf")
PROBE = Path(__file__).with_name("probe.py").read_text()
# Answers HTTP with a word on the ports that it can have, and keeps a silent caller waiting.
SERVER = """
import _socket as socket, _thread, sys
def answer(fd):
    link = socket.socket(fileno=fd)
    if link.recv(4096):
        link.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + sys.argv[1].encode())
    link.close()
def accept(listener):
    while True:
        _thread.start_new_thread(answer, (listener._accept()[0],))
for port in sys.argv[2:]:
    listener = socket.socket(socket.AF_INET6)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((b"::", int(port)))
    except OSError:
        continue
    listener.listen(64)
    _thread.start_new_thread(accept, (listener,))
print("ready", flush=True)
import time; time.sleep(3600)
"""
# Connects, says so, and then says how the connection ended, having sent nothing more.
HOLDER = """
import _socket as socket, sys
host, request = sys.argv[1].encode(), sys.argv[2].encode()
family, kind, _, _, address = socket.getaddrinfo(host, 80, 0, socket.SOCK_STREAM)[0]
link = socket.socket(family, kind)
link.connect((address[0].encode(), 80))
link.sendall(request)
print("open", flush=True)
try:
    while link.recv(4096):
        print("tick", flush=True)
except ConnectionResetError:
    print("reset", flush=True)
"""


def python(script, *arguments):
    return shlex.join(["python3", "-ISc", script, *map(str, arguments)])


def probe(sandbox, *targets, prefix="", **environment):
    """How each target went, as probe.py tells it."""
    return ast.literal_eval(sandbox.sh(f"{prefix} {python(PROBE, *targets)}", user="root",
                                       env={key: str(value) for key, value in environment.items()}))


def probe_from(namespace, *targets, **environment):
    """The same from a stand-in's namespace or, with None, from the host."""
    enter = ["ip", "netns", "exec", namespace] if namespace else []
    return ast.literal_eval(run(*enter, "python3", "-c", PROBE, *targets, env=environment).text)


def check(sandbox, expected, **options):
    assert probe(sandbox, *expected, **options) == expected


def wait_until(sandbox, expected):
    wait_for(lambda: probe(sandbox, *expected, PATIENCE=2) == expected, str(expected))


def serve(sandbox, word):
    sandbox.sh(f"({python(SERVER, word, 22, 25, 80)} 2>/dev/null &) | head -n 1", user="root")


@contextlib.contextmanager
def serving_on_host():
    with popen("python3", "-c", SERVER, "host", HOST_PORT, stdout=-1) as server:
        try:
            assert server.stdout.readline() == b"ready\n"
            yield
        finally:
            server.kill()


class Connection:
    """An open connection of a guest's: a silent one, or one on which ticks keep arriving."""

    def __init__(self, sandbox, host, ticking=False):
        self.sandbox, self.log = sandbox, sandbox.sh("mktemp")
        request = f"GET /ticks HTTP/1.0\r\nHost: {host}\r\n\r\n" if ticking else ""
        sandbox.sh(f"{python(HOLDER, host, request)} >{self.log} 2>&1 &"
                   f" until [ -s {self.log} ]; do sleep 0.1; done", timeoutSeconds=60)
        assert self.lines()[0] == "open", self.lines()

    def lines(self):
        return self.sandbox.sh(f"cat {self.log}").splitlines()

    def assert_ticks(self):
        before = len(self.lines())
        wait_for(lambda: len(lines := self.lines()) > before + 1 or lines[-1] == "reset", "ticks")
        assert self.lines()[-1] == "tick"

    def assert_ends(self):
        wait_for(lambda: self.lines()[-1] == "reset", "the connection to be reset", 30)


def refusals(sandbox):
    return {(each["kind"], each["target"], each.get("port"), each["reason"])
            for each in sandbox.call("GetEgress")["refused"]}


def forwarded_names():
    """The log of the host's name server."""
    return Path("/run/standins/dns.log").read_text()


def nft(*words, inside=False, **options):
    """On the host, or inside Croft's namespace."""
    return run(*(["ip", "netns", "exec", "croft"] if inside else []), "nft", *words, **options).text


def network_findings(root, check_name):
    found, = root.busctl("call", *MANAGER, "Diagnose")
    return [each for each in found if each["check"] == check_name and each["level"] != "ok"]


@contextlib.contextmanager
def networkd_halted():
    """So that a test sees the time before the repair."""
    pid = main_pid("croft-networkd.service")
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def restart_services():
    systemctl("reset-failed")
    systemctl("restart", "croft-networkd.service", "croft-machined.service")


@contextlib.contextmanager
def network_settings(**values):
    SETTINGS_FILE.write_text("".join(f"{key}={value}\n" for key, value in values.items()))
    try:
        restart_services()
        yield
    finally:
        SETTINGS_FILE.unlink()
        restart_services()
