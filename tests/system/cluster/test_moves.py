# SPDX-License-Identifier: LGPL-2.1-or-later
"""A sandbox moves between hosts whole, and ends on exactly one whatever cuts the move short."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import host
from harness.bus import BusError
from harness.wait import wait_for

pytestmark = pytest.mark.slow
MACHINED = "croft-machined.service"
# The shell keeps the count only in its memory, and the file shows each value that it has had.
COUNTER = "n=0; while :; do n=$((n + 1)); echo $n >>/var/tmp/count; sleep 0.2; done"


def start_counter(sandbox):
    sandbox.exec(COUNTER, flags=["--detach"])
    wait_for(lambda: sandbox.sh("cat /var/tmp/count 2>/dev/null || true"))


def assert_counts_on(sandbox):
    before = sandbox.sh("wc -l </var/tmp/count")
    wait_for(lambda: sandbox.sh("wc -l </var/tmp/count") != before, "the counter to go on")
    counts = [int(line) for line in sandbox.sh("cat /var/tmp/count").split()]
    assert counts == list(range(1, len(counts) + 1))


def holders(cluster, sandbox):
    return [node.name for node in cluster
            if host.query("SELECT 1 FROM sandboxes WHERE id = ?", sandbox.id, on=node)]


def event_types(cluster, sandbox):
    return [row[0] for node in cluster for row in
            host.query("SELECT type FROM events WHERE sandbox = ?", sandbox.id, on=node)]


def refusal(call, *arguments, **options):
    with pytest.raises(BusError) as caught:
        call(*arguments, **options)
    return caught.value


@contextlib.contextmanager
def drained(node, *flags):
    try:
        yield node.root.croftctl("drain", *flags, check=False)
    finally:
        node.root.croftctl("drain", "--undo")


@pytest.fixture
def sandbox(node1):
    return node1.alice.new(host="node1")


def test_a_move_keeps_all_that_the_sandbox_is(cluster, node1, node2):
    parent = node1.alice.new(host="node1", labels={"a": "é \"b\""}, env={"WORD": "kept"},
                             ttlSeconds=3600)
    sandbox, = parent.fork(name="traveller", deleteAfterSeconds=7200)
    start_counter(sandbox)
    # Enough for a layer, and never synced.
    sandbox.sh("head -c 60M /dev/urandom >/var/tmp/large; sync; echo late >/var/tmp/unsynced")
    facts = "cat /proc/sys/kernel/random/boot_id /etc/machine-id /var/tmp/unsynced; " \
        "echo $WORD; hostname -I; cksum /var/tmp/large"
    port = sandbox.call("HostPort", port=8000)
    key = node1.alice.key(sandbox=sandbox.id)
    inside, before = sandbox.sh(facts), sandbox.describe()

    for target in (node2, node1):
        moved = node1.alice.croft("move", "traveller", target.name, "--json").json
        assert (moved["host"], moved["state"], moved["memoryRestored"]) == \
            (target.name, "running", True)
        assert holders(cluster, sandbox) == [target.name]
        assert sandbox.sh(facts) == sandbox.via(node2).sh(facts) == inside
        assert_counts_on(sandbox)
        after = sandbox.describe()
        for field in ("name", "address", "hostKey", "labels", "lineage", "createdAt", "expiresAt",
                      "deleteAt"):
            assert after[field] == before[field]
        assert sandbox.call("ListPorts") == [port]
        key.via(target).rest("GET", f"/sandboxes/{sandbox.id}", expect=200)

    actions = [entry["action"] for entry in node2.alice.call("GetHistory", sandbox.id, limit=1000)]
    assert (actions.count("create"), actions.count("move")) == (1, 2)
    types = event_types(cluster, sandbox)
    assert [types.count(f"sandbox.{each}") for each in ("created", "moved", "deleted")] == [1, 2, 0]


def test_it_keeps_its_state(sandbox):
    start_counter(sandbox)
    sandbox.call("Suspend")
    assert sandbox.call("Move")["state"] == "suspended"
    sandbox.call("Stop", wait=True)
    moved = sandbox.call("Move")
    assert (moved["host"], moved["state"], moved["reason"]) == ("node1", "stopped", "user")
    assert sandbox.call("Resume")["memoryRestored"]
    assert_counts_on(sandbox)


def test_a_refusal_comes_before_the_stop(node2, sandbox):
    machine = sandbox.describe()["machine"]
    assert refusal(sandbox.call, "Move", host="nowhere").name.endswith("InvalidRequest")
    assert sandbox.call("Move", host="node1")["machine"] == machine
    with drained(node2):
        assert "drained" in refusal(sandbox.call, "Move", host="node2").message
    node2.apply_settings(MemoryOvercommit=0.01)
    assert refusal(sandbox.call, "Move", host="node2").name.endswith("CapacityExceeded")
    assert sandbox.describe()["machine"] == machine


def test_another_processor_needs_consent(cluster, node2, sandbox):
    sandbox.sh("echo kept >/var/tmp/file")
    machine = sandbox.describe()["machine"]
    node2.apply_settings(AllowNesting="yes", PoolMax=0)
    cluster.wait_until_whole()
    assert "processor" in refusal(sandbox.call, "Move", host="node2").message
    assert sandbox.describe()["machine"] == machine
    moved = sandbox.call("Move", host="node2", allowColdBoot=True)
    assert (moved["memoryRestored"], moved["resumeReason"]) == (False, "cpu_mismatch")
    assert sandbox.sh("cat /var/tmp/file") == "kept"


def test_a_failure_after_the_stop_leaves_it_running(cluster, node2, sandbox):
    start_counter(sandbox)
    sockets = "libvirtd.socket", "libvirtd-ro.socket", "libvirtd-admin.socket"
    try:
        with node2.kept_down("libvirtd.service", *sockets):
            assert "node2" in refusal(sandbox.call, "Move", host="node2").message
    finally:
        node2.systemctl("start", *sockets)
    assert "sandbox.stopped" in event_types(cluster, sandbox)
    assert (holders(cluster, sandbox), sandbox.state) == (["node1"], "running")
    assert_counts_on(sandbox)


def test_changes_during_moves_wait_and_are_kept(cluster, sandbox):
    def move_about():
        for _ in range(4):
            sandbox.call("Move")

    with ThreadPoolExecutor(len(cluster)) as threads:
        moving, number = threads.submit(move_about), 0
        while not moving.done():
            for node in cluster:
                number += 1
                there = sandbox.via(node)
                there.call("Update", labels={"n": str(number)})
                there.call("HostPort", port=8000, hostHeader=f"h{number}")
                assert there.describe()["labels"] == {"n": str(number)}
                assert there.call("ListPorts")[0]["hostHeader"] == f"h{number}"
        moving.result()


def await_transit(node, sandbox, role):
    """Far quicker than a query from outside, since the mark may last only some milliseconds."""
    return node.root.popen("python3", "-IS", "-c", f"""import sqlite3, time
