# SPDX-License-Identifier: LGPL-2.1-or-later
"""The host's processor time for a create and its refill, without the guests' own processors.

Control groups count it, so programs that have ended are included. The kernel's threads are not.
"""

import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from . import host
from .client import Client
from .figures import Figures

CGROUPS = Path("/sys/fs/cgroup")
# Polling the pools is work for the host too.
POLL_SECONDS = 0.5
SWEEP_SECONDS = 2.5
SECONDS = 45
LEAST_LISTED_MS = 0.5


def group_ms(group: Path) -> float:
    return int((group / "cpu.stat").read_text().split()[1]) / 1000


def name_of(group: Path) -> str:
    name = group.stem.removeprefix("system-").replace(r"\x2d", "-")
    return "libvirt" if name in ("libvirtd", "virtqemud") else name


@dataclass
class Reading:
    """Milliseconds so far: by service, and by process id for QEMU."""

    services: dict[str, float]
    qemus: dict[int, float]
    guests: dict[int, float]

    @classmethod
    def take(cls) -> "Reading":
        system = CGROUPS / "system.slice"
        services: dict[str, float] = defaultdict(float)
        for group in (*system.glob("*.service"), *system.glob("*.slice")):
            services[name_of(group)] += group_ms(group)
        services["other"] = group_ms(system) - sum(services.values())
        services["systemd"] = group_ms(CGROUPS / "init.scope")
        # A QEMU begins in libvirt's group and then moves, so it is taken out of their sum.
        services["libvirt"] += group_ms(CGROUPS / "machine.slice")
        pids = host.qemu_pids()
        return cls(services, {pid: host.process_ms(pid) for pid in pids},
                   {pid: host.guest_processor_ms(pid) for pid in pids})


def spent_between(before: Reading, after: Reading) -> tuple[dict[str, float], float]:
    """The host's milliseconds by service, and the guests'."""
    if not before.qemus.keys() <= after.qemus.keys():
        raise RuntimeError("a QEMU ended during a sample, and its guest's time is lost")
    qemus = sum(after.qemus.values()) - sum(before.qemus.values())
    guests = sum(after.guests.values()) - sum(before.guests.values())
    spent = {name: value - before.services[name] for name, value in after.services.items()}
    spent["libvirt"] -= qemus
    spent["qemu"] = qemus - guests
    return spent, guests


def await_deleted(client: Client) -> None:
    """A deleted sandbox's machine and files go after the reply, which is no part of a create."""
    pooled = sum(int(pool["ready"] + pool["blank"]) for pool in client.status()["pools"])
    host.wait_for(lambda: len(list((host.STATE / "machines").iterdir())) <= pooled,
                  "the last machine to go", POLL_SECONDS)
    time.sleep(SWEEP_SECONDS)


def measure(client: Client, figures: Figures, key: str) -> None:
    samples = []
    # A service that has just started has no pool that shrinks. The first create fills caches.
    host.restart_machined()
    client.settle()
    client.delete(client.create_and_run())
    for _ in figures.rounds(seconds=SECONDS):
        client.settle()
        await_deleted(client)
        before = Reading.take()
        sandbox = client.create_and_run()
        client.settle(pause=POLL_SECONDS)
        time.sleep(POLL_SECONDS)
        spent, guests = spent_between(before, Reading.take())
        client.delete(sandbox)
        figures.add(key, sum(spent.values()))
        figures.add(f"{key}.guests", guests)
        samples.append(spent)

    means = {name: sum(spent.get(name, 0) for spent in samples) / len(samples)
             for name in samples[-1]}
    figures.facts[f"{key}.byService"] = {
        name: round(mean, 1) for name, mean in sorted(means.items(), key=lambda item: -item[1])
        if mean >= LEAST_LISTED_MS}
