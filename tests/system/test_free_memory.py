# SPDX-License-Identifier: LGPL-2.1-or-later
"""Memory that a guest no longer needs goes back to the host, and stays out of its copies."""

import pytest

from harness import wait_for
from harness.host import memory_folder
from harness.pressure import MIB, Holder, own_bytes

USED_MIB = 300
LEFT_MIB = 100


@pytest.mark.slow
def test_freed_memory_and_unused_cache_go_back(sandbox):
    def grown():
        return (own_bytes(pid) - before) // MIB

    held = Holder(sandbox, 32).fill()
    pid = sandbox.qemu_pid()
    before = own_bytes(pid)
    sandbox.sh(f"""python3 -c 'import os
used = os.urandom(1 << 20) * {USED_MIB // 2}
open("cached", "wb").write(used)'; sync""")
    assert grown() > USED_MIB - LEFT_MIB
    wait_for(lambda: grown() < LEFT_MIB, "the memory to come back")

    # The pages that were dropped are used again, here and in a copy.
    [copy] = sandbox.fork()
    sandbox.call("Stop")
    stored = (memory_folder("sandboxes", sandbox.id) / "pages").stat().st_size
    assert stored < (32 + LEFT_MIB) * MIB
    assert sandbox.call("Resume")["memoryRestored"]
    zeros = (f"python3 -c 'print(bytes(bytearray({USED_MIB // 3} << 20)).strip(bytes(1)))';"
             " cksum cached")
    assert copy.sh(zeros) == sandbox.sh(zeros) and copy.sh(zeros).startswith("b''")
    assert held.is_whole()


def test_the_guests_kernel_keeps_little_free_memory_to_itself(sandbox):
    """By default its per-processor lists hold about 50 MiB, which are never reported."""
    use = "python3 -c 'import os; os.urandom(1 << 20) * {}'"
    sandbox.sh(use.format(0))
    pid = sandbox.qemu_pid()
    before = own_bytes(pid)
    sandbox.sh(use.format(600))
    wait_for(lambda: own_bytes(pid) - before < 32 * MIB, "the memory to come back")
