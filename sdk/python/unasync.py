# SPDX-License-Identifier: LGPL-2.1-or-later
"""Makes the blocking client from the asynchronous one, so that only one is written.

What really differs is in croft/_io.py, as pairs: AsyncSocket and Socket, async_sleep and sleep.
Lines keep their numbers, so a traceback in _sync can be read against _async.
"""

import re
import shutil
import sys
from pathlib import Path

RULES = [
    (r"\b(async|await) ", ""),
    (r"\bAsync(?=[A-Z])", ""),
    (r"\basync_", ""),
    (r"\b__a(enter|exit|iter)__\b", r"__\1__"),
    (r"\ba(close|closing|next)\b", r"\1"),
    (r"\basynccontextmanager\b", "contextmanager"),
]


def unasync(source: str) -> str:
    for pattern, replacement in RULES:
        source = re.sub(pattern, replacement, source)
    return source


def generate(package: Path) -> None:
    target = package / "_sync"
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    for path in (package / "_async").glob("*.py"):
        text = unasync(path.read_text("utf-8"))
        (target / path.name).write_text(text + "# Made by unasync.py: edit _async.\n", "utf-8")


if __name__ == "__main__":
    generate(Path(sys.argv[1]))
