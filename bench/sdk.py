# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the SDKs cost beside a bare request, and many creates at once through one."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from . import host
from .client import LABEL, TIMEOUT_SECONDS, Client
from .figures import MEASURES, Figures, say
from .report import TARGETS, Target

EDGE = "127.0.0.1:7470"
PYTHON = (sys.executable, "-B", str(Path(__file__).with_name("sdk_worker.py")))
NODE = ("/opt/croft/supplies/node/node", str(Path(__file__).with_name("sdk_worker.mjs")))
# Node compiles what it runs often, and the first calls load modules.
WARM_UP_ROUNDS = 10

MEASURES.update({
    "sdk.bare": ("ms", "true over REST, beside the SDKs"),
    "sdk.keyed": ("ms", "  with an Idempotency-Key"),
    "sdk.typescript": ("ms", "true with the TypeScript SDK"),
    "sdk.python": ("ms", "true with the Python SDK"),
    "sdk.asyncio": ("ms", "true with the Python SDK, asyncio"),
    "sdk.bare.edge": ("ms", "true over REST, through the edge"),
    "sdk.bare.login": ("ms", "  in the login shell that E2B asks for"),
    "sdk.e2b": ("ms", "true with E2B's SDK, through the edge"),
    "sdk.burst": ("ms", "many SDK creates at once, until true"),
    "sdk.burst.memory": ("MiB", "  the most memory that they took"),
})
TARGETS += [
    *(Target(f"sdk.{name}", 1.5, "sdk.bare", "1.5 x REST")
      for name in ("typescript", "python", "asyncio")),
    Target("sdk.e2b", 1.5, "sdk.bare.edge", "1.5 x REST"),
]


@contextmanager
def worker(client: Client, *argv: str, **env: str) -> Iterator["subprocess.Popen[str]"]:
    env |= {"PATH": os.environ["PATH"], "PYTHONPATH": "/opt/croft/supplies/sdk/python"}
    with subprocess.Popen(argv, user=client.account.pw_uid, cwd="/", env=env, text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def time_in(process: "subprocess.Popen[str]") -> float:
    assert process.stdin and process.stdout
    process.stdin.write("\n")
    if not (line := process.stdout.readline()):
        raise RuntimeError(f"{process.args!r} failed")
    return float(line)


def time_bare(client: Client, sandbox: str, key: str | None = None, idempotent: bool = False,
              command: object = "true") -> float:
    started = time.perf_counter()
    headers = {"Idempotency-Key": str(uuid.uuid4())} if idempotent else {}
    connection = http.client.HTTPConnection(EDGE, timeout=TIMEOUT_SECONDS)
    if key:
        headers["Authorization"] = f"Bearer {key}"
    else:
        connection.sock = socket.socket(socket.AF_UNIX)
        with client.as_user():
            connection.sock.connect("/run/croft/api.sock")
    connection.request("POST", f"/api/v1/sandboxes/{sandbox}/exec",
                       json.dumps({"command": command}).encode(), headers)
    result = json.load(connection.getresponse())
    connection.close()
    if result.get("exitCode") != 0:
        raise RuntimeError(f"true failed: {result}")
    return (time.perf_counter() - started) * 1000


def measure_commands(client: Client, figures: Figures) -> None:
    # E2B's SDK sees only sandboxes that have its label.
    sandbox = client.rest("POST", "/sandboxes", labels={LABEL: "1", "e2b.format": "1"})["id"]
    with ExitStack() as scope:
        key: dict[str, Any] = client.rest("POST", "/keys", name=LABEL, expiresInSeconds=3600)
        scope.callback(client.rest, "DELETE", f"/keys/{key['id']}")

        def start(*argv: str, **env: str) -> Callable[[], float]:
            return partial(time_in, scope.enter_context(worker(client, *argv, sandbox, **env)))

        timers: dict[str, Callable[[], float]] = {
            "sdk.bare": partial(time_bare, client, sandbox),
            "sdk.keyed": partial(time_bare, client, sandbox, idempotent=True),
            "sdk.typescript": start(*NODE, "croft"),
            "sdk.python": start(*PYTHON, "blocking"),
            "sdk.asyncio": start(*PYTHON, "asyncio"),
            "sdk.bare.edge": partial(time_bare, client, sandbox, key["key"]),
            "sdk.bare.login": partial(time_bare, client, sandbox, key["key"],
                                      command=["/bin/bash", "-l", "-c", "true"]),
            "sdk.e2b": start(*NODE, "e2b", E2B_API_URL=f"http://{EDGE}", E2B_API_KEY=key["key"],
                             E2B_SANDBOX_URL=f"http://{EDGE}", E2B_DOMAIN="croft.localhost:7443"),
        }
        for timer in list(timers.values()) * WARM_UP_ROUNDS:
            timer()
        client.settle()
        # Interleaved, so that other load on the machine affects all alike.
        for _ in figures.rounds(times=5, seconds=30):
            for name, timer in timers.items():
                figures.add(name, timer())
    figures.facts["sdk.e2b.beside.login"] = round(
        figures.median("sdk.e2b") / figures.median("sdk.bare.login"), 2)


def burst_of(client: Client, count: int) -> tuple[list[float], float]:
    """When each was done, and the most memory taken. Any failure fails the section."""
    before = least = host.mib_of("/proc/meminfo", "MemAvailable")
    with worker(client, *PYTHON, "burst", str(count), LABEL) as process:
        while process.poll() is None:
            host.require_free_memory()
            least = min(least, host.mib_of("/proc/meminfo", "MemAvailable"))
            time.sleep(0.2)
        assert process.stdout
        times = [float(line) for line in process.stdout]
    if len(times) != count:
        raise RuntimeError(f"only {len(times)} of {count} creates at once succeeded")
    say(f"  {count} at once took {max(times) / 1000:.1f} s and {before - least:.0f} MiB")
    return times, before - least


def measure_burst(client: Client, figures: Figures, many: int) -> None:
    with host.settings(MemoryOvercommit=100):
        client.settle()
        for count in max(many // 5, 1), many // 2, many:
            times, memory = burst_of(client, count)
            client.delete_all()
    figures.facts["sdk.burst.succeeded"] = f"{len(times)} of {many}"
    figures.add("sdk.burst.memory", memory)
    for value in times:
        figures.add("sdk.burst", value)
