# SPDX-License-Identifier: LGPL-2.1-or-later
"""A seeded walk: rounds of concurrent steps through any host, most with a fault among them.

walk_model.py judges the answers, what the hosts' records show meanwhile, and the cluster once it
is whole again. No host is forgotten, so no sandbox may ever run twice. CROFT_TEST_SEED gives
another walk, and CROFT_TEST_ROUNDS another length.
"""

import contextlib
import copy
import http.client
import itertools
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from walk_model import Model, Record, Step, Violation, require

from harness import LIBVIRT_DAEMON, host, wait_for

pytestmark = pytest.mark.slow

# Few names and a low limit, so that the hosts compete for both.
NAMES, LIMIT, STEPS_AT_ONCE = "abcdef", 4, 4
FAULTS = ["none"] * 4 + ["kill"] * 8 + ["cut"] * 3 + ["split", "delay", "delay", "power"]
VICTIMS = ["croft-machined"] * 4 + ["croft-clusterd"] * 3 + ["croft-etcd"] * 2 + [
    "croft-snapshotd", "croft-networkd", "croft-gatewayd", LIBVIRT_DAEMON]
FAULT_AFTER_SECONDS_MAX, BRIEF_FAULT_SECONDS_MAX, DELAY_MS_MAX = 1, 3, 150
# Even while a fault lasts.
ANSWER_SECONDS = 120
SETTLE_SECONDS, SWEEP_PAUSE_SECONDS = 90, 0.3
DISK, MEMORY = "lines", "/dev/shm/lines"
# A fault may make a service warn, but not crash or fail an assertion.
WARNINGS = r"^<4> croft-\w+\.service: (?!.*(\*\*|[Aa]ssertion|code=|Failed with result))"


def read_records(node):
    rows = host.query("SELECT s.id, s.name, machine FROM sandboxes s JOIN owners o "
                      "ON o.id = owner WHERE o.name = 'bob'", on=node)

    def lives(machine):
        with contextlib.suppress(OSError, ValueError):
            pid = int(node.path(f"/run/libvirt/qemu/croft-{machine}.pid").read_text())
            return machine.encode() in node.path(f"/proc/{pid}/cmdline").read_bytes()

    return [Record(node.name, sandbox, name, machine if machine and lives(machine) else None)
            for sandbox, name, machine in rows]