records = sqlite3.connect("file:/var/lib/croft/records/machine.db?mode=ro", uri=True)
while not records.execute("SELECT 1 FROM transits WHERE sandbox = '{sandbox.id}'"
                          " AND role = '{role}'").fetchall():
    time.sleep(0.002)""")


@pytest.mark.parametrize("fault", ["source", "target", "both", "cut"])
@pytest.mark.parametrize("role, delay", [("leaving", 0), ("arriving", 0), ("arriving", 0.6)])
def test_a_move_that_is_cut_short_ends_on_one_host(cluster, node1, node2, sandbox, fault, role,
                                                   delay):
    start_counter(sandbox)
    watch = await_transit(node1 if role == "leaving" else node2, sandbox, role)
    with ThreadPoolExecutor(1) as threads:
        moving = threads.submit(sandbox.call, "Move", host="node2")
        assert watch.wait(120) == 0
        time.sleep(delay)
        if fault == "cut":
            cluster.cut(node2)
            moving.exception(120)
            cluster.heal()
        for node in {"source": [node1], "target": [node2], "both": [node2, node1]}.get(fault, []):
            node.kill(MACHINED)
    cluster.wait_until_whole()

    def runners():
        return [node.name for node in cluster if host.query(
            "SELECT 1 FROM sandboxes WHERE id = ? AND state = 'running'", sandbox.id, on=node)]

    wait_for(lambda: len(runners()) == 1 and runners() == holders(cluster, sandbox),
             "it to run on one host, without being used")
    assert_counts_on(sandbox)
    types = event_types(cluster, sandbox)
    assert (types.count("sandbox.moved"), types.count("sandbox.deleted")) == \
        (runners() == ["node2"], 0)


def test_a_full_host_has_it_resumed_elsewhere(cluster, node1, sandbox):
    start_counter(sandbox)
    sandbox.call("Stop", wait=True)
    node1.apply_settings(MemoryOvercommit=0.01)
    cluster.wait_until_whole()
    resumed = sandbox.call("Resume")
    assert resumed["host"] != "node1" and resumed["memoryRestored"]
    assert_counts_on(sandbox)


def test_use_wakes_it_off_a_drained_host(node1, sandbox):
    start_counter(sandbox)
    with drained(node1):
        assert_counts_on(sandbox)
        assert sandbox.describe()["host"] != "node1"


def test_a_drain_moves_all_and_reports_the_rest(cluster, node1, node2, sandbox):
    start_counter(sandbox)
    resting = node1.alice.new("resting", host="node1")
    resting.call("Stop", wait=True)
    with contextlib.ExitStack() as stack:
        for other in cluster.nodes[1:]:
            stack.enter_context(drained(other))
        with drained(node1, "--move") as result:
            assert result.status != 0 and b"resting" in result.stdout + result.stderr
            assert holders(cluster, resting) == ["node1"]
    cluster.wait_until_whole()
    assert sandbox.state == "running"
    wait_for(lambda: node1.root.croftctl("drain", "--move", check=False).status == 0)
    try:
        assert host.query("SELECT id FROM sandboxes", on=node1) == []
        assert (sandbox.state, resting.state) == ("running", "stopped")
        assert_counts_on(sandbox)
    finally:
        node1.root.croftctl("drain", "--undo")
