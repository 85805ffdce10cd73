# SPDX-License-Identifier: LGPL-2.1-or-later
"""Whether many stopped sandboxes slow a create, or a page of the list.

Creating and cold-stopping thousands of guests takes hours under emulation. So one real sandbox is
cold-stopped and saved, and the others are copies of its records, each with a disk of its own in the
store, over that snapshot. One of them is resumed at the end, to show that they are real.
"""

import secrets
import sqlite3
import time
from contextlib import closing
from typing import Any

from . import host
from .client import LABEL, MANAGER, SERVICE, Client
from .figures import Figures, say

PAGE = 50
HOLDER = "croft-bench"
RECORDS = host.STATE / "records/machine.db"


def call_store(client: Client, method: str, signature: str, *arguments: object) -> Any:
    return client.root_bus.call_blocking(
        "org.croft.Snapshot1", "/org/croft/Snapshot1", "org.croft.Snapshot1.Manager", method,
        signature, arguments)


def open_records() -> sqlite3.Connection:
    records = sqlite3.connect(RECORDS, timeout=60)
    records.execute("PRAGMA foreign_keys = ON")
    records.row_factory = sqlite3.Row
    return records


def add_copies(client: Client, original: str, count: int, labels: dict[str, str]) -> list[str]:
    with closing(open_records()) as records:
        row = dict(records.execute("SELECT * FROM sandboxes WHERE id = ?", [original]).fetchone())
        [base] = records.execute("SELECT disk_item FROM snapshots WHERE sandbox = ?",
                                 [original]).fetchone()
        disks = [str(call_store(client, "CreateDisk", "ssx", HOLDER, base, row["disk"])["id"])
                 for _ in range(count)]
        ids = [secrets.token_hex(10) for _ in disks]
        with records:
            taken = {index for [index] in records.execute("SELECT place FROM sandboxes")}
            indexes = (index for index in range(256, 65000) if index not in taken)
            for sandbox, disk in zip(ids, disks):
                # Without an identity, it is given one when it first runs.
                row.update(id=sandbox, batch=sandbox, name=f"crowd-{sandbox}", disk_item=disk,
                           place=next(indexes), created_at=time.time_ns() // 1000, guest_id=None,
                           host_key=None, host_key_public=None, mac=None)
                records.execute(f"INSERT INTO sandboxes ({', '.join(row)}) "
                                f"VALUES ({', '.join('?' * len(row))})", list(row.values()))
                records.executemany("INSERT INTO pairs VALUES (?, 'label', ?, ?)",
                                    [(sandbox, *pair) for pair in labels.items()])
    # Its pools may have reserved some of those addresses. Collect makes it hold the new disks.
    host.restart_machined()
    client.root_bus.call_blocking(SERVICE, MANAGER, f"{SERVICE}.Manager", "Collect", "a{sv}", [{}],
                                  timeout=240)
    call_store(client, "SetHolds", "sa(ss)", HOLDER, [])
    return ids


def remove_copies(client: Client) -> None:
    """In one step: thousands of deletes would each wait for the disk."""
    with closing(open_records()) as records, records:
        records.execute("DELETE FROM sandboxes WHERE state = 'stopped' AND name = 'crowd-' || id "
                        "AND id IN (SELECT subject FROM pairs WHERE name = ?)", [LABEL])
    call_store(client, "SetHolds", "sa(ss)", HOLDER, [])


def cursor_of_last_page(client: Client, count: int) -> str:
    cursor = ""
    for left in range(count - PAGE, 0, -1000):
        cursor = "&cursor=" + client.rest("GET",
                                          f"/sandboxes?limit={min(left, 1000)}{cursor}")["next"]
    return cursor


def take_samples(client: Client, figures: Figures, size: str, count: int) -> None:
    for _ in figures.rounds(times=2):
        client.settle()
        with figures.timing(f"crowd.{size}.create"):
            sandbox = client.create()
        client.delete(sandbox)

    running = client.create()
    client.settle()
    pages = {"page": ("", PAGE), "last": (cursor_of_last_page(client, count), PAGE),
             "label": (f"&labels={LABEL}=1,crowd={size}", PAGE), "state": ("&state=running", 1)}
    for key, (query, expected) in pages.items():
        for _ in figures.rounds(times=5):
            with figures.timing(f"crowd.{size}.{key}"):
                page = client.rest("GET", f"/sandboxes?limit={PAGE}{query}")["sandboxes"]
            if len(page) < expected:
                raise RuntimeError(f"the {key} page has {len(page)} sandboxes, not {expected}")
    client.delete(running)


def measure(client: Client, figures: Figures, count: int) -> None:
    """The count is at least two pages."""
    with host.settings(DiskOvercommit=100000):
        original = client.create()
        client.rest("POST", f"/sandboxes/{original}/stop", cold=True)
        client.rest("POST", f"/sandboxes/{original}/snapshots", name=LABEL, labels={LABEL: "1"})
        try:
            add_copies(client, original, PAGE, {LABEL: "1", "crowd": "few"})
            take_samples(client, figures, "few", PAGE)
            add_copies(client, original, count - 2 * PAGE, {LABEL: "1"})
            # Those that the label finds come last, behind all the others.
            newest = add_copies(client, original, PAGE, {LABEL: "1", "crowd": "many"})
            say(f"  {count} sandboxes are stopped")
            take_samples(client, figures, "many", count)
            client.rest("POST", f"/sandboxes/{newest[-1]}/resume")
            client.run(newest[-1], "true")
        finally:
            remove_copies(client)
