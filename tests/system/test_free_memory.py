# SPDX-License-Identifier: LGPL-2.1-or-later
"""Memory that a guest no longer needs goes back to the host, and stays out of its copies."""

from harness import wait_for
from harness.host import memory_folder
from harness.pressure import MIB, Holder, own_bytes

USED_MIB = 300
# Less than the guest's kernel would keep on its per-processor lists by default.
LEFT_MIB = 48


def test_freed_memory_and_unused_cache_go_back(sandbox):
    def grown():
        return (own_bytes(pid) - before) // MIB

    held = Holder(sandbox, 32).fill()
    pid = sandbox.qemu_pid()
    before = own_bytes(pid)
    sandbox.sh(f"""python3 -c 'import os
used = os.urandom(1 << 20) * {USED_MIB // 2}
open("cached", "wb").write(used)'; sync""")
    assert grown() > USED_MIB * 2 // 3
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
