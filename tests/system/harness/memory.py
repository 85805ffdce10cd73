# SPDX-License-Identifier: LGPL-2.1-or-later
"""What Croft's processes hold: memory and descriptors."""

import contextlib
import re
import threading
from collections import Counter
from pathlib import Path

from .host import main_pid
from .process import run

GROWTH_MAX_KIB = 32 * 1024
SAMPLE_SECONDS = 0.2


def anonymous_memory():
    """KiB by name and process id, for each of Croft's processes on the host."""
    found = {}
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if match := re.match(r"Name:\t(croft.*)\n(?s:.*)RssAnon:\s*(\d+)", status.read_text()):
                found[match[1], status.parent.name] = int(match[2])
    return found


def count_descriptors():
    """By service and kind, without those that follow demand: of machines and of the databases."""
    found = Counter()
    for unit in ("croft-machined", "croft-snapshotd", "croft-networkd", "croft-gatewayd"):
        listing = run("find", f"/proc/{main_pid(unit)}/fd/", "-type", "l", "-printf", r"%l\n",
                      check=False).text
        found.update((unit, re.sub(r"\[\d+\]", "", target)) for target in listing.splitlines()
                     if not re.search(r"pidfd|\.db(-wal)?$", target))
    return found


@contextlib.contextmanager
def flat_memory(sandbox):
    """Checks that a transfer is streamed, and not gathered in some process on its way."""
    before, growth, done = anonymous_memory(), {}, threading.Event()

    def watch():
        while not done.wait(SAMPLE_SECONDS):
            for process, size in anonymous_memory().items():
                growth[process] = max(growth.get(process, 0), size - before.get(process, 0))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    growth["agent"] = int(sandbox.sh("grep VmHWM /proc/$PPID/status").split()[1])
    assert max(growth.values()) < GROWTH_MAX_KIB, growth
