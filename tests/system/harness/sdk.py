# SPDX-License-Identifier: LGPL-2.1-or-later
"""Programs that use the SDKs, as installed from their packages."""

import contextlib
import runpy
import shutil
import tempfile
from pathlib import Path

SUPPLY = Path("/opt/croft/supplies/sdk")
PYTHON = ["python3", "-W", "error"]
NODE = "/opt/croft/supplies/node/node"
PYTHON_ENV = {"PYTHONPATH": str(SUPPLY / "python"), "PYTHONDONTWRITEBYTECODE": "1"}


def make_project(sources, folder):
    """Copies programs to where Node finds the package."""
    shutil.copytree(sources, folder, dirs_exist_ok=True)
    folder.chmod(0o755)
    (folder / "node_modules").symlink_to(SUPPLY / "node_modules")
    return folder


@contextlib.contextmanager
def scenarios():
    """A project of ../sdk, in which each NAME.py has a twin NAME_blocking.py."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = make_project(Path(__file__).parents[1] / "sdk", Path(name))
        unasync = runpy.run_path(str(SUPPLY / "unasync.py"))["unasync"]
        for source in list(folder.glob("*.py")):
            (folder / f"{source.stem}_blocking.py").write_text(unasync(source.read_text()))
        yield folder
