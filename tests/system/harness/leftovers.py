# SPDX-License-Identifier: LGPL-2.1-or-later
"""Compares what is on the host with what the sandboxes, snapshots and pools account for."""

import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from .host import domains, status, systemctl
from .process import run
from .user import User

STATE = Path("/var/lib/croft")
STORE = STATE / "store"
ID = re.compile(r"[0-9a-f]{20}")
PAUSE_SECONDS = 0.3


def query(database, sql):
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as records:
        return records.execute(sql).fetchall()


def ids_in(names):
    return {found[0] for name in names if (found := ID.search(name))}


def ids_of_files(folder, pattern="*"):
    return ids_in(path.name for path in Path(folder).glob(pattern))


def units(pattern):
    lines = systemctl("list-units", "--all", "--plain", "--no-legend", pattern).splitlines()
    return [line.split()[0] for line in lines]


def taps_in(*command):
    """The taps that a command's output names, on the host or in Croft's namespace."""
    text = run(*command).text + run("ip", "netns", "exec", "croft", *command).text
    return set(re.findall(r"\bcr([0-9a-f]{13})\b", text))


def taps_in_policy():
    """Meters are left out: the kernel fills them, and lets them expire."""
    listing = run("ip", "netns", "exec", "croft", "nft", "list", "ruleset").text
    fixed = "".join(part for part in re.split(r"\n\t}", listing) if "flags dynamic" not in part)
    return set(re.findall(r"\bcr([0-9a-f]{13})\b", fixed))


def store_items():
    return ids_of_files(STORE)


def image_items():
    """Unlike all the items, these do not change when a pool is refilled."""
    rows = query(STORE / "store.db", "SELECT id FROM items WHERE kind = 'image'")
    return {item for item, in rows}


def needed_items():
    """Named images, what the records name and the disks of machines, each with its parents."""
    parents = dict(query(STORE / "store.db", "SELECT id, parent FROM items"))
    images = query(STORE / "store.db", "SELECT id FROM items WHERE name NOT NULL")
    recorded = query(STATE / "records/machine.db", "SELECT item FROM held_items")
    needed = {item for item, in images + recorded}
    in_use = {disk.stat().st_ino for name in ("disk-0", "layer-*")
              for disk in STATE.glob(f"machines/*/{name}.qcow2")}
    needed |= {disk.parent.name for disk in STORE.glob("*/disk.qcow2")
               if disk.stat().st_ino in in_use}
    while more := {parents.get(item) for item in needed} - needed:
        needed |= more
    return needed - {None}


def find_leftovers():
    sandboxes = User("root").call("ListSandboxes", allOwners=True)
    machines = ids_of_files(STATE / "machines")
    claimed = {each["machine"] for each in sandboxes if "machine" in each}
    volumes = {each for each, in query(STATE / "records/machine.db", "SELECT id FROM volumes")}
    qemus = run("pgrep", "--list-full", "^qemu-system", check=False).text
    all_of = {
        "domains": (ids_in(domains()), machines),
        "QEMUs": (set(re.findall(r"guest=croft-(\w+)", qemus)), machines),
        "taps": (taps_in("ip", "link"), {machine[:13] for machine in machines}),
        "rules": (taps_in_policy(), {machine[:13] for machine in claimed}),
        "link sockets": (ids_in(units("croft-link@*.socket")), machines),
        "sandbox units": (ids_in(units("croft-sandbox@*")),
                          {each["id"] for each in sandboxes if "machine" in each}),
        "volumes' folders": (ids_of_files(STATE / "volumes"), volumes),
        "store items": (store_items(), needed_items()),
    }
    some_of = {
        "machines that are gone": (claimed, machines),
        "links": (ids_in(units("croft-link@*.service")), machines),
        "runtime files": (ids_of_files("/run/croft", "*/*"), machines | volumes),
        "volumes' servers": (ids_in(units("croft-volume@*")), volumes),
        "libvirt's logs": (ids_of_files("/var/log/libvirt/qemu"), machines),
        "libvirt's process ids": (ids_of_files("/run/libvirt/qemu", "*.pid"), machines),
        "consoles": (ids_of_files(STATE / "logs"), machines | {each["id"] for each in sandboxes}),
    }
    pooled = sum(pool["ready"] + pool["blank"] for pool in status()["pools"])
    found = {what: seen ^ wanted for what, (seen, wanted) in all_of.items()}
    found |= {what: seen - allowed for what, (seen, allowed) in some_of.items()}
    found["machines in no pool or sandbox"] = len(machines - claimed) - pooled
    found["jobs"] = units("croft-job@*")
    found["half-done sandboxes"] = [each["id"] for each in sandboxes
                                    if each["state"] in ("starting", "stopping")]
    return {what: extra for what, extra in found.items() if extra}


def assert_nothing_is_left_over(timeout=90):
    """Clearing up goes on behind the replies, so this waits for it."""
    deadline = time.monotonic() + timeout
    while True:
        User("root").call("Collect")
        try:
            leftovers = find_leftovers()
        except FileNotFoundError as vanished:
            leftovers = {"a file on its way out": vanished.filename}
        if not leftovers:
            return
        assert time.monotonic() < deadline, f"left over: {leftovers}"
        time.sleep(PAUSE_SECONDS)
