# SPDX-License-Identifier: LGPL-2.1-or-later
"""One host of a cluster, driven from outside it, so that a test outlives its power cut."""

import ast
import ctypes
import http.client
import json
import os
import socket
import ssl
import subprocess
import threading
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from . import host, process, web
from .here import in_new_thread, libc
from .journal import Journal
from .user import User

TESTHOST = Path(__file__).resolve().parents[3] / "tools/testhost"
STATE = Path("/var/lib/croft-testhost")
SUBNET = "172.30.0"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MEMBERSHIP = "/var/lib/croft/cluster/membership.json"
SETTINGS_FILE = "/etc/croft/croft.conf.d/90-test.conf"
CLONE_NEWNET = 0x40000000
QUERY = """import json, sqlite3, sys
database, sql, arguments = json.load(sys.stdin)
records = sqlite3.connect(f"file:{database}?mode=ro", uri=True)
print(repr(records.execute(sql, arguments).fetchall()))"""
CONNECTOR = """import socket
channel = socket.socket(fileno=0)
while path := channel.recv(1024):
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(path)
            socket.send_fds(channel, [b"connected"], [connection.fileno()])
        except OSError as error:
            channel.send(str(error).encode())"""


def testhost(*arguments, node=""):
    result = subprocess.run([TESTHOST, *map(str, arguments)], stdin=subprocess.DEVNULL, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            env={**os.environ, "CROFT_TESTHOST": node})
    assert result.returncode == 0, f"testhost {arguments} failed:\n{result.stdout[-6000:]}"


class Node:
    def __init__(self, cluster_name, number):
        self.name = f"node{number}"
        self.address = f"{SUBNET}.{number}"
        self.state = STATE / f"{cluster_name}-{self.name}"
        self.root, self.alice, self.bob, self.carol = (
            User(name, self) for name in ("root", "alice", "bob", "carol"))
        self.journal = None
        self.leader = None
        self.connectors = {}
        self.lock = threading.Lock()

    def __repr__(self):
        return self.name

    @property
    def pid(self):
        """Of its process 1; None without power."""
        if self.leader is None or not Path(f"/proc/{self.leader}/root").exists():
            supervisor = (self.state / "pid").read_text().strip()
            found = subprocess.run(["pgrep", "--exact", "--parent", supervisor, "systemd"],
                                   stdout=subprocess.PIPE).stdout
            self.leader = int(found) if found else None
        return self.leader

    def need_pid(self):
        if (pid := self.pid) is None:
            raise ConnectionError(f"{self} has no power")
        return pid

    # These five are those of here.ThisHost.

    def popen(self, words, user, env, cwd, **options):
        """The process is nsenter: any signal that ends it kills the program."""
        home = "/root" if user == "root" else f"/home/{user}"
        variables = [f"{key}={value}" for key, value in {"PATH": PATH, "HOME": home, **env}.items()]
        return subprocess.Popen(
            ["nsenter", "--target", str(self.need_pid()), "--all", "setpriv", f"--reuid={user}",
             f"--regid={user}", "--init-groups", "--pdeathsig=KILL", "env", "-i",
             f"--chdir={cwd or home}", *variables, *words], **options)

    def path(self, name):
        """For reading. An absolute link leads out of the host, and write() makes files."""
        return Path(f"/proc/{self.need_pid()}/root{name}")

    def query(self, database, sql, arguments):
        # Opened from outside, the database could get helper files that its owner cannot use.
        return ast.literal_eval(self.run("python3", "-IS", "-c", QUERY,
                                         input=json.dumps([database, sql, arguments])).text)

    def connect(self, address, timeout=process.TIMEOUT_SECONDS):
        """A TCP connection that starts inside the host, as one to its 127.0.0.1 must."""
        def connect():
            with open(f"/proc/{self.need_pid()}/ns/net") as namespace:
                if libc.setns(namespace.fileno(), CLONE_NEWNET) != 0:
                    raise OSError(ctypes.get_errno(), f"cannot enter {self}")
            return socket.create_connection(address, timeout)
        return in_new_thread(connect)

    def connect_unix(self, path, user):
        """The gateway must see the process that connects, so one stays in the host to do that."""
        with self.lock:
            if user not in self.connectors or self.connectors[user][0].poll() is not None:
                ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    self.connectors[user] = process.popen(
                        "python3", "-IS", "-c", CONNECTOR, user=user, on=self, stdin=theirs), ours
            channel = self.connectors[user][1]
            channel.send(path.encode())
            message, descriptors, *_ = socket.recv_fds(channel, 1024, 1)
        if not descriptors:
            raise ConnectionError(f"cannot connect to {path} on {self}: {message.decode()}")
        return socket.socket(fileno=descriptors[0])

    def run(self, *argv, **options):
        return process.run(*argv, on=self, **options)

    def write(self, name, content, user="root"):
        self.run("sh", "-c", 'mkdir -p "${0%/*}" && cat >"$0"', name, input=content, user=user)

    def systemctl(self, *arguments, **options):
        return host.systemctl(*arguments, on=self, **options)

    def kill(self, unit):
        """With SIGKILL, which the journal may then report."""
        self.journal.kill(unit)

    def kept_down(self, *units):
        return host.kept_down(*units, on=self)

    def wait_for_pool(self, **options):
        host.wait_for_pool(on=self, **options)

    def fetch(self, url, method="GET", body=None, headers=None):
        """One request to this host's edge, whatever name the URL has."""
        parts = urlsplit(url)
        with closing(http.client.HTTPConnection(parts.netloc)) as connection:
            connection.sock = self.connect(("127.0.0.1", parts.port), web.TIMEOUT_SECONDS)
            if parts.scheme == "https":
                trust = ssl.create_default_context(cafile=self.path(web.AUTHORITY))
                connection.sock = trust.wrap_socket(connection.sock, server_hostname=parts.hostname)
            return web.ask(connection, "/" + "".join(url.split("/", 3)[3:]), method, body, headers)

    def apply_settings(self, **values):
        """Restarts the services with those settings, until the test ends."""
        if values:
            self.write(SETTINGS_FILE, "[Croft]\n" + "".join(
                f"{key}={value}\n" for key, value in values.items()))
        elif self.path(SETTINGS_FILE).exists():
            self.run("rm", SETTINGS_FILE)
        else:
            return
        self.systemctl("reset-failed")
        self.systemctl("try-restart", "croft-snapshotd.service", "croft-clusterd.service")
        self.systemctl("restart", "croft-machined.service")

    @property
    def is_member(self):
        return self.path(MEMBERSHIP).exists()

    def cut_power(self):
        # Or what it had logged might be lost.
        self.journal.entries()
        testhost("halt", "--cut", node=self.name)

    def shut_down(self):
        testhost("halt", node=self.name)

    def boot(self):
        if self.pid is None:
            testhost("boot", node=self.name)
        self.journal = self.journal or Journal(self)
