# SPDX-License-Identifier: LGPL-2.1-or-later
"""A large disk on a filesystem without reflinks: its copies share it as a sealed layer."""

import sqlite3
from contextlib import closing

import pytest

from harness import kept_down, run, wait_for
from harness.host import disk_folder, query
from harness.leftovers import STATE, assert_nothing_is_left_over

MIB = 1 << 20
LARGE_MIB = 56
MANAGER = ["org.croft.Snapshot1", "/org/croft/Snapshot1", "org.croft.Snapshot1.Manager"]
READ = "sync; echo 3 | sudo tee /proc/sys/vm/drop_caches >/dev/null; cksum *"


@pytest.fixture(autouse=True, scope="module")
def no_reflinks(root):
    [finding] = [each for each in root.call("Diagnose") if each["check"] == "reflinks"]
    if "no reflinks" not in finding["message"]:
        pytest.skip("the test host's filesystem has reflinks")


def write_large(sandbox, name):
    sandbox.sh(f"head -c 1M /dev/urandom >/tmp/block; for i in $(seq {LARGE_MIB}); do"
               f" cat /tmp/block; done >{name}; sync")


def disk_of(sandbox):
    return disk_folder("sandboxes", sandbox.id).name


def own_bytes(sandbox):
    return (disk_folder("sandboxes", sandbox.id) / "disk.qcow2").stat().st_blocks * 512


def test_copies_share_what_was_written_and_then_go_their_own_ways(alice, sandbox):
    write_large(sandbox, "first")
    first = sandbox.sh(READ)
    sandbox.sh("(n=0; until [ -e /tmp/enough ]; do echo $((n += 1)) >>/var/tmp/count;"
               " sync /var/tmp/count; done) >/dev/null 2>&1 &")
    [copy] = sandbox.fork()
    for each in (sandbox, copy):
        each.sh("touch /tmp/enough")
        assert 2 * own_bytes(each) < LARGE_MIB * MIB < each.describe()["diskUsed"]

    write_large(sandbox, "first")
    snapshot = sandbox.call("Snapshot", name="second", memory=True)
    assert snapshot["diskUsed"] > 2 * LARGE_MIB * MIB
    second = sandbox.sh(READ)
    sandbox.sh("echo later >first")
    later = sandbox.sh(READ)
    sandbox.call("Stop")
    assert sandbox.call("Resume")["memoryRestored"]

    restored = alice.new(fromSnapshot="second")
    assert [each.sh(READ) for each in (copy, restored, sandbox)] == [first, second, later]
    assert len({first, second, later}) == 3
    for each in (sandbox, copy):
        numbers = each.sh("cat /var/tmp/count").split()
        assert numbers == [str(number + 1) for number in range(len(numbers))]
        assert each.sh("cat /sys/fs/ext4/vda/errors_count") == "0"


def test_a_stopped_sandbox_gets_back_the_layers_that_only_it_uses(root, sandbox):
    write_large(sandbox, "large")
    sandbox.call("Stop")
    [copy] = sandbox.fork()
    assert own_bytes(sandbox) < MIB
    copy.delete()
    sandbox.call("Resume")
    sandbox.sh("rm large; echo small >small; sync; sudo fstrim /")
    before = sandbox.sh(READ)
    sandbox.call("Stop")

    def has_shrunk():
        root.call("Collect")
        [disk] = root.busctl("call", *MANAGER, "Describe", "s", disk_of(sandbox))
        return disk["layersUsed"] == 0
    wait_for(has_shrunk, "the layer to be merged")
    assert own_bytes(sandbox) < LARGE_MIB * MIB // 2
    assert sandbox.call("Resume")["memoryRestored"] and sandbox.sh(READ) == before
    sandbox.delete()
    assert_nothing_is_left_over()


@pytest.mark.parametrize("then", ["fork", "stop"])
def test_a_switch_that_was_cut_short_is_finished(root, sandbox, then):
    """The record names the new file, and QEMU has it open but still writes to the old one."""
    machine = sandbox.describe()["machine"]
    with kept_down("croft-machined.service"):
        [[holder]] = query("SELECT id || '/machined' FROM instance")
        [cover] = root.busctl("call", *MANAGER, "CoverDisk", "ss", holder, disk_of(sandbox))
        link = STATE / "machines" / machine / f"layer-{cover['id']}.qcow2"
        link.hardlink_to(cover["chain"][0])
        assert '"return"' in run(
            "virsh", "qemu-monitor-command", f"croft-{machine}", "blockdev-add",
            f'{{"driver": "qcow2", "node-name": "{link.stem}", "backing": null,'
            f' "file": {{"driver": "file", "filename": "{link}"}}}}').text
        with closing(sqlite3.connect(STATE / "records/machine.db")) as records, records:
            records.execute("UPDATE sandboxes SET disk_item = ? WHERE id = ?",
                            (cover["id"], sandbox.id))

    sandbox.sh("echo beneath the cover >note")
    before = sandbox.sh(READ)
    if then == "stop":
        sandbox.call("Stop")
        assert sandbox.call("Resume")["memoryRestored"]
    [copy] = sandbox.fork()
    sandbox.sh("echo in the cover >note; sync")
    assert copy.sh(READ) == before != sandbox.sh(READ)
