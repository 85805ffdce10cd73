# SPDX-License-Identifier: LGPL-2.1-or-later
"""Programs that use the SDKs, as installed from their packages."""

import shutil
from pathlib import Path

SUPPLY = Path("/opt/croft/supplies/sdk")
PYTHON_ENV = {"PYTHONPATH": str(SUPPLY / "python"), "PYTHONDONTWRITEBYTECODE": "1"}


def make_project(sources, folder):
    """Copies programs to where Node finds the package."""
    shutil.copytree(sources, folder, dirs_exist_ok=True)
    folder.chmod(0o755)
    (folder / "node_modules").symlink_to(SUPPLY / "node_modules")
    return folder
