# SPDX-License-Identifier: LGPL-2.1-or-later
"""A state filesystem that is small enough to fill."""

import contextlib
import os
import shutil

from .host import kept_down, systemctl
from .leftovers import STATE, STORE
from .process import run

FILLER = STATE / "filler"


def with_the_host_closed(change):
    try:
        systemctl("stop", "croft-sandboxes.service")
        with kept_down("croft-machined.service", "croft-snapshotd.service"):
            change()
    finally:
        systemctl("start", "croft-sandboxes.service")


def leave_free(size):
    """None gives all the room back."""
    FILLER.unlink(missing_ok=True)
    if size is not None:
        # A writer may take some of it first.
        run("fallocate", "--length", shutil.disk_usage(STATE).free - size, FILLER, check=False)
        if size == 0:
            # Its refusal is the proof: others may free something right afterwards.
            assert b"No space left" in run("dd", "if=/dev/zero", f"of={FILLER}", "bs=4K",
                                           "oflag=append", "conv=notrunc", check=False).stderr
        else:
            assert shutil.disk_usage(STATE).free <= size + (1 << 20)


def allocate_templates(item="*"):
    """A full tmpfs, unlike a disk, kills a QEMU that reads a hole in its template's memory."""
    for ram in STORE.glob(f"{item}/ram"):
        with ram.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, ram.stat().st_size)


@contextlib.contextmanager
def small_filesystem(room):
    """Works on a copy of the state, in memory, with so many bytes free."""
    def mount_copy():
        used = int(run("du", "--summarize", "--block-size=1", STATE).text.split()[0])
        original = os.open(STATE, os.O_DIRECTORY)
        run("mount", "-t", "tmpfs", "-o", f"size={used + room},mode=711", "tmpfs", STATE)
        try:
            run("cp", "-a", "--sparse=always", f"/proc/{os.getpid()}/fd/{original}/.", STATE)
        finally:
            os.close(original)

    try:
        with_the_host_closed(mount_copy)
        yield
    finally:
        if STATE.is_mount():
            leave_free(None)
            with_the_host_closed(lambda: run("umount", "--lazy", STATE))
