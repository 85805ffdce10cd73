# SPDX-License-Identifier: LGPL-2.1-or-later
"""What a cluster may look like after the answers that it gave. It does no input or output.

Each write adds a line of its own to a file on the guest's disk, and to one in its memory. A step
that failed, other than by a refusal, may take effect at any later time, or never.
"""

from collections import Counter
from dataclasses import dataclass, field

REFUSALS = {"name_taken", "limit_reached", "wrong_state", "not_found"}
CUT_OFF = {"interrupted", "unavailable", "no_answer"}
MAKES = ("create", "fork")
LEAVES = {"stop": "stopped", "resume": "running"}


class Violation(AssertionError):
    pass


def require(condition, rule, *details):
    if not condition:
        raise Violation(f"{rule}: " + ", ".join(map(str, details)))


@dataclass
class Step:
    kind: str
    via: str
    sandbox: str | None = None  # an id
    word: str | None = None  # the line of a write, or the name of what it makes
    host: str | None = None
    code: str | None = None  # of its error
    answer: dict = field(default_factory=dict, repr=False)

    def __str__(self):
        words = [self.kind, self.sandbox, self.word, self.host and f"to {self.host}"]
        outcome = self.answer["message"] if self.code else self.answer.get("host", "")
        return f"{' '.join(filter(None, words))} via {self.via}: {self.code or 'ok'} {outcome}"


@dataclass(frozen=True)
class Record:
    """A sandbox, as a host's own records have it."""
    host: str
    id: str
    name: str
    machine: str | None = None  # only while its QEMU lives


@dataclass
class Expected:
    name: str
    hosts: set
    on_disk: set = field(default_factory=set)
    in_memory: set = field(default_factory=set)
    tried: set = field(default_factory=set)
    states: set = field(default_factory=lambda: {"running"})
    may_be_gone: bool = False
    # From steps whose outcome is unknown.
    late_hosts: set = field(default_factory=set)
    late_states: set = field(default_factory=set)


