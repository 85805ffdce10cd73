# SPDX-License-Identifier: LGPL-2.1-or-later
"""Packages for pip and apt, each with a program that prints the package's name."""

import hashlib
import tempfile
import zipfile
from pathlib import Path

from .process import run

# ../standins/serve.py serves this folder at that URL.
FILES, FILES_URL = Path("/run/standins/files"), "https://public.test/files"


def write_wheel(folder, name, version="1000"):
    info = f"{name}-{version}.dist-info"
    files = {f"{name}.py": f"def main(): print({name!r})\n",
             f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
             f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
             f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
             f"{info}/RECORD": ""}
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in files.items():
            wheel.writestr(member, text)
    return path


def write_apt_repository(folder, name):
    """A flat one, without a signature."""
    control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n"
    deb = folder / f"{name}.deb"
    with tempfile.TemporaryDirectory() as root:
        for path, text in ("DEBIAN/control", control), (f"usr/bin/{name}", f"echo {name}\n"):
            Path(root, path).parent.mkdir(parents=True)
            Path(root, path).write_text(text)
        run("chmod", "-R", "755", root)
        run("dpkg-deb", "--build", root, deb)
    (folder / "Packages").write_text(
        f"{control}Filename: {deb.name}\nSize: {deb.stat().st_size}\n"
        f"SHA256: {hashlib.sha256(deb.read_bytes()).hexdigest()}\n")