class Walk:
    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.dice = random.Random(seed)
        self.model = Model((node.name for node in cluster), LIMIT)
        self.lines = (f"w{number}" for number in itertools.count())
        self.successes = Counter()

    def any_node(self):
        return self.dice.choice(self.cluster.nodes)

    def choose_step(self):
        known = sorted(self.model.sandboxes.items(), key=lambda pair: pair[1].name)
        via, name = self.any_node().name, self.dice.choice(NAMES)
        if not known or self.dice.random() < 0.2:
            return Step("create", via, word=name,
                        host=self.dice.choice([None, self.any_node().name]))
        sandbox, expected = self.dice.choice(known)
        kinds = ["resume"] * 4 if expected.states == {"stopped"} else (
            ["write"] * 5 + ["fork"] * 2 + ["stop"])
        kind = self.dice.choice(kinds + ["move"] * 4 + ["delete"] * (len(known) - 1))
        target = self.dice.choice(sorted(self.model.hosts - expected.hosts))
        return Step(kind, via, sandbox, {"write": next(self.lines), "fork": name}.get(kind),
                    target if kind == "move" else None)

    def perform(self, step):
        path, body = f"/sandboxes/{step.sandbox}", {"host": step.host} if step.host else {}
        write = f"echo {step.word} | tee -a {MEMORY} >>{DISK} && sync"
        request = {
            "create": ("POST", "/sandboxes", {"name": step.word, **body}),
            "write": ("POST", f"{path}/exec", {"command": ["sh", "-c", write]}),
            "fork": ("POST", f"{path}/fork", {"name": step.word}),
            "delete": ("DELETE", path),
        }.get(step.kind, ("POST", f"{path}/{step.kind}", body))
        try:
            response = self.cluster[step.via].bob.rest(*request, timeout=ANSWER_SECONDS)
            step.answer = response.json if response.body else {}
        except TimeoutError:
            step.answer = {"code": "hung", "message": f"for {ANSWER_SECONDS} s"}
        except (OSError, http.client.HTTPException) as error:
            step.answer = {"code": "no_answer", "message": repr(error)}
        if step.answer.get("exitCode", 0) != 0:
            step.answer = {"code": "interrupted", "message": str(step.answer)}
        step.answer = step.answer.get("sandboxes", [step.answer])[0]
        step.code = step.answer.get("code")
        return step

    def choose_fault(self):
        """Its kind, and the call that causes it."""
        kind, (node, other) = self.dice.choice(FAULTS), self.dice.sample(self.cluster.nodes, 2)
        return kind, {
            "none": (time.sleep, 0),
            "kill": (type(node).kill, node, self.dice.choice(VICTIMS) + ".service"),
            "cut": (self.cluster.cut, node),
            "split": (self.cluster.cut, node, other),
            "delay": (self.cluster.delay, node, self.dice.randint(1, DELAY_MS_MAX)),
            "power": (type(node).cut_power, node),
        }[kind]

    def sweep(self):
        records = set()
        for node in self.cluster:
            # It may be losing power.
            with contextlib.suppress(ConnectionError, AssertionError):
                records.update(read_records(node))
        return records

    def watch(self, is_over):
        """What two sweeps both saw was so at the instant between them."""
        before = self.sweep()
        while not is_over.wait(SWEEP_PAUSE_SECONDS):
            after = self.sweep()
            self.model.check_instant(before & after)
            before = after

    def take_round(self, number):
        steps = [self.choose_step() for _ in range(STEPS_AT_ONCE)]
        fault, (cause, *arguments) = self.choose_fault()
        # Below zero, the fault comes first.
        after = FAULT_AFTER_SECONDS_MAX * (self.dice.random() ** 2 - 0.05)
        lasts = self.dice.choice([None, self.dice.uniform(0, BRIEF_FAULT_SECONDS_MAX)])
        print(f"\nround {number}: {fault}", *arguments, f"after {after:.2f} s, for",
              f"{lasts:.2f} s" if lasts else "the round", time.strftime("(%T)"), flush=True)
        is_over = threading.Event()
        with ThreadPoolExecutor(STEPS_AT_ONCE + 1) as threads:
            watching = threads.submit(self.watch, is_over)
            try:
                if after < 0:
                    cause(*arguments)
                results = threads.map(self.perform, steps)
                if after >= 0:
                    time.sleep(after)
                    cause(*arguments)
                if lasts:
                    time.sleep(lasts)
                    self.cluster.restore()
                print(*results, sep="\n", flush=True)
                self.cluster.restore()
                self.model.check_answers(steps, fault != "none")
                self.model.apply(steps, arguments[0].name if fault == "power" else None)
                self.observe()
            finally:
                is_over.set()
            watching.result()
        self.successes.update(step.kind for step in steps if step.code is None)

    def list_through(self, node):
        response = node.bob.rest("GET", "/sandboxes")
        require(response.status == 200, "a host gives no list", node, response.body)
        return {each["id"]: each for each in response.json["sandboxes"]}

    def check_at_rest(self):
        records = [record for found in self.cluster.each(read_records) for record in found]
        lists = {node.name: self.list_through(node) for node in self.cluster}
        self.model.check_lists(records, lists)
        for record in records:
            via = self.any_node_for(record)
            found = via.bob.rest("GET", f"/sandboxes/{record.name}")
            require(found.json.get("id") == record.id, "a name does not lead to its sandbox",
                    record, via, found.body)
            self.model.check_lines(record.id, self.read_lines(via, record, DISK),
                                   self.read_lines(via, record, MEMORY) if record.machine else None)

    def any_node_for(self, record):
        """Not by the dice, which would then depend on how often this is called."""
        return self.cluster.nodes[int(record.id, 16) % len(self.cluster)]

    def read_lines(self, via, record, path):
        response = via.bob.rest("GET", f"/sandboxes/{record.id}/files?path={path}")
        require(response.status in (200, 404), "a file cannot be read", record, response.body)
        return response.body.decode().split() if response.status == 200 else []

    def observe(self, seconds=SETTLE_SECONDS):
        """What was cut short is finished or undone behind the answers, so this waits for that."""
        self.cluster.wait_until_whole()
        deadline = time.monotonic() + seconds
        while True:
            # A look that came too early must teach the model nothing.
            model = copy.deepcopy(self.model)
            try:
                return self.check_at_rest()
            except Violation:
                self.model = model
                if time.monotonic() > deadline:
                    raise
            time.sleep(SWEEP_PAUSE_SECONDS)

    def insist(self, step):
        """Repeats a step that a name or a slice on its way back may refuse."""
        try:
            wait_for(lambda: self.perform(step).code is None, step.kind, SETTLE_SECONDS)
        except AssertionError:
            raise Violation(f"a whole cluster refuses a step: {step}") from None
        self.model.apply([step])
        return step

    def finish(self):
        """Every saved memory is whole, and no name, slice or file was left behind."""
        for sandbox, expected in sorted(self.model.sandboxes.items(),
                                        key=lambda pair: pair[1].states == {"stopped"}):
            if expected.states == {"stopped"}:
                self.insist(Step("resume", "node1", sandbox))
                self.observe()
            self.insist(Step("delete", "node1", sandbox))
        for name, node in zip(NAMES, itertools.cycle(self.cluster)):
            if len(self.model.sandboxes) == LIMIT:
                self.insist(Step("delete", "node1", min(self.model.sandboxes)))
            self.insist(Step("create", node.name, word=name, host="node1"))
        self.observe()
        for sandbox in list(self.model.sandboxes):
            self.insist(Step("delete", "node1", sandbox))
        self.cluster.each(lambda node: node.run(
            "python3", "-Bc", "from harness import leftovers as each; "
            "each.assert_nothing_is_left_over()", cwd="/opt/croft/tests/system"))


