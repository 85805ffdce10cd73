# SPDX-License-Identifier: LGPL-2.1-or-later
"""REST, the bus and the CLI, used as an ordinary user so that authorisation is measured too."""

import http.client
import json
import os
import pwd
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import dbus

from . import host

SERVICE = "org.croft.Machine1"
MANAGER = "/org/croft/Machine1"
LABEL = "croft-bench"
TIMEOUT_SECONDS = 240
# For what a service finishes after its reply, such as destroying a deleted sandbox's domain.
SETTLE_SECONDS = 0.4


class Client:
    def __init__(self, user: str) -> None:
        self.account = pwd.getpwnam(user)
        self.identity_lock = threading.Lock()
        os.setgroups(os.getgrouplist(user, self.account.pw_gid))
        self.root_bus = dbus.SystemBus(private=True)
        with self.as_user():
            self.bus = dbus.SystemBus(private=True)

    @contextmanager
    def as_user(self) -> Iterator[None]:
        with self.identity_lock:
            os.seteuid(self.account.pw_uid)
            try:
                yield
            finally:
                os.seteuid(0)

    def open(self, method: str, path: str, body: bytes | None = None,
             content_type: str = "application/json") -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        with self.as_user():
            connection.sock.connect("/run/croft/api.sock")
        connection.sock.settimeout(TIMEOUT_SECONDS)
        connection.request(method, "/api/v1" + path, body, {"Content-Type": content_type})
        response = connection.getresponse()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.read().decode()}")
        return response

    def rest(self, method: str, path: str, **fields: object) -> Any:
        body = json.dumps(fields).encode() if method in ("POST", "PUT") else None
        with self.open(method, path, body) as response:
            return json.loads(response.read() or b"null")

    def call(self, sandbox: str, method: str) -> Any:
        return self.bus.call_blocking(SERVICE, f"{MANAGER}/sandbox/{sandbox}", f"{SERVICE}.Sandbox",
                                      method, "a{sv}", [{}], timeout=TIMEOUT_SECONDS)

    def status(self) -> Any:
        return self.root_bus.call_blocking(SERVICE, MANAGER, f"{SERVICE}.Manager", "Status",
                                           "a{sv}", [{}])

    @contextmanager
    def command(self, *arguments: str) -> Iterator[IO[bytes]]:
        """The output of a croft command, which must succeed."""
        with subprocess.Popen(["croft", *arguments], user=self.account.pw_uid, cwd="/", bufsize=0,
                              env={"PATH": os.environ["PATH"], "HOME": self.account.pw_dir},
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
            assert process.stdout
            try:
                yield process.stdout
            except BaseException:
                process.kill()
                raise
        if process.returncode != 0:
            raise RuntimeError(f"croft {arguments[0]} exited with {process.returncode}")

    def croft(self, *arguments: str) -> bytes:
        with self.command(*arguments) as output:
            return output.read()

    def create(self, **fields: object) -> str:
        return str(self.rest("POST", "/sandboxes", labels={LABEL: "1"}, **fields)["id"])

    def run(self, sandbox: str, *argv: str) -> str:
        result = self.rest("POST", f"/sandboxes/{sandbox}/exec", command=argv)
        if result["exitCode"] != 0:
            raise RuntimeError(f"{argv} failed: {result}")
        return str(result["stdout"])

    def create_and_run(self, **fields: object) -> str:
        sandbox = self.create(**fields)
        self.run(sandbox, "true")
        return sandbox

    def create_and_run_by_command(self) -> str:
        sandbox = str(json.loads(self.croft("new", "-l", f"{LABEL}=1").splitlines()[-1])["id"])
        self.croft("exec", sandbox, "--", "true")
        return sandbox

    def machine(self, sandbox: str) -> str:
        return str(self.call(sandbox, "Describe")["machine"])

    def delete(self, sandbox: str) -> None:
        self.rest("DELETE", f"/sandboxes/{sandbox}")

    def delete_all(self) -> None:
        """Deletes what any run of the benchmark made, and nothing else."""
        for kind in ("sandboxes", "snapshots"):
            for item in self.rest("GET", f"/{kind}?labels={LABEL}=1")[kind]:
                self.rest("DELETE", f"/{kind}/{item['id']}")

    def settle(self, pause: float = 0.1) -> None:
        """Waits until the pools are full, so that refilling them is no part of the next sample."""
        def is_full() -> bool:
            pools = self.status()["pools"]
            return bool(pools) and all(
                pool["state"] == "ready" and pool["ready"] >= pool["target"]
                and pool["blank"] >= min(pool["target"], 1) for pool in pools if pool["target"] > 0)
        time.sleep(SETTLE_SECONDS)
        host.wait_for(is_full, "the pools to fill", pause)

    @contextmanager
    def without_pools(self) -> Iterator[None]:
        with host.settings(PoolMax=0):
            host.wait_for(lambda: not any(pool["ready"] or pool["blank"]
                                          for pool in self.status()["pools"]), "an empty pool")
            yield
