# SPDX-License-Identifier: LGPL-2.1-or-later
"""The section "cluster": three joined hosts, beside one that is alone, and among simulated ones.

It runs outside the hosts, with the system tests' harness. bench/run makes and removes them.
"""

import json
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import host as harness_host
from harness.cluster import Cluster
from harness.node import Node

from . import host, report
from .arguments import parse_arguments
from .figures import Figures, say

OWNER = "alice"
FEW, MANY, QUICK = (3, 100), (200, 100_000), (12, 1000)
LIMIT = 1_000_000
SETTLE_SECONDS, LOAD_SECONDS = 0.4, 10
SIMULATOR = "/run/simulate-hosts"
SERVICES = {"etcd": ["croft-etcd"], "croft": ["croft-machined", "croft-clusterd"]}


def create(node: Any, **fields: object) -> Any:
    return node.alice.rest("POST", "/sandboxes", fields, expect=201).json


def run_true(node: Any, sandbox: Any) -> None:
    result = node.alice.rest("POST", f"/sandboxes/{sandbox['id']}/exec", {"command": ["true"]},
                             expect=200).json
    if result["exitCode"] != 0:
        raise RuntimeError(f"true failed: {result}")


def delete(node: Any, sandbox: Any) -> None:
    node.alice.rest("DELETE", f"/sandboxes/{sandbox['id']}", expect=200)


def settle(*nodes: Any) -> None:
    """Waits until the pools are full, so that refilling them is no part of the next sample."""
    def is_full(pool: Any) -> bool:
        return bool(pool["ready"] >= pool["target"] and pool["blank"] >= min(pool["target"], 1))

    time.sleep(SETTLE_SECONDS)
    for node in nodes:
        host.wait_for(lambda: all(map(is_full, harness_host.status(node)["pools"])),
                      "the pools to fill")


def measure_creates(figures: Figures, member: Any, alone: Any) -> None:
    for _ in figures.rounds(seconds=60):
        for key, node in ("cluster.create.alone", alone), ("cluster.create", member):
            settle(member, alone)
            with figures.timing(key):
                sandbox = create(node)
                run_true(node, sandbox)
            delete(node, sandbox)


def measure_commands(figures: Figures, home: Any, other: Any) -> None:
    sandbox = create(home, host=home.name)
    run_true(other, sandbox)
    settle(home)
    for _ in figures.rounds(times=5):
        for key, node in ("cluster.exec.own", home), ("cluster.exec", other):
            with figures.timing(key):
                run_true(node, sandbox)
    delete(home, sandbox)


def measure_baseline(figures: Figures, alone: Any) -> None:
    alone.run("python3", "-B", "-m", "bench", "baseline", "--samples", figures.most_samples,
              "--json", "/run/bench.json", cwd="/opt/croft", timeout=600)
    baseline = json.loads(alone.path("/run/bench.json").read_text())
    figures.facts = baseline["facts"]
    for sample in baseline["measures"]["plain.F"]["samples"]:
        figures.add("cluster.F", sample)


def measure_moves(figures: Figures, source: Any, target: Any) -> None:
    """Each is a new sandbox's first move. One that is not measured takes the template there."""
    def move(key: str) -> None:
        sandbox = create(source, host=source.name)
        run_true(source, sandbox)
        settle(source, target)
        with figures.timing(key):
            moved = source.alice.rest("POST", f"/sandboxes/{sandbox['id']}/move",
                                      {"host": target.name}, expect=200).json
            run_true(target, sandbox)
        if (moved["host"], moved["memoryRestored"]) != (target.name, True):
            raise RuntimeError(f"it did not move with its memory: {moved}")
        delete(target, sandbox)

    move("cluster.move.first")
    for _ in figures.rounds(seconds=60):
        move("cluster.move")


@contextmanager
def simulated(cluster: Any, node: Any, size: tuple[int, int]) -> Iterator[Callable[[str], float]]:
    """Gives a function that takes the commands of simulate-hosts.c."""
    def ask(command: str) -> float:
        print(command, file=process.stdin, flush=True)
        if not (answer := process.stdout.readline()):
            raise RuntimeError(f"the simulated hosts failed at {command}")
        return float(answer)

    # At the bridge's address, a call to one of them is refused at once.
    with node.root.popen(SIMULATOR, size[0] - len(cluster), size[1], OWNER, LIMIT, cluster.address,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        ask("fill")
        yield ask


def measure_admission(figures: Figures, size: str, cluster: Any,
                      ask: Callable[[str], float]) -> None:
    node = cluster["node1"]
    for _ in figures.rounds(seconds=30):
        settle(*cluster)
        with figures.timing(f"hosts.{size}.create"):
            sandbox = create(node)
        delete(node, sandbox)
    holder = create(node, name="taken")
    settle(*cluster)
    for _ in figures.rounds(times=5):
        with figures.timing(f"hosts.{size}.refused"):
            node.alice.rest("POST", "/sandboxes", {"name": "taken"}, expect=409)
        for command in "name", "slice":
            figures.add(f"hosts.{size}.{command}", ask(command))
    delete(node, holder)


def processor_ms(cluster: Any, units: list[str]) -> float:
    return sum(int(field) * 1000 / os.sysconf("SC_CLK_TCK") for node in cluster for unit in units
               for field in node.path(f"/proc/{harness_host.main_pid(unit, node)}/stat")
               .read_text().rpartition(")")[2].split()[11:13])


def measure_load(figures: Figures, size: str, cluster: Any) -> None:
    """Of all three hosts together, while nobody calls them."""
    settle(*cluster)
    before = {name: processor_ms(cluster, units) for name, units in SERVICES.items()}
    time.sleep(LOAD_SECONDS)
    for name, units in SERVICES.items():
        figures.add(f"hosts.{size}.{name}",
                    (processor_ms(cluster, units) - before[name]) / LOAD_SECONDS / 10)


def measure_scale(figures: Figures, cluster: Any, many: tuple[int, int]) -> None:
    node = cluster["node1"]
    node.write(SIMULATOR, Path(os.environ["CROFT_BUILD"], "bench/simulate-hosts").read_bytes())
    node.run("chmod", "+x", SIMULATOR)
    node.root.croftctl("owner", "quota", OWNER, "--running", LIMIT)
    with simulated(cluster, node, FEW) as ask:
        measure_load(figures, "few", cluster)
        measure_admission(figures, "few", cluster, ask)
    say(f"  adding {many[0]} hosts and {many[1]} sandboxes")
    with simulated(cluster, node, many) as ask:
        if (up := len(cluster.hosts_up(node))) != many[0]:
            raise RuntimeError(f"{node} sees {up} hosts")
        for size in "unwatched", "many":
            if size == "many":
                ask("watch")
            measure_load(figures, size, cluster)
            measure_admission(figures, size, cluster, ask)
            figures.add(f"hosts.{size}.burst", ask("burst"))


def main() -> int:
    arguments = parse_arguments()
    figures, failures = Figures(arguments.samples), {}
    cluster, alone = Cluster(), Node(os.environ["CROFT_CLUSTER"] + "-alone", 1)
    node1, node2, _ = cluster
    say("cluster:")
    try:
        measure_creates(figures, node1, alone)
        measure_commands(figures, node1, node2)
        measure_baseline(figures, alone)
        measure_moves(figures, node1, node2)
        measure_scale(figures, cluster, QUICK if arguments.quick else MANY)
    except Exception as error:
        traceback.print_exc()
        failures["cluster"] = str(error)
    return report.publish(figures, failures, arguments.json)


if __name__ == "__main__":
    sys.exit(main())
