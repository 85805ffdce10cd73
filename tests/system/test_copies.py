# SPDX-License-Identifier: LGPL-2.1-or-later
"""Forks and snapshots: what a copy shares with its source, and what it must not."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from harness import BusError, run, wait_for, wait_for_pool
from harness.guest import IDENTITY, boot_id, identity, start_witness, witness
from harness.host import disk_folder, memory_folder

RANDOM = "od -An -N16 -tx8 /dev/urandom"
UNIT = """[Service]
Type=oneshot
EnvironmentFile=/etc/croft/env
ExecStart=/bin/sh -c 'echo $$CROFT_NAME >>/run/started-for'
[Install]
WantedBy=multi-user.target
"""


@pytest.fixture(scope="module")
def disk_snapshot(alice):
    """The first sandbox from it costs a boot, so the tests share one. Its source is gone."""
    source = alice.new(env={"SECRET": "of the source"})
    source.sh("echo from the snapshot >file; sudo tee /etc/systemd/system/added.service;"
              " sudo systemctl enable added.service", stdin=UNIT)
    source.call("Snapshot", name="disk", labels={"kind": "disk"})
    source.delete()
    return "disk"


def assert_all_differ(sandboxes):
    identities = [identity(sandbox) for sandbox in sandboxes]
    for key in IDENTITY:
        assert len({values[key] for values in identities}) == len(sandboxes), key


def test_a_fork_has_memory_processes_and_disk_and_then_goes_its_own_way(alice):
    parent = alice.new(labels={"team": "a"}, env={"SHARED": "yes"})
    before, who = start_witness(parent), identity(parent)
    parent.sh("echo not synced >file")
    [child] = parent.fork(name="child")

    assert witness(child) == witness(parent) == before
    assert child.sh("cat file; echo $SHARED $CROFT_NAME") == "not synced\nyes child"
    assert child.describe()["labels"] == {"team": "a"}
    assert [(step["kind"], step["name"]) for step in child.describe()["lineage"]] == [
        ("sandbox", parent.name), ("image", "base")]
    assert identity(parent) == who
    assert_all_differ([parent, child])

    child.sh("echo child >file; sync")
    parent.sh("echo parent >file; sync")
    read = "echo 3 | sudo tee /proc/sys/vm/drop_caches >/dev/null; cat file"
    assert (child.sh(read), parent.sh(read)) == ("child", "parent")


def test_many_forks_are_of_one_instant(sandbox):
    # It ends by itself in a copy, where /etc/hostname has changed.
    sandbox.sh("(n=0; read me </etc/hostname; while read now </etc/hostname; [ $now = $me ];"
               " do n=$((n + 1)); done; echo $n >count) >/dev/null 2>&1 &")
    copies = sandbox.fork(count=3, name="twin")
    sandbox.call("Suspend")
    assert [copy.name for copy in copies] == ["twin-1", "twin-2", "twin-3"]
    counts = {copy.sh("until [ -s count ]; do sleep 0.1; done; cat count") for copy in copies}
    assert len(counts) == 1 and int(counts.pop()) > 0


@pytest.mark.slow
def test_much_changed_memory_and_disk_arrive_whole(sandbox):
    sandbox.sh("head -c 1M /dev/urandom >block; for i in $(seq 96); do cat block; echo $i; done"
               " | tee big >/dev/shm/big")
    check = "sync; echo 3 | sudo tee /proc/sys/vm/drop_caches >/dev/null; cksum big /dev/shm/big"
    # The two together are large enough to share a new template.
    copies = sandbox.fork() + sandbox.fork(count=2)
    copies += copies[-1].fork()
    copies[1].call("Stop")
    assert copies[1].call("Resume")["memoryRestored"]
    assert {copy.sh(check) for copy in copies} == {sandbox.sh(check)}


def test_a_fork_under_load_has_a_sound_filesystem_and_leaves_the_parents_streams_alone(sandbox):
    script = ("echo begun; mkdir d; i=0; until [ -e enough ]; do i=$((i + 1)); echo $i >d/$i;"
              " sync d/$i; echo $i; done")
    with sandbox.owner.popen("croft", "exec", sandbox.id, "--", script, stdin=subprocess.DEVNULL,
                             stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        first = writer.stdout.readline()
        copies = sandbox.fork() + sandbox.fork()
        sandbox.sh("touch enough")
        numbers = [int(line) for line in [first, *writer.stdout]]
    assert writer.returncode == 0 and numbers == list(range(1, len(numbers) + 1))

    for copy in copies:
        copy.sh("touch enough; sync; echo 3 | sudo tee /proc/sys/vm/drop_caches")
        files = copy.sh("cd d; grep -H . *").splitlines()
        assert files and all(name == text for name, text in (line.split(":") for line in files))
        assert copy.sh("cat /sys/fs/ext4/vda/errors_count") == "0"


@pytest.mark.parametrize("method, state", [("Suspend", "suspended"), ("Stop", "stopped")])
def test_a_fork_leaves_a_resting_parent_at_rest(sandbox, method, state):
    before = start_witness(sandbox)
    sandbox.call(method)
    [child] = sandbox.fork()
    assert (sandbox.state, child.state) == (state, "running")
    assert witness(child) == before
    assert sandbox.call("Resume")["memoryRestored"]
    assert witness(sandbox) == before


def test_a_fork_that_fails_leaves_no_copy_and_a_running_parent(alice, sandbox):
    alice.new("taken-2")
    with pytest.raises(BusError, match="NameTaken"):
        sandbox.fork(name="taken", count=2)
    with pytest.raises(BusError, match="InvalidRequest.*disk only"):
        sandbox.fork(isolated=True)
    assert {s["name"] for s in alice.call("ListSandboxes")} == {"taken-2", sandbox.name}
    assert sandbox.sh("echo alive") == "alive"


@pytest.mark.slow
def test_a_disk_only_fork_boots_afresh_and_may_be_stricter(alice):
    parent = alice.new(env={"SECRET": "of the parent"})
    parent.sh("echo not synced >file")
    [child] = parent.fork(diskOnly=True, isolated=True)
    assert boot_id(child) != boot_id(parent)
    assert child.sh("cat file; echo ${SECRET-unset}") == "not synced\nunset"
    assert_all_differ([parent, child])

    before = start_witness(child)
    [grandchild] = child.fork()
    assert grandchild.describe()["isolated"] and witness(grandchild) == before


@pytest.mark.parametrize("route", ["image", "fork", "count", "stopped", "memory", "disk"])
@pytest.mark.parametrize("count", [3, pytest.param(8, marks=pytest.mark.slow)])
def test_copies_have_their_own_randomness_clock_and_identity(alice, route, count, disk_snapshot):
    source = alice.new()
    options = {}
    if route == "stopped":
        source.call("Stop")
    elif route == "memory":
        options["fromSnapshot"] = source.call("Snapshot", name="memory", memory=True)["name"]
    elif route == "disk":
        options["fromSnapshot"] = disk_snapshot

    if route in ("count", "stopped"):
        copies = source.fork(count=count)
    else:
        copies = [source.fork()[0] if route == "fork" else alice.new(**options)
                  for _ in range(count)]

    values = set()
    for copy in copies:
        earliest = time.time()
        value, now = copy.sh(f"{RANDOM}; date +%s.%N").splitlines()
        assert earliest - 1 < float(now) < time.time() + 1
        values.add(value)
    assert len(values) == count
    assert_all_differ(copies)


def test_a_disk_snapshot_has_files_but_no_variables_and_its_units_wait(alice, disk_snapshot):
    sandboxes = [alice.new("first", fromSnapshot=disk_snapshot),
                 alice.new("second", fromLabels={"kind": "disk"})]
    assert boot_id(sandboxes[0]) == boot_id(sandboxes[1]), "both should be clones of one boot"
    for sandbox in sandboxes:
        assert sandbox.sh("cat file; echo ${SECRET-unset}") == "from the snapshot\nunset"
        started_for = wait_for(lambda: sandbox.sh("cat /run/started-for 2>/dev/null; true"))
        assert started_for == sandbox.name


def test_labels_choose_the_newest_snapshot_that_has_them_all(alice, sandbox):
    for name, labels in (("old", {"a": "1", "b": "1"}), ("new", {"a": "1", "b": "1"}),
                         ("newest", {"a": "1"})):
        sandbox.sh(f"echo {name} >/dev/shm/name")
        sandbox.call("Snapshot", name=name, labels=labels, memory=True)
    assert alice.new(fromLabels={"a": "1", "b": "1"}).sh("cat /dev/shm/name") == "new"
    with pytest.raises(BusError, match="NotFound"):
        alice.new(fromLabels={"a": "2"})
    with pytest.raises(BusError, match="NameTaken"):
        sandbox.call("Snapshot", name="old")


@pytest.mark.slow
def test_a_sandbox_from_damaged_memory_boots_and_says_so(alice, sandbox):
    sandbox.sh("echo kept >file")
    sandbox.call("Snapshot", name="sound", memory=True)
    assert alice.new(fromSnapshot="sound").describe()["memoryRestored"]

    snapshot = sandbox.call("Snapshot", name="damaged", memory=True)
    os.truncate(memory_folder("snapshots", snapshot["id"]) / "devices", 1000)
    copy = alice.new(fromSnapshot="damaged")
    assert copy.describe()["resumeReason"] == "restore_failed"
    assert copy.sh("cat file") == "kept"


@pytest.mark.slow
def test_a_template_that_no_longer_loads_is_made_again(alice):
    wait_for_pool()
    records = "/var/lib/croft/records/machine.db"
    for item in run("sqlite3", records, "SELECT memory_item FROM templates").text.split():
        os.truncate(f"/var/lib/croft/store/{item}/devices", 1000)
    run("systemctl", "restart", "croft-machined.service")
    wait_for_pool()
    assert boot_id(alice.new()) == boot_id(alice.new())


def test_a_copy_is_never_looser_than_its_source(alice):
    strict, loose = alice.new(isolated=True), alice.new()
    strict.call("Snapshot", name="strict", memory=True)
    loose.call("Snapshot", name="loose", memory=True)

    assert alice.new(fromSnapshot="strict", isolated=False).describe()["isolated"]
    for refused in (lambda: alice.new(fromSnapshot="loose", isolated=True),
                    lambda: alice.new(fromSnapshot="loose", noEnv=True),
                    lambda: strict.call("Rollback", snapshot="loose"),
                    lambda: loose.call("Rollback", snapshot="strict")):
        with pytest.raises(BusError, match="InvalidRequest"):
            refused()


def test_rollback_replaces_the_contents_and_keeps_the_identity(sandbox, disk_snapshot):
    before, who = start_witness(sandbox), identity(sandbox)
    sandbox.sh("echo before >file")
    sandbox.call("Snapshot", name="checkpoint", memory=True)

    for state in ("running", "stopped"):
        sandbox.sh("echo after >file; kill $(cat /dev/shm/pid)")
        if state == "stopped":
            sandbox.call("Stop")
        assert sandbox.call("Rollback", snapshot="checkpoint")["memoryRestored"]
        assert (sandbox.sh("cat file"), witness(sandbox)) == ("before", before)
        assert identity(sandbox) == who

    assert not sandbox.call("Rollback", snapshot=disk_snapshot)["memoryRestored"]
    assert (sandbox.sh("cat file"), witness(sandbox)) == ("from the snapshot", None)
    assert identity(sandbox) == who


def test_ten_generations_outlive_their_ancestors_and_are_no_deeper(alice, root, sandbox):
    def disk_layers(of):
        return len(list(Path("/var/lib/croft/machines", of.describe()["machine"]).glob("disk-*")))

    before = start_witness(sandbox)
    sandbox.call("Snapshot", name="root", memory=True)
    heir = alice.new(fromSnapshot="root")
    layers = disk_layers(heir)
    sandbox.delete()
    alice.call("DeleteSnapshot", "root")

    for generation in range(10):
        heir.sh(f"echo {generation} >>line")
        [child] = heir.fork()
        heir.delete()
        heir = child
    heir.call("Stop")
    root.call("Collect")

    assert heir.call("Resume")["memoryRestored"]
    assert heir.sh("cat line").split() == list("0123456789")
    assert witness(heir) == before
    assert disk_layers(heir) == layers
    assert len(heir.describe()["lineage"]) == 13


def test_the_timer_collects_what_nothing_refers_to(alice, root):
    def collect(folder):
        # Not in the loop: systemd allows five starts in ten seconds.
        run("systemctl", "start", "croft-gc.service")
        wait_for(lambda: not folder.exists(), f"{folder} to go")

    assert run("systemctl", "is-active", "croft-gc.timer").text == "active"
    sandbox = alice.new()
    used = sandbox.describe()["diskUsed"]
    sandbox.sh("yes | head -c 32M >file; sync")
    assert sandbox.describe()["diskUsed"] - used >= 32 * 1024 * 1024

    sealed = disk_folder("snapshots", sandbox.call("Snapshot", name="large")["id"])
    own = disk_folder("sandboxes", sandbox.id)
    sandbox.delete()
    collect(own)
    assert (sealed / "disk.qcow2").stat().st_blocks * 512 >= 32 * 1024 * 1024
    alice.call("DeleteSnapshot", "large")
    collect(sealed)
