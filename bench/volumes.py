# SPDX-License-Identifier: LGPL-2.1-or-later
"""Volumes: a create with one, reading and writing beside the sandbox's own disk, and sharing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from . import host
from .client import LABEL, Client
from .figures import MEASURES, Figures
from .report import TARGETS, Target

SMALL_FILES = 200
WRITTEN_SHARE = 4

MEASURES.update({
    "volume.plain": ("ms", "create until a file of its own is read"),
    "volume.create": ("ms", "the same with a file of a volume"),
    "volume.disk.read": ("MiB/s", "reading from its own disk"),
    "volume.read": ("MiB/s", "reading from a read-only volume"),
    "volume.disk.write": ("MiB/s", "writing to its own disk, with a sync"),
    "volume.write": ("MiB/s", "the same to a volume"),
    "volume.disk.small": ("ms", "a small file made on its own disk"),
    "volume.small": ("ms", "the same in a volume"),
    "volume.data": ("MiB", "the volume's file"),
    "volume.stored": ("MiB", "stored when many have read it"),
})

TARGETS += [
    Target("volume.create", 3, "volume.plain", "3 x plain"),
    Target("volume.read", 1 / 2, "volume.disk.read", "disk/2"),
    # Each sandbox's own disk is counted too, so this leaves room for those and for no second copy.
    Target("volume.stored", 1.25, "volume.data", "one copy"),
]


@contextmanager
def volume(client: Client) -> Iterator[None]:
    if LABEL in [each["name"] for each in client.rest("GET", "/volumes")["volumes"]]:
        client.rest("DELETE", f"/volumes/{LABEL}")
    client.rest("POST", "/volumes", name=LABEL)
    try:
        yield
    finally:
        client.delete_all()
        client.rest("DELETE", f"/volumes/{LABEL}")


def seconds_of(client: Client, sandbox: str, script: str) -> float:
    """With nothing in the guest's cache. The host's has the file either way."""
    client.run(sandbox, "sudo", "sh", "-c", "sync; echo 3 >/proc/sys/vm/drop_caches")
    started = time.perf_counter()
    client.run(sandbox, "sh", "-ec", script)
    return time.perf_counter() - started


def time_creates(client: Client, figures: Figures) -> None:
    for _ in figures.rounds():
        for key, volumes, file in (("volume.plain", [], "/etc/hostname"),
                                   ("volume.create", [f"{LABEL}:/data:ro"], "/data/note")):
            client.settle()
            with figures.timing(key):
                sandbox = client.create(volumes=volumes)
                client.run(sandbox, "cat", file)
            client.delete(sandbox)


def time_writes(client: Client, figures: Figures, writer: str, mib: int) -> None:
    for _ in figures.few_rounds():
        for key, folder in (("volume.disk", "new"), ("volume", "/data/new")):
            client.run(writer, "mkdir", folder)
            figures.add(f"{key}.write", mib / seconds_of(
                client, writer, f"dd if=/dev/zero of={folder}/0 bs=1M count={mib} conv=fsync"))
            figures.add(f"{key}.small", 1000 / SMALL_FILES * seconds_of(
                client, writer, f"for n in $(seq {SMALL_FILES}); do echo $n >{folder}/$n; done"))
            client.run(writer, "rm", "-r", folder)


def time_reads(client: Client, figures: Figures, mib: int) -> None:
    reader = client.create(volumes=[f"{LABEL}:/data:ro"])
    client.run(reader, "cp", "/data/file", "file")
    client.settle()
    for _ in figures.few_rounds():
        for key, file in (("volume.disk.read", "file"), ("volume.read", "/data/file")):
            figures.add(key, mib / seconds_of(client, reader, f"dd if={file} of=/dev/null bs=1M"))
    client.delete(reader)


def measure_sharing(client: Client, figures: Figures, mib: int, readers: int) -> None:
    client.settle()
    before = host.stored_files()
    for _ in range(readers):
        # Past the guest's cache, or each would take that much of the host's memory.
        client.run(client.create(volumes=[f"{LABEL}:/data:ro"]),
                   "dd", "if=/data/file", "of=/dev/null", "bs=4M", "iflag=direct")
    folder = host.STATE / "volumes" / client.rest("GET", f"/volumes/{LABEL}")["id"]
    figures.add("volume.data", mib)
    figures.add("volume.stored",
                int(host.output("du", "-sm", folder).split()[0]) + host.stored_since(before))


def measure(client: Client, figures: Figures, mib: int, readers: int) -> None:
    with volume(client):
        writer = client.create(volumes=[f"{LABEL}:/data"])
        client.run(writer, "sh", "-ec", "echo note >/data/note; head -c 1M /dev/urandom >block; "
                   f"yes block | head -{mib} | xargs cat | dd of=/data/file bs=1M iflag=fullblock")
        time_writes(client, figures, writer, mib // WRITTEN_SHARE)
        client.delete(writer)
        time_creates(client, figures)
        time_reads(client, figures, mib)
        measure_sharing(client, figures, mib, readers)
