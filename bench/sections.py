# SPDX-License-Identifier: LGPL-2.1-or-later
"""Croft's own figures, a section to a method."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import IO

from . import code, crowd, host, hosted, images, internet, plain, processor, sdk, start, volumes
from .client import LABEL, Client
from .figures import MIB, Figures, Flow, say
from .loads import CHANGE_MEMORY, IDLE_SECONDS, TRANSFER_BYTES, fill, use_memory

FEW = 5
GUESTS_PER_STEP = 5


@dataclass
class Counts:
    many: int = 50
    burst: int = 15
    forks: int = 16
    images: int = 20
    stopped: int = 2000
    written_mib: int = 2048
    volume_mib: int = 1024
    readers: int = 20
    used_mib: int = 600
    seconds_to_free: int = 60
    seconds_to_rest: int = 30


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

    def time_fork(self, key: str, parent: str, paused_key: str | None = None) -> None:
        self.client.settle()
        started = time.perf_counter()
        [child] = self.client.rest("POST", f"/sandboxes/{parent}/fork")["sandboxes"]
        replied = (time.perf_counter() - started) * 1000
        self.client.run(child["id"], "true")
        answered = (time.perf_counter() - started) * 1000
        self.figures.add(key, answered)
        if key == "fork.idle":
            guest = host.guest_processor_ms(host.qemu_pid(f"croft-{child['machine']}"))
            self.figures.add("fork.idle.reply", replied)
            self.figures.add("fork.idle.guest", guest)
            self.figures.add("fork.idle.host", answered - guest)
        if paused_key:
            self.figures.add(paused_key, child["pausedMs"])
        self.client.delete(child["id"])

    def time_forks(self, key: str, parent: str, paused_key: str | None = None) -> None:
        for _ in self.figures.rounds():
            self.time_fork(key, parent, paused_key)

    def stored_by_stop(self, sandbox: str) -> float:
        self.client.settle()
        before = host.stored_files()
        self.client.rest("POST", f"/sandboxes/{sandbox}/stop")
        return host.stored_since(before)

    def released(self) -> None:
        processor.measure(self.client, self.figures, "released.processor")

    def processor(self) -> None:
        processor.measure(self.client, self.figures, "processor")

    def start(self) -> None:
        start.measure(self.client, self.figures)

    def code(self) -> None:
        code.measure(self.client, self.figures)

    def volumes(self) -> None:
        volumes.measure(self.client, self.figures, self.counts.volume_mib, self.counts.readers)

    def baseline(self) -> None:
        with plain.booted(self.client, self.figures) as guest:
            plain.measure_guest(guest, self.figures)

    def network(self) -> None:
        with plain.booted(self.client, self.figures, with_nic=True) as guest:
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
        with client.without_pools():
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

    def written(self) -> None:
        client = self.client
        if "fork.paused" not in self.figures.samples:
            self.time_forks("fork.idle", client.create_and_run(), "fork.paused")
            client.delete_all()
        # Only a parent's first fork is sure to copy all that it wrote.
        for _ in self.figures.few_rounds():
            for key, rest in ("fork.written", 0), ("fork.rested", self.counts.seconds_to_rest):
                parent = client.create()
                client.run(parent, *fill("written", self.counts.written_mib))
                time.sleep(rest)
                self.time_fork(key, parent, f"{key}.paused")
                client.delete(parent)

    def memory(self) -> None:
        client, figures = self.client, self.figures
        sandbox, control = client.create(), client.create()
        for each in sandbox, control:
            client.run(each, *use_memory(0))
        client.settle()
        machine = client.machine(sandbox)
        before = host.machine_pss(machine)
        client.run(sandbox, *use_memory(self.counts.used_mib))
        figures.add("memory.peak", host.machine_pss(machine) - before)
        time.sleep(self.counts.seconds_to_free)
        figures.add("memory.kept", host.machine_pss(machine) - before)
        figures.add("memory.stored", self.stored_by_stop(sandbox) - self.stored_by_stop(control))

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
            figures.add("sleep.stored", host.stored_since(before))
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
        # The first use boots it, and starts a pool for it.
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

    def images(self) -> None:
        images.measure(self.client, self.figures, self.counts.images)

    def sdk(self) -> None:
        sdk.measure_commands(self.client, self.figures)

    def sdk_burst(self) -> None:
        sdk.measure_burst(self.client, self.figures, self.counts.many)

    def time_burst(self, count: int, make: Callable[[], str]) -> list[float]:
        """The milliseconds after which each of count creates was done."""
        def finished_after(_: int) -> float:
            make()
            return (time.perf_counter() - started) * 1000

        # Each burst goes to a service that has just started, with a pool of the usual size.
        host.restart_machined()
        self.client.settle()
        host.require_free_memory()
        self.figures.facts["burst.ready"] = sum(
            int(pool["ready"]) for pool in self.client.status()["pools"])
        with ThreadPoolExecutor(count) as threads:
            started = time.perf_counter()
            times = list(threads.map(finished_after, range(count)))
        self.client.delete_all()
        return times

    def burst(self) -> None:
        client, counts = self.client, self.counts
        with host.settings(MemoryOvercommit=100, OwnerRunning=counts.many + 1):
            for value in self.time_burst(counts.burst, client.create_and_run):
                self.figures.add("burst.rest", value)
            for value in self.time_burst(counts.burst, client.create_and_run_by_command):
                self.figures.add("burst.cli", value)
            for _ in self.figures.few_rounds():
                self.figures.add("burst.last",
                                 max(self.time_burst(counts.many, client.create_and_run)))
