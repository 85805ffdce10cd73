# SPDX-License-Identifier: LGPL-2.1-or-later
"""The work under which vm-cut-power cuts the power, and the check of what is left afterwards.

"work" reports "begin KIND NAME" and "done KIND NAME" to a log outside the host, to which each cut
adds the line "cut". Every verb gets that log as its input.
"""

import itertools
import os
import sys
import threading
import time
import traceback

from . import IMAGE_ARCHIVE, User, wait_for
from .leftovers import assert_nothing_is_left_over

KINDS = {"create", "delete", "fork", "stop", "resume", "snapshot", "rollback", "import", "write"}
LASTING = ("source", "cycled", "writer")
NOTE = "synced before any cut"
PATIENCE_SECONDS = 1200
# So that an operation has done something by the cut, and not yet all.
BEGUN_SECONDS = 0.3
# With each such time, the wait settles for one kind fewer.
SETTLE_SECONDS = 30

alice, root = User("alice"), User("root")
under_way = {}


def read_log(lines):
    """What was begun, what was acknowledged, and the kinds that a cut found under way."""
    begun, done, pending, cut = set(), set(), set(), set()
    for word, *operation in (line.split() for line in lines if line.strip()):
        if word == "begin":
            begun.add(tuple(operation))
            pending.add(tuple(operation))
        elif word == "done":
            done.add(tuple(operation))
            pending.remove(tuple(operation))
        elif word == "cut":
            cut |= {kind for kind, _ in pending}
            pending = set()
    return begun, done, cut


def do(kind, name, *words):
    os.write(1, f"begin {kind} {name}\n".encode())
    under_way[threading.get_ident()] = kind, time.monotonic()
    (root.croftctl if kind == "import" else alice.croft)(*words, timeout=PATIENCE_SECONDS)
    del under_way[threading.get_ident()]
    os.write(1, f"done {kind} {name}\n".encode())


def create_and_delete(name):
    do("create", name, "new", name, "--from", "first")
    do("delete", name, "rm", "-y", name)


def fork_and_delete(name):
    do("fork", name, "fork", "source", name)
    do("delete", name, "rm", "-y", name)


def stop_and_resume(name):
    do("stop", name, "stop", "cycled")
    do("resume", name, "resume", "cycled")
    do("rollback", name, "rollback", "cycled", "first")


def take_snapshot(name):
    do("snapshot", name, "snapshot", "save", "source", name, "--memory")


def write_to_volume(name):
    do("write", name, "exec", "writer", "--",
       f"mkdir /data/{name}; for n in 1 2 3 4; do seq 9999 >/data/{name}/new; "
       f"mv /data/{name}/new /data/{name}/file; done; echo {name} >>/data/log")


def import_image(name):
    do("import", name, "image", "import", "imported", IMAGE_ARCHIVE)


def repeat(step, prefix):
    try:
        for number in itertools.count():
            step(f"{prefix}-{number}")
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def prepare(_log):
    source = alice.new("source")
    source.sh(f"echo {NOTE} >note; sync")
    source.call("Snapshot", name="first", memory=True)
    alice.new("cycled", fromSnapshot="first")
    alice.call("CreateVolume", name="written")
    alice.new("writer", fromSnapshot="first", volumes=["written:/data"])


def work(log):
    wanted = KINDS - read_log(log)[2]
    steps = {create_and_delete: {"create", "delete"}, fork_and_delete: {"fork", "delete"},
             stop_and_resume: {"stop", "resume", "rollback"}, take_snapshot: {"snapshot"},
             import_image: {"import"}, write_to_volume: {"write"}}
    steps = [step for step, kinds in steps.items() if kinds & wanted]
    for number, step in enumerate(steps):
        threading.Thread(target=repeat, args=(step, f"n{len(log)}-{number}"), daemon=True).start()

    started = time.monotonic()
    while True:
        now = time.monotonic()
        begun = {kind for kind, since in list(under_way.values()) if now - since > BEGUN_SECONDS}
        enough = min(len(steps), len(wanted)) - int((now - started) / SETTLE_SECONDS)
        if len(begun & wanted) >= max(enough, 1):
            break
        time.sleep(0.02)
    os.write(1, b"cut-now\n")
    time.sleep(PATIENCE_SECONDS)


def check(log):
    def list_sandboxes():
        return {each["name"]: each["state"] for each in alice.call("ListSandboxes")}

    begun, done, cut = read_log(log)
    wait_for(lambda: set(list_sandboxes().values()) <= {"running", "stopped", "failed"},
             "the sandboxes to settle", PATIENCE_SECONDS)
    sandboxes = list_sandboxes()
    # What was made before an earlier cut has been removed by that one's check.
    cuts = [-1, *(number for number, line in enumerate(log) if line == "cut")]
    kept = {name for kind, name in read_log(log[cuts[-2] + 1:])[1]
            if kind in ("create", "fork") and ("delete", name) not in begun}
    assert {*LASTING, *kept} <= set(sandboxes)
    assert not {name for kind, name in done if kind == "delete"} & set(sandboxes)
    assert "failed" not in sandboxes.values(), sandboxes

    for name in sandboxes:
        alice.croft("resume", name, timeout=PATIENCE_SECONDS)
        assert alice.sandbox(name).sh("cat note /sys/fs/ext4/vda/errors_count") == f"{NOTE}\n0"
        if name not in LASTING:
            alice.sandbox(name).delete()

    for name in (name for kind, name in done if kind == "write"):
        assert alice.sandbox("writer").sh(f"grep -cx {name} /data/log; seq 9999 | "
                                          f"cmp - /data/{name}/file") == "1"

    snapshots = [each["name"] for each in alice.call("ListSnapshots")]
    assert {name for kind, name in done if kind == "snapshot"} <= set(snapshots)
    for name in snapshots:
        copy = alice.new(fromSnapshot=name)
        assert copy.sh("cat note") == NOTE
        copy.delete()
    assert_nothing_is_left_over(PATIENCE_SECONDS)
    print(*sorted(KINDS - cut))


def clear(_log):
    alice.croft("rm", "-y", *LASTING)
    alice.call("DeleteVolume", "written")
    for snapshot in alice.call("ListSnapshots"):
        alice.call("DeleteSnapshot", snapshot["id"])


if __name__ == "__main__":
    {verb.__name__: verb for verb in (prepare, work, check, clear)}[sys.argv[1]](
        sys.stdin.read().splitlines())