class Model:
    def __init__(self, hosts, limit):
        self.hosts, self.limit = set(hosts), limit
        self.sandboxes = {}
        self.unconfirmed = []
        self.deleted = set()

    def check_answers(self, steps, had_fault):
        for step in steps:
            rivals = {other.kind for other in steps
                      if step.sandbox and other is not step and other.sandbox == step.sandbox}
            allowed = set(CUT_OFF) if had_fault else set()
            if step.kind in MAKES:
                allowed.add("name_taken")
            if step.kind in (*MAKES, "resume", "move"):
                allowed.add("limit_reached")
            if step.sandbox and (rivals or had_fault):
                allowed |= {"wrong_state", "interrupted"}
            if step.sandbox and ("delete" in rivals or self.sandboxes[step.sandbox].may_be_gone):
                allowed.add("not_found")
            require(step.code is None or step.code in allowed, "an error has no cause", step)

    def apply(self, steps, lost_power=None):
        """The steps ran at the same time, so they may have happened in any order."""
        # Those whose memory may have gone with the power.
        exposed = {sandbox for sandbox, expected in self.sandboxes.items()
                   if lost_power in expected.hosts | expected.late_hosts}
        exposed |= {step.sandbox for step in steps if lost_power and step.host == lost_power}
        for step in steps:
            if step.kind == "write":
                self.sandboxes[step.sandbox].tried.add(step.word)
        steps = [step for step in steps if step.code not in REFUSALS]
        made = [(step, self.predict_new(step)) for step in steps if step.kind in MAKES]
        for sandbox in list(self.sandboxes):
            self.change(sandbox, [step for step in steps if step.sandbox == sandbox])
        for sandbox in exposed & self.sandboxes.keys():
            self.sandboxes[sandbox].in_memory = set()
        for step, expected in made:
            if step.sandbox in exposed or lost_power in expected.hosts:
                expected.in_memory = set()
            if step.code is None:
                self.sandboxes[step.answer["id"]] = expected
            else:
                self.unconfirmed.append(expected)

    def predict_new(self, step):
        hosts = {step.answer["host"]} if step.code is None else set(self.hosts)
        if step.kind == "create":
            return Expected(step.word, {step.host} if step.host else hosts)
        parent = self.sandboxes[step.sandbox]
        return Expected(step.word, hosts, set(parent.on_disk), set(parent.in_memory),
                        set(parent.tried))

    def change(self, sandbox, steps):
        expected = self.sandboxes[sandbox]
        done = [step for step in steps if step.code is None]
        unknown = [step for step in steps if step.code is not None]
        written = {step.word for step in done if step.kind == "write"}
        expected.on_disk |= written
        expected.in_memory |= written
        expected.states = {LEAVES[s.kind] for s in done if s.kind in LEAVES} or expected.states
        expected.late_states |= {LEAVES[step.kind] for step in unknown if step.kind in LEAVES}
        expected.late_hosts |= {step.host for step in unknown if step.kind == "move"}
        if targets := {step.host for step in done if step.kind == "move"}:
            expected.hosts = targets
        expected.may_be_gone |= any(step.kind == "delete" for step in unknown)
        if any(step.kind == "delete" for step in done):
            self.deleted.add(sandbox)
            del self.sandboxes[sandbox]

    def check_instant(self, records):
        """Of what was so at one instant, whatever was under way or cut off."""
        running = [record for record in records if record.machine]
        for rule, values in (("a sandbox runs in two places", [each.id for each in running]),
                             ("a name is given twice", [each.name for each in running])):
            require(max(Counter(values).values(), default=0) <= 1, rule, *running)
        require(len(running) <= self.limit, "the quota is passed", *running)

    def check_lists(self, records, lists):
        """Of a cluster at rest. lists has what each host answers, as {id: description}."""
        self.check_instant(records)
        by_id = {record.id: record for record in records}
        require(len(by_id) == len(records), "two hosts have a sandbox", *records)
        require(len({each.name for each in records}) == len(records), "a name is given twice",
                *records)
        for host, listed in lists.items():
            require({(each["host"], each["id"], each["name"]) for each in listed.values()}
                    == {(each.host, each.id, each.name) for each in records},
                    "a list differs from the records", host, listed, *records)
        for sandbox in self.sandboxes.keys() - by_id.keys():
            require(self.sandboxes.pop(sandbox).may_be_gone, "a sandbox is lost", sandbox)
        for record in records:
            require(record.id not in self.deleted, "a deleted sandbox is back", record)
            if record.id not in self.sandboxes:
                self.sandboxes[record.id] = self.confirm(record)
            expected = self.sandboxes[record.id]
            state = lists[record.host][record.id]["state"]
            require(record.host in expected.hosts | expected.late_hosts,
                    "a sandbox is on the wrong host", record, expected)
            require(state in expected.states | expected.late_states,
                    "a sandbox is in the wrong state", record, state, expected)
            expected.hosts, expected.states = {record.host}, {state}

    def confirm(self, record):
        """Any of the steps that asked for its name may have made it."""
        origins = [each for each in self.unconfirmed if each.name == record.name]
        require(origins, "nobody asked for a sandbox", record)
        return Expected(record.name, set().union(*(each.hosts for each in origins)),
                        set.intersection(*(each.on_disk for each in origins)),
                        set.intersection(*(each.in_memory for each in origins)),
                        set().union(*(each.tried for each in origins)))

    def check_lines(self, sandbox, on_disk, in_memory=None):
        """in_memory is None for one that is stopped."""
        expected = self.sandboxes[sandbox]
        for where, lines, certain in (("disk", on_disk, expected.on_disk),
                                      ("memory", in_memory, expected.in_memory)):
            if lines is not None:
                require(certain <= set(lines), f"a write to {where} is lost", sandbox,
                        certain - set(lines))
                require(set(lines) <= expected.tried, "a line is another sandbox's", sandbox, lines)
                require(len(set(lines)) == len(lines), "a write ran twice", sandbox, lines)
        # An unanswered write may not have been synced, so having seen it on disk proves nothing.
        expected.in_memory |= set(in_memory or [])
