# SPDX-License-Identifier: LGPL-2.1-or-later
"""Croft's own figures, a section to a method."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import IO

from . import crowd, host, hosted, internet, plain, sdk
from .client import LABEL, Client
from .figures import MIB, Figures, Flow, say
from .loads import CHANGE_MEMORY, IDLE_SECONDS, TRANSFER_BYTES, fill

FEW = 5
GUESTS_PER_STEP = 5
# The burst is last, because the pool grows to meet it.
NAMES = ("baseline", "create", "commands", "network", "hosted", "fork", "sleep", "snapshot",
         "scale", "crowd", "sdk", "burst", "sdk_burst")


@dataclass
class Counts:
    many: int = 50
    burst: int = 15
    forks: int = 16
    stopped: int = 2000
    written_mib: int = 2048


def rate_of(source: IO[bytes]) -> float:
    flow = Flow()
    while chunk := source.read(MIB // 4):
        flow.count(len(chunk))
    return flow.rate(TRANSFER_BYTES)


@dataclass
class Sections:
    client: Client
    figures: Figures
    counts: Counts

    def time_making(self, key: str, make: Callable[[], str]) -> None:
        for _ in self.figures.rounds():
            self.client.settle()
            with self.figures.timing(key):
                sandbox = make()
            self.client.delete(sandbox)

    def time_true(self, key: str, sandbox: str) -> None:
        self.client.settle()
        for _ in self.figures.rounds(times=5):
            with self.figures.timing(key):
                self.client.run(sandbox, "true")

    def time_policy(self, key: str, sandbox: str) -> None:
        for number in self.figures.rounds(times=5):
            with self.figures.timing(key):
                self.client.rest("PUT", f"/sandboxes/{sandbox}/networks", networks=[f"n{number}"])
                self.client.rest("PUT", f"/sandboxes/{sandbox}/egress",
                                 egress="open" if number % 2 else ["a.test", "203.0.113.0/24"])

    def time_forks(self, key: str, parent: str, paused_key: str | None = None) -> None:
        def fork() -> str:
            started = time.perf_counter()
            [child] = self.client.rest("POST", f"/sandboxes/{parent}/fork")["sandboxes"]
            if key == "fork.idle":
                self.figures.add("fork.idle.reply", (time.perf_counter() - started) * 1000)
            self.client.run(child["id"], "true")
            if paused_key:
                self.figures.add(paused_key, child["pausedMs"])
            return str(child["id"])
        self.time_making(key, fork)

    def baseline(self) -> None:
        with plain.booted(self.client, self.figures) as guest:
            plain.measure_guest(guest, self.figures)

    def network(self) -> None:
        with plain.booted(self.client, self.figures, with_card=True) as guest:
            sandbox = self.client.create_and_run()
            self.client.settle()
            internet.measure(self.figures, {"plain.net": partial(guest.run, pause=0.5),
                                            "net": partial(self.client.run, sandbox)})

    def hosted(self) -> None:
        hosted.measure(self.client, self.figures)

    def create(self) -> None:
        client, figures = self.client, self.figures

        def create_in_two_parts() -> str:
            with figures.timing("create.warm.reply"):
                sandbox = client.create()
            client.run(sandbox, "true")
            return sandbox

        self.time_making("create.warm", create_in_two_parts)
        self.time_making("create.cli", client.create_and_run_by_command)
        for _ in figures.rounds():
            client.settle()
            with figures.timing("create.run"):
                client.croft("run", "--", "true")
        with host.settings(PoolMax=0):
            host.wait_for(lambda: not any(pool["ready"] or pool["blank"]
                                          for pool in client.status()["pools"]), "an empty pool")
            self.time_making("create.empty", client.create_and_run)

        sandbox = client.create()
        client.rest("POST", f"/sandboxes/{sandbox}/stop", cold=True)
        client.settle()
        with figures.timing("create.cold"):
            client.rest("POST", f"/sandboxes/{sandbox}/resume")
            client.run(sandbox, "true")

    def commands(self) -> None:
        client, figures = self.client, self.figures
        sandbox = client.create_and_run()
        self.time_true("exec.rest", sandbox)
        for _ in figures.rounds(times=5):
            with figures.timing("exec.cli"):
                client.croft("exec", sandbox, "--", "true")
        for _ in figures.rounds():
            with client.command("exec", sandbox, "--", "dd", "if=/dev/zero", "bs=1M", "status=none",
                                f"count={TRANSFER_BYTES // MIB}") as output:
                figures.add("exec.output", rate_of(output))

        path, data = f"/sandboxes/{sandbox}/files?path=copied", os.urandom(TRANSFER_BYTES)
        for _ in figures.rounds():
            started = time.perf_counter()
            client.open("PUT", path, data, "application/octet-stream").close()
            figures.add("file.in", TRANSFER_BYTES / MIB / (time.perf_counter() - started))
            with client.open("GET", path) as response:
                figures.add("file.out", rate_of(response))

    def fork(self) -> None:
        client = self.client
        parent = client.create_and_run()
        self.time_forks("fork.idle", parent, "fork.paused")
        client.run(parent, *CHANGE_MEMORY)
        self.time_forks("fork.changed", parent)

        host.require_free_memory()
        reply = client.rest("POST", f"/sandboxes/{parent}/fork", count=self.counts.forks)
        children = [child["id"] for child in reply["sandboxes"]]
        for child in children:
            client.run(child, "true")
        time.sleep(IDLE_SECONDS)
        self.figures.add("fork.family",
                         sum(host.machine_pss(client.machine(child)) for child in children))
        client.delete_all()

        parent = client.create()
        client.run(parent, *fill("written", self.counts.written_mib))
        self.time_forks("fork.written", parent, "fork.written.paused")

    def sleep(self) -> None:
        client, figures = self.client, self.figures
        sandbox = client.create_and_run()
        client.settle()
        for _ in figures.rounds(times=5):
            client.call(sandbox, "Suspend")
            with figures.timing("sleep.resume"):
                client.call(sandbox, "Resume")

        for _ in figures.rounds():
            client.settle()
            before = host.stored_files()
            started = time.perf_counter()
            client.rest("POST", f"/sandboxes/{sandbox}/stop")
            stopping = time.perf_counter() - started
            figures.add("sleep.stored", sum(size for file, size in host.stored_files().items()
                                            if file not in before))
            started = time.perf_counter()
            reply = client.rest("POST", f"/sandboxes/{sandbox}/resume")
            client.run(sandbox, "true")
            figures.add("sleep.cycle", (stopping + time.perf_counter() - started) * 1000)
            if not reply["memoryRestored"]:
                raise RuntimeError(f"the memory was not restored: {reply['resumeReason']}")

    def snapshot(self) -> None:
        client = self.client
        source = client.create_and_run()
        client.rest("POST", f"/sandboxes/{source}/snapshots", name=LABEL, labels={LABEL: "1"})
        client.delete(source)
        # The first use boots it, and puts it in demand.
        client.delete(client.create_and_run(fromSnapshot=LABEL))
        self.time_making("snapshot.create", lambda: client.create_and_run(fromSnapshot=LABEL))

    def scale(self) -> None:
        client = self.client
        sandboxes: list[str] = []
        with host.settings(MemoryOvercommit=100, OwnerRunning=self.counts.many + 1):
            for name, count in (("few", min(FEW, self.counts.many)), ("many", self.counts.many)):
                while len(sandboxes) < count:
                    host.require_free_memory()
                    for _ in range(min(GUESTS_PER_STEP, count - len(sandboxes))):
                        # One at a time from a full pool, so that it stays the size that it was.
                        client.settle()
                        sandboxes.append(client.create_and_run())
                    say(f"  {len(sandboxes)} sandboxes are up")
                if name == "many":
                    time.sleep(IDLE_SECONDS)
                    for sandbox in sandboxes:
                        self.figures.add("many.memory", host.machine_pss(client.machine(sandbox)))
                self.time_making(f"{name}.create", client.create_and_run)
                self.time_true(f"{name}.exec", sandboxes[-1])
                self.time_policy(f"{name}.policy", sandboxes[-1])
            client.delete_all()

    def crowd(self) -> None:
        crowd.measure(self.client, self.figures, self.counts.stopped)

    def sdk(self) -> None:
        sdk.measure_commands(self.client, self.figures)

    def sdk_burst(self) -> None:
        sdk.measure_burst(self.client, self.figures, self.counts.many)

    def time_burst(self, key: str, make: Callable[[], str]) -> None:
        def finished_after(_: int) -> float:
            make()
            return (time.perf_counter() - started) * 1000

        # Each burst meets a service that has just started, with a pool of the usual size.
        with host.settings(MemoryOvercommit=100):
            self.client.settle()
            host.require_free_memory()
            self.figures.facts[f"{key}.ready"] = sum(
                int(pool["ready"]) for pool in self.client.status()["pools"])
            with ThreadPoolExecutor(self.counts.burst) as threads:
                started = time.perf_counter()
                for value in threads.map(finished_after, range(self.counts.burst)):
                    self.figures.add(key, value)
            self.client.delete_all()

    def burst(self) -> None:
        self.time_burst("burst.rest", self.client.create_and_run)
        self.time_burst("burst.cli", self.client.create_and_run_by_command)
