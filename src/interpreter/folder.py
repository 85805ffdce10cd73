# SPDX-License-Identifier: LGPL-2.1-or-later
"""The private folder that has these files, and one folder for each kernel."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

PATH = Path(__file__).parent.parent

_files = {
    path: path.read_bytes()
    for path in [PATH / "__main__.py", *Path(__file__).parent.iterdir()]
    if path.is_file()
}


def make_for_kernel() -> str:
    # systemd-logind empties /dev/shm of a user's files when that user logs out.
    if not PATH.exists():
        PATH.mkdir(0o700)
        for path, text in _files.items():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(text)
    if PATH.lstat().st_uid != os.getuid():
        raise PermissionError(f"{PATH} belongs to another user")
    return tempfile.mkdtemp(dir=PATH)
