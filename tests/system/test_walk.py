# SPDX-License-Identifier: LGPL-2.1-or-later
"""A seeded random walk: rounds of concurrent operations, often with a service killed among them.

Each write adds a line of its own to a guest's file. The model has, for each sandbox and snapshot,
the versions that its file may be in. After a round the host must show one of the outcomes that the
answers allow, and the model goes on from what it showed. CROFT_TEST_SEED gives another walk.
"""

import itertools
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

from harness import LIBVIRT_DAEMON, BusError, Sandbox, wait_for
from harness.leftovers import assert_nothing_is_left_over

SANDBOXES_MAX, SNAPSHOTS_MAX, STEPS_AT_ONCE = 4, 2, 3
KILL_CHANCE, KILL_DELAY_MAX_SECONDS = 0.5, 0.6
VICTIMS = ["croft-machined"] * 3 + ["croft-snapshotd", "croft-networkd", "croft-gatewayd",
                                    LIBVIRT_DAEMON]
REFUSALS = {"WrongState", "NotFound"}
CUT_OFF = {"Interrupted", "Unavailable", "NoReply"}
# The state in which each kind of step leaves its sandbox.
LEAVES = {"write": "running", "resume": "running", "rollback": "running", "reboot": "running",
          "suspend": "suspended", "stop": "stopped", "stop cold": "stopped"}
WITH_BOOTS = ["stop cold", "reboot", "fork disk"]


@dataclass(frozen=True)
class Version:
    """A file that has all of `certain`, and nothing but `possible`."""
    certain: frozenset = frozenset()
    possible: frozenset = frozenset()

    def plus(self, certain, possible):
        return Version(self.certain | certain, self.possible | possible)


@dataclass
class Thing:
    """A sandbox or a snapshot."""
    versions: list = field(default_factory=lambda: [Version()])
    states: set = field(default_factory=lambda: {"running"})
    exists_for_sure: bool = True
    seen: dict = field(default_factory=dict)


@dataclass
class Step:
    kind: str
    new: str  # a line, or a name for what it makes
    sandbox: str | None = None
    snapshot: str | None = None
    error: BusError | None = None

    @property
    def code(self):
        return self.error and self.error.name.rpartition(".")[2]


