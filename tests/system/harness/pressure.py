# SPDX-License-Identifier: LGPL-2.1-or-later
"""Guests that hold memory, and what the host does about them."""

import contextlib
from pathlib import Path

from .host import query
from .wait import wait_for

MIB = 1 << 20
# It takes the memory on a first signal, and checks every byte of it on each later one.
HOLDER = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
def tell(name, text):
    with open("/dev/shm/new", "w") as file:
        file.write(text)
    os.rename("/dev/shm/new", "/dev/shm/" + name)
block = os.urandom(1 << 20)
tell("pid", str(os.getpid()))
signal.sigwait([signal.SIGUSR1])
held = [b"%8d" % number + block for number in range(int(sys.argv[1]))]
tell("full", "yes")
while signal.sigwait([signal.SIGUSR1]):
    tell("whole", str(all(each.startswith(b"%8d" % number) and each.endswith(block)
                          for number, each in enumerate(held))))
"""


class Holder:
    """A process that holds so many MiB once it is told to. If detached, its sandbox is busy."""

    def __init__(self, sandbox, mib, detached=False):
        self.sandbox = sandbox
        argv = ["python3", "-c", HOLDER, str(mib)]
        if not detached:
            argv = ["sh", "-c", 'setsid "$@" </dev/null >/dev/null 2>&1 &', "sh", *argv]
        sandbox.rest("POST", "/exec", {"command": argv, "detach": detached}, expect=200)
        self.pid = self.read("pid")

    def read(self, name):
        return self.sandbox.sh(f"cd /dev/shm; until [ -e {name} ]; do sleep 0.1; done; cat {name}",
                               timeoutSeconds=240)

    def begin(self):
        """Returns before the memory is taken, so that a stop cuts no command of the test's."""
        self.sandbox.sh(f"(sleep 1; kill -USR1 {self.pid}) >/dev/null 2>&1 &")

    def fill(self):
        self.sandbox.sh(f"kill -USR1 {self.pid}")
        self.read("full")
        return self

    def is_whole(self):
        self.read("full")
        self.sandbox.sh(f"rm -f /dev/shm/whole; kill -USR1 {self.pid}")
        return self.read("whole") == "True"


def own_bytes(pid):
    with contextlib.suppress(OSError):
        _, resident, of_files, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
        return (resident - of_files) * 4096
    return 0


def stops_for_memory(*sandboxes):
    """Those of the sandboxes that were stopped for it, in order, once for each time."""
    by_id = {sandbox.id: sandbox for sandbox in sandboxes}
    rows = query("SELECT sandbox FROM events WHERE type = 'sandbox.stopped' AND reason = 'memory'"
                 " ORDER BY id")
    return [by_id[row[0]] for row in rows if row[0] in by_id]


def wait_for_eviction(sandbox, state="stopped", timeout=120):
    def has_come():
        description = sandbox.describe()
        assert description["state"] != "failed", description
        return (description["state"], description.get("reason")) == (state, "memory")
    wait_for(has_come, f"{sandbox} to be {state} for lack of memory", timeout)
