# SPDX-License-Identifier: LGPL-2.1-or-later
"""The host, as its administrator sees it."""

from contextlib import contextmanager
from pathlib import Path

from .bus import BusError
from .here import HERE
from .process import run
from .sandbox import Sandbox
from .user import User
from .wait import wait_for

IMAGE_ARCHIVE = Path("/opt/croft/base.tar")
LIBVIRT_DAEMON = "virtqemud" if Path("/usr/sbin/virtqemud").exists() else "libvirtd"
OWNERS = [User("root"), User("alice"), User("bob")]


def is_test_host():
    return Path("/etc/croft/croft.conf.d/10-testhost.conf").exists()


def systemctl(*arguments, **options):
    return run("systemctl", *arguments, **options).text


def main_pid(unit, on=HERE):
    """0 if the unit is not running."""
    return int(systemctl("show", "--value", "--property=MainPID", unit, on=on))


def end_service(unit, on=HERE):
    """Ends its process in good order. A call may start another, which fails a plain "stop"."""
    pid = main_pid(unit, on)
    systemctl("stop", "--no-block", unit, on=on)
    wait_for(lambda: not on.path(f"/proc/{pid}").exists(), f"{unit} to end")


@contextmanager
def kept_down(*units, on=HERE):
    """Stops services so that no call starts them, as docs/backup.md does."""
    try:
        systemctl("mask", "--runtime", "--now", *units, on=on)
        yield
    finally:
        systemctl("unmask", "--runtime", *units, on=on)


@contextmanager
def drop_in(unit, text):
    """Adds to a unit's settings. A process that the unit already has is not restarted."""
    file = Path(f"/run/systemd/system/{unit}.d/test.conf")
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    try:
        systemctl("daemon-reload")
        yield
    finally:
        file.unlink()
        systemctl("daemon-reload")


def domains(on=HERE):
    return run("virsh", "--connect=qemu:///system", "list", "--all", "--name", on=on).text.split()


def status(on=HERE):
    return User("root", on).call("Status")


def query(sql, *arguments, on=HERE):
    """Reads croft-machined's records."""
    return on.query("/var/lib/croft/records/machine.db", sql, arguments)


def events(sandbox):
    """As (type, reason), oldest first."""
    return query("SELECT type, reason FROM events WHERE sandbox = ? ORDER BY id", sandbox.id)


def item_folder(column, table, record_id):
    [[item]] = query(f"SELECT {column} FROM {table} WHERE id = ?", record_id)
    return Path("/var/lib/croft/store", item)


def memory_folder(table, record_id):
    """Where the saved memory of one of the sandboxes or snapshots is."""
    return item_folder("memory_item", table, record_id)


def disk_folder(table, record_id):
    return item_folder("disk_item", table, record_id)


def wait_for_pool(image="base", size="tiny", timeout=240, on=HERE):
    """Waits until the pool has all the machines that it aims for."""
    def is_full():
        return any((pool["image"], pool["size"]) == (image, size)
                   and pool["ready"] >= max(pool["target"], 1) for pool in status(on)["pools"])
    wait_for(is_full, f"the pool of {size} {image}", timeout)


def inventory(on=HERE):
    """All that owners have made, as (kind, owner, id). Every test pays for it, so it is quick."""
    found = query("""
        SELECT 'sandbox', 'root', id FROM sandboxes
        UNION SELECT 'key', 'root', id FROM keys
        UNION SELECT 'snapshot', o.name, s.id FROM snapshots s JOIN owners o ON o.id = owner
        UNION SELECT 'secret', o.name, s.name FROM secrets s JOIN owners o ON o.id = owner
        UNION SELECT 'variable', o.name, p.name FROM pairs p JOIN owners o
            ON subject = 'owner ' || o.id""", on=on)
    # The released version, from which the tests upgrade, has no images of owners.
    if query("SELECT 1 FROM sqlite_master WHERE name = 'images'", on=on):
        found += query("""
            SELECT 'build', o.name, b.id FROM builds b JOIN owners o ON o.id = owner
                WHERE ended_at IS NULL
            UNION SELECT 'cache', o.name, disk_item FROM build_caches JOIN owners o ON o.id = owner
            UNION SELECT 'image', o.name, i.name FROM images i JOIN owners o ON o.id = owner
            UNION SELECT 'registry', o.name, r.name FROM registries r JOIN owners o
                ON o.id = owner""", on=on)
    if query("SELECT 1 FROM sqlite_master WHERE name = 'volumes'", on=on):
        found += query("""SELECT 'volume', o.name, v.id FROM volumes v JOIN owners o
            ON o.id = owner WHERE v.name NOT NULL""", on=on)
    return {row for row in found if User(row[1]) in OWNERS}


def remove_all_but(kept, on=HERE):
    methods = {"build": "CancelBuild", "key": "RevokeKey", "registry": "LogoutRegistry"}
    for kind, owner, item in sorted(inventory(on) - kept):
        user = User(owner, on)
        try:
            if kind == "sandbox":
                Sandbox(user, item).delete()
            elif kind == "cache":
                user.call("ClearBuildCache")
            else:
                user.call(methods.get(kind, f"Delete{kind.title()}"), item)
        except BusError:
            # A lease, a deadline or the removal of its parent may have got there first.
            if (kind, owner, item) in inventory(on):
                raise
