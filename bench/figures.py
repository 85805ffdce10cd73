# SPDX-License-Identifier: LGPL-2.1-or-later
"""What is measured, and how samples are taken and summed up."""

import math
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

MIB = 1024 * 1024
# A measure stops taking samples after this long, once it has FEWEST_SAMPLES.
SECONDS_PER_MEASURE = 15
FEWEST_SAMPLES = 3
# TemplateSpace in the section "images": low, so that it is reached.
TEMPLATE_SPACE_MIB = 1024

# In the order of the report.
MEASURES = {
    "plain.boot": ("ms", "plain: cold boot until true"),
    "plain.R": ("ms", "plain: R, restore until true"),
    "plain.F": ("ms", "plain: F, save and restore until true"),
    "plain.F.changed": ("ms", "plain: F with 256 MiB changed"),
    "plain.saved": ("MiB", "plain: size of a save"),
    "plain.resume": ("ms", "plain: virDomainResume"),
    "plain.exec": ("ms", "plain: guest-exec of true"),
    "plain.out": ("MiB/s", "plain: raw channel, out of the guest"),
    "plain.in": ("MiB/s", "plain: raw channel, into the guest"),
    "plain.memory": ("MiB", "plain: PSS after a cold boot"),
    "plain.memory.changed": ("MiB", "plain: PSS with 256 MiB changed"),
    "plain.net.in": ("MiB/s", "plain: TCP through NAT, into the guest"),
    "plain.net.out": ("MiB/s", "plain: TCP through NAT, out of the guest"),
    "plain.hosted.requests": ("req/s", "plain: HAProxy to a lean server"),
    "plain.hosted.closing": ("req/s", "plain: HAProxy to http.server"),
    "plain.hosted.out": ("MiB/s", "plain: download through HAProxy"),
    "plain.hosted.in": ("MiB/s", "plain: upload through HAProxy"),
    "plain.start": ("ms", "plain: start, no CPU probe and no profile"),
    "plain.skopeo": ("ms", "plain: skopeo copy, on the host"),
    "plain.skopeo.guest": ("ms", "plain: skopeo copy, in a guest"),
    "released.processor": ("ms", "released: host's processor for a create"),
    "released.processor.guests": ("ms", "  and the guests' processors"),
    "create.warm": ("ms", "create until true, pool warm"),
    "create.warm.reply": ("ms", "  of which the create"),
    "create.empty": ("ms", "create until true, pool empty"),
    "create.cli": ("ms", "croft new and croft exec, pool warm"),
    "create.run": ("ms", "croft run, pool warm"),
    "create.cold": ("ms", "cold boot until true"),
    "processor": ("ms", "host's processor, create and refill"),
    "processor.guests": ("ms", "  and the guests' processors"),
    "start": ("ms", "a machine's start, under AppArmor"),
    "burst.rest": ("ms", "creates at once, each until true"),
    "burst.cli": ("ms", "the same with croft new and exec"),
    "burst.last": ("ms", "many creates at once, until the last"),
    "exec.rest": ("ms", "true over REST"),
    "exec.cli": ("ms", "true with croft exec"),
    "exec.output": ("MiB/s", "output of croft exec"),
    "file.out": ("MiB/s", "file download over REST"),
    "file.in": ("MiB/s", "file upload over REST"),
    "net.in": ("MiB/s", "TCP into a sandbox"),
    "net.out": ("MiB/s", "TCP out of a sandbox"),
    "hosted.requests": ("req/s", "hosted URL of a lean server"),
    "hosted.closing": ("req/s", "hosted URL of http.server"),
    "hosted.out": ("MiB/s", "download from a hosted URL"),
    "hosted.in": ("MiB/s", "upload to a hosted URL"),
    "few.create": ("ms", "create until true, with few up"),
    "few.exec": ("ms", "true, with few up"),
    "few.policy": ("ms", "change networks and egress, with few up"),
    "many.create": ("ms", "create until true, with many up"),
    "many.exec": ("ms", "true, with many up"),
    "many.policy": ("ms", "change networks and egress, with many up"),
    "many.memory": ("MiB", "PSS of each of many idle sandboxes"),
    **{f"crowd.{size}.{key}": ("ms", f"{title}, with {size} stopped")
       for size in ("few", "many")
       for key, title in (("create", "create"), ("page", "first page of 50"), ("last", "last page"),
                          ("label", "page by labels"), ("state", "page by state"))},
    "fork.idle": ("ms", "fork until the child answers, idle"),
    "fork.idle.reply": ("ms", "  of which the fork"),
    "fork.idle.guest": ("ms", "  of which the child's processor"),
    "fork.idle.host": ("ms", "  of which the host's share"),
    "fork.paused": ("ms", "  parent paused"),
    "fork.changed": ("ms", "fork with 256 MiB changed"),
    "fork.family": ("MiB", "PSS of all the forks of that one"),
    "fork.written": ("ms", "fork after writing to the disk"),
    "fork.written.paused": ("ms", "  parent paused"),
    "fork.rested": ("ms", "the same, once the guest has been idle"),
    "fork.rested.paused": ("ms", "  parent paused"),
    "memory.peak": ("MiB", "more PSS as a large process exits"),
    "memory.kept": ("MiB", "  and a minute later"),
    "memory.stored": ("MiB", "  more stored by a stop, then"),
    "sleep.resume": ("ms", "resume from suspended, over D-Bus"),
    "sleep.cycle": ("ms", "stop and resume until true"),
    "sleep.stored": ("MiB", "stored by a stop"),
    "snapshot.create": ("ms", "create from a snapshot until true"),
    "images.pull": ("ms", "pull and create until true"),
    "images.pull.stored": ("ms", "  of which the pull"),
    "images.pull.shared": ("ms", "pull of 1 MiB over a base that is here"),
    "images.create.base": ("ms", "create until true, from base"),
    "images.create": ("ms", "the same from the pulled image"),
    "images.one": ("MiB", "stored for one image"),
    "images.many": ("MiB", "stored for many of one base"),
    "images.template": ("MiB", "stored for the template of one"),
    "images.templates": ("MiB", "stored for the templates of all"),
    "images.build": ("ms", "build of five steps"),
    "images.rebuild": ("ms", "the same with the last one changed"),
    "images.rebuild.steps": ("steps", "  which ran"),
    "cluster.F": ("ms", "plain: F, beside the cluster"),
    "cluster.create.alone": ("ms", "create until true, on a host alone"),
    "cluster.create": ("ms", "the same in a cluster"),
    "cluster.exec.own": ("ms", "true through its own host"),
    "cluster.exec": ("ms", "true through another"),
    "cluster.move.first": ("ms", "first move to a host, until true"),
    "cluster.move": ("ms", "move until true"),
    **{f"hosts.{size}.{key}": (unit, f"{hosts}: {title}")
       for size, hosts in (("few", "few hosts"), ("unwatched", "many, unwatched"),
                           ("many", "many hosts"))
       for key, unit, title in (
           ("create", "ms", "create, pool warm"), ("refused", "ms", "create of a taken name"),
           ("name", "ms", "reserve a name"), ("slice", "ms", "take a slice"),
           ("burst", "req/s", "creates etcd admits"), ("etcd", "%", "etcd's processor"),
           ("croft", "%", "Croft's processor"))},
}


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass
class Figures:
    most_samples: int
    samples: dict[str, list[float]] = field(default_factory=dict)
    facts: dict[str, object] = field(default_factory=dict)

    def add(self, key: str, value: float) -> None:
        if key not in self.samples:
            say(f"  {MEASURES[key][1].strip()}")
        self.samples.setdefault(key, []).append(value)

    @contextmanager
    def timing(self, key: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.add(key, (time.perf_counter() - started) * 1000)

    def rounds(self, times: int = 1, seconds: int = SECONDS_PER_MEASURE) -> Iterator[int]:
        """Counts the samples of one measure; a quick one can take several times as many."""
        deadline = time.monotonic() + seconds
        for number in range(self.most_samples * times):
            if number >= FEWEST_SAMPLES and time.monotonic() > deadline:
                return
            yield number

    def few_rounds(self) -> range:
        """For a measure whose every sample is slow."""
        return range(min(self.most_samples, FEWEST_SAMPLES))

    def median(self, key: str) -> float:
        return statistics.median(self.samples[key])

    def percentile_95(self, key: str) -> float:
        """By nearest rank, so it is always a value that was seen."""
        values = sorted(self.samples[key])
        return values[math.ceil(len(values) * 0.95) - 1]


class Flow:
    """A transfer's rate between its first bytes and its last, which leaves out starting it."""

    def __init__(self) -> None:
        self.total = self.first = 0
        self.started = self.ended = 0.0

    def count(self, size: int) -> None:
        self.ended = time.perf_counter()
        if not self.total:
            self.first, self.started = size, self.ended
        self.total += size

    def rate(self, expected: int) -> float:
        if self.total != expected:
            raise RuntimeError(f"{self.total} bytes arrived, not {expected}")
        return (self.total - self.first) / MIB / (self.ended - self.started)