@pytest.fixture
def walk(cluster, node1):
    seed = os.environ.get("CROFT_TEST_SEED", "1")
    print(f"CROFT_TEST_SEED={seed}, with {len(cluster)} hosts")
    node1.root.croftctl("owner", "quota", "bob", "--running", LIMIT)
    yield Walk(cluster, seed)
    cluster.restore()
    cluster.wait_until_whole()
    node1.root.croftctl("owner", "quota", "bob", "--running", "default")


@pytest.mark.timeout(3600)
def test_a_random_walk_agrees_with_the_model(cluster, walk):
    cluster.expect(WARNINGS)
    for number in range(int(os.environ.get("CROFT_TEST_ROUNDS", 60))):
        walk.take_round(number)
    walk.finish()
    print(walk.successes)
    assert walk.successes.keys() >= {"create", "write", "fork", "move", "delete"}


def test_the_walk_notices_harm_done_behind_its_back(walk, node1, node2):
    """test_walk_model.py has every rule. This shows that the walk sees what they judge."""
    def assert_noticed(rule):
        with pytest.raises(Violation, match=rule):
            walk.observe(seconds=0)

    made = walk.insist(Step("create", "node1", word="a", host="node2")).answer["id"]
    line = walk.insist(Step("write", "node1", made, "w")).word
    sandbox = node2.bob.sandbox(made)
    walk.observe()
    for where, path in ("disk", DISK), ("memory", MEMORY):
        sandbox.sh(f"rm {path}")
        assert_noticed(f"a write to {where} is lost")
        sandbox.sh(f"echo {line} >{path}")

    walk.insist(Step("create", "node1", word="b", host="node1"))
    walk.model.limit = 1
    assert_noticed("the quota is passed")
    walk.model.limit = LIMIT
    sandbox.delete()
    assert_noticed("a sandbox is lost")
