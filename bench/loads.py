# SPDX-License-Identifier: LGPL-2.1-or-later
"""The work that is done in guests, the same for Croft and for its baselines."""

from .figures import MIB

# How long a guest is left alone before its memory counts as idle.
IDLE_SECONDS = 5
TRANSFER_BYTES = 64 * MIB


def fill(path: str, mib: int) -> tuple[str, ...]:
    """A command that writes a file of bytes that no layer can skip as zeros."""
    return ("python3", "-c", "import os\n"
            f"block, file = os.urandom({MIB}), os.open({path!r}, os.O_WRONLY | os.O_CREAT)\n"
            f"for _ in range({mib}): os.write(file, block)\n"
            "os.fsync(file)")


def use_memory(mib: int) -> tuple[str, ...]:
    """A command that fills that many MiB of its own memory, and exits."""
    return ("python3", "-c", f"import os; held = os.urandom({MIB}) * {mib}")


CHANGE_MEMORY = fill("/dev/shm/changed", 256)