class Walk:
    def __init__(self, owner, journal, seed, with_boots):
        self.owner, self.journal = owner, journal
        self.dice = random.Random(seed)
        self.with_boots = with_boots
        self.names = (f"n{number}" for number in itertools.count())
        self.sandboxes, self.snapshots = {}, {}

    def handle(self, name):
        return Sandbox(self.owner, self.sandboxes[name].seen["id"])

    def choose_step(self):
        room = len(self.sandboxes) < SANDBOXES_MAX
        name = self.dice.choice([*self.sandboxes] or [None])
        snapshot = self.dice.choice([*self.snapshots] or [None])
        kinds = ["create"] * room
        if snapshot:
            kinds += ["forget"] + ["restore"] * room
        if name:
            seen = self.sandboxes[name].seen
            stopped = seen["state"] == "stopped"
            kinds += ["delete"] + ["fork"] * 2 * room + ["rollback"] * 2 * bool(snapshot)
            kinds += ["resume"] * 4 if stopped else ["write"] * 5 + ["stop"] * 2 + ["suspend"]
            if len(self.snapshots) < SNAPSHOTS_MAX and (seen["hasSavedMemory"] or not stopped):
                kinds.append("snapshot")
            if self.with_boots and not stopped and self.dice.random() < 0.2:
                kinds += WITH_BOOTS
        kind = self.dice.choice(kinds)
        return Step(kind, next(self.names),
                    None if kind in ("create", "restore", "forget") else name,
                    snapshot if kind in ("restore", "rollback", "forget") else None)

    def choose_steps(self):
        steps = [self.choose_step() for _ in range(STEPS_AT_ONCE)]
        # A command in a sandbox that is being suspended would rightly wait for the resume.
        suspended = {step.sandbox for step in steps if step.kind == "suspend"}
        return [step for step in steps if step.kind != "write" or step.sandbox not in suspended]

    def perform(self, step):
        sandbox = step.sandbox and self.handle(step.sandbox)
        try:
            match step.kind:
                case "create":
                    self.owner.new(step.new)
                case "restore":
                    self.owner.new(step.new, fromSnapshot=step.snapshot)
                case "forget":
                    self.owner.call("DeleteSnapshot", step.snapshot)
                case "write":
                    sandbox.sh(f"echo {step.new} >>lines")
                case "fork" | "fork disk":
                    sandbox.call("Fork", name=step.new, diskOnly=step.kind == "fork disk")
                case "snapshot":
                    sandbox.call("Snapshot", name=step.new, memory=True)
                case "rollback":
                    sandbox.call("Rollback", snapshot=step.snapshot)
                case "stop cold":
                    sandbox.call("Stop", cold=True)
                case _:
                    sandbox.call(step.kind.capitalize())
        except BusError as error:
            step.error = error

    def choose_victim(self):
        links = [f"croft-link@{thing.seen['machine']}" for thing in self.sandboxes.values()
                 if "machine" in thing.seen]
        return self.dice.choice(VICTIMS + links[:2]) + ".service"

    def take_round(self):
        steps = self.choose_steps()
        victim = self.choose_victim() if self.dice.random() < KILL_CHANCE else None
        delay = KILL_DELAY_MAX_SECONDS * self.dice.random() ** 2
        with ThreadPoolExecutor(STEPS_AT_ONCE) as threads:
            results = threads.map(self.perform, steps)
            if victim:
                time.sleep(delay)
                self.journal.kill(victim)
            list(results)
        print(*steps, f"killed {victim}", sep="\n", end="\n\n")

        for step in steps:
            contested = any(other is not step and (
                (step.sandbox and other.sandbox == step.sandbox)
                or (step.snapshot and other.snapshot == step.snapshot)) for other in steps)
            allowed = (REFUSALS | {"Interrupted"} if contested else set()) | (
                CUT_OFF if victim else set())
            assert step.error is None or step.code in allowed, step
        self.predict([step for step in steps if step.code not in REFUSALS])
        self.observe()

    def predict(self, steps):
        """The steps may have happened in any order, and those with an error or not at all."""
        made = {}
        for name, thing in self.sandboxes.items():
            own = [step for step in steps if step.sandbox == name]
            done = [step for step in own if step.error is None]
            tried = frozenset(step.new for step in own if step.kind == "write")
            written = frozenset(step.new for step in done if step.kind == "write")
            rolled_back = [version.plus(frozenset(), tried) for step in own
                           if step.kind == "rollback"
                           for version in self.snapshots[step.snapshot].versions]
            for step in own:
                made[step.new] = rolled_back + [version.plus(frozenset(), tried)
                                                for version in thing.versions]
            if any(step.kind == "rollback" for step in done):
                thing.versions = []
            thing.versions = rolled_back + [each.plus(written, tried) for each in thing.versions]
            if any(step.kind in LEAVES for step in done):
                thing.states = set()
            thing.states |= {LEAVES[step.kind] for step in own if step.kind in LEAVES}

        for step in steps:
            if step.kind == "restore":
                made[step.new] = self.snapshots[step.snapshot].versions
            if step.kind in ("create", "restore", "fork", "fork disk", "snapshot"):
                things = self.snapshots if step.kind == "snapshot" else self.sandboxes
                things[step.new] = Thing(made.get(step.new, [Version()]),
                                         exists_for_sure=step.error is None)
        for step in steps:
            things, name = ((self.snapshots, step.snapshot) if step.kind == "forget"
                            else (self.sandboxes, step.sandbox))
            if step.kind in ("delete", "forget") and name in things:
                things[name].exists_for_sure = False
                if step.error is None:
                    del things[name]

    def observe(self):
        wait_for(lambda: all(each["state"] not in ("starting", "stopping")
                             for each in self.owner.call("ListSandboxes")), "things to settle", 240)
        for things, method in ((self.sandboxes, "ListSandboxes"),
                               (self.snapshots, "ListSnapshots")):
            seen = {each["name"]: each for each in self.owner.call(method)}
            assert {name for name in things if things[name].exists_for_sure} <= seen.keys()
            assert seen.keys() <= things.keys()
            for name in things.keys() - seen.keys():
                del things[name]
            for name, thing in things.items():
                assert thing.seen.get("id") in (None, seen[name]["id"])
                thing.seen, thing.exists_for_sure = seen[name], True
        for name, thing in self.sandboxes.items():
            assert thing.seen["state"] in thing.states, (name, thing)
            thing.states = {thing.seen["state"]}
            # Reading would wake one that is suspended.
            if thing.seen["state"] != "suspended":
                self.check_disk(name, thing)

    def check_disk(self, name, thing):
        response = self.handle(name).rest("GET", "/files?path=lines")
        assert response.status in (200, 404), response.body
        lines = frozenset(response.body.decode().split() if response.status == 200 else [])
        fitting = [Version(lines, each.possible) for each in thing.versions
                   if each.certain <= lines <= each.possible]
        assert fitting, f"{name} has {sorted(lines)}, and may have {thing.versions}"
        thing.versions = list(set(fitting))


@pytest.mark.parametrize("rounds, with_boots", [
    (20, False), pytest.param(120, True, marks=[pytest.mark.slow, pytest.mark.timeout(3600)])])
def test_a_random_walk_agrees_with_the_model(alice, journal, rounds, with_boots):
    walk = Walk(alice, journal, os.environ.get("CROFT_TEST_SEED", "1"), with_boots)
    for _ in range(rounds):
        walk.take_round()
    for name, thing in walk.sandboxes.items():
        if thing.seen["state"] == "suspended" or thing.seen["hasSavedMemory"]:
            assert walk.handle(name).call("Resume")["memoryRestored"]
        walk.check_disk(name, thing)
    assert_nothing_is_left_over()
