# SPDX-License-Identifier: LGPL-2.1-or-later
"""The host, as its administrator sees it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from .bus import BusError
from .process import run
from .sandbox import Sandbox
from .user import User
from .wait import wait_for

IMAGE_ARCHIVE = Path("/opt/croft/base.tar")
OWNERS = [User("root"), User("alice"), User("bob")]


def is_test_host():
    return Path("/etc/croft/croft.conf.d/10-testhost.conf").exists()


def systemctl(*arguments, **options):
    return run("systemctl", *arguments, **options).text


def main_pid(unit):
    """0 if the unit is not running."""
    return int(systemctl("show", "--value", "--property=MainPID", unit))


def domains():
    return run("virsh", "--connect=qemu:///system", "list", "--all", "--name").text.split()


def status():
    return User("root").call("Status")


def memory_folder(table, record_id):
    """Where the saved memory of one of the sandboxes or snapshots is."""
    with closing(sqlite3.connect("file:/var/lib/croft/records/machine.db?mode=ro", uri=True)) as db:
        [item] = db.execute(f"SELECT memory_item FROM {table} WHERE id = ?", [record_id]).fetchone()
    return Path("/var/lib/croft/store", item)


def wait_for_pool(image="base", size="tiny", timeout=240):
    """Waits until the pool has all the machines that it aims for."""
    def is_full():
        return any((pool["image"], pool["size"]) == (image, size)
                   and pool["ready"] >= max(pool["target"], 1) for pool in status()["pools"])
    wait_for(is_full, f"the pool of {size} {image}", timeout)


def inventory():
    """Every sandbox and snapshot, as (kind, owner, id)."""
    found = {("sandbox", "root", sandbox["id"])
             for sandbox in User("root").call("ListSandboxes", allOwners=True)}
    return found | {("snapshot", owner.name, snapshot["id"])
                    for owner in OWNERS for snapshot in owner.call("ListSnapshots")}


def remove_all_but(kept):
    for kind, owner, item in sorted(inventory() - kept):
        try:
            if kind == "sandbox":
                Sandbox(User(owner), item).delete()
            else:
                User(owner).call("DeleteSnapshot", item)
        except BusError:
            # A lease or a deadline may have got there first.
            if (kind, owner, item) in inventory():
                raise
