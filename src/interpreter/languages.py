# SPDX-License-Identifier: LGPL-2.1-or-later
"""Finds the kernel for a language."""

from __future__ import annotations

import shutil
import sys
from typing import NamedTuple

from . import folder
from .client import Refusal

ALIASES = {"py": "python", "python3": "python", "js": "javascript", "ts": "typescript"}
# The module of each of our kernels, the program that it needs, and that program's package.
OWN = {
    "python": ("python_kernel", sys.executable, "python3"),
    "javascript": ("node_kernel", "node", "nodejs"),
    "typescript": ("node_kernel", "node", "nodejs"),
    "bash": ("bash_kernel", "bash", "bash"),
}


class Spec(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    is_own: bool
    interrupt_mode: str  # Jupyter's "signal" or "message"; a "wrapper" passes the signal on itself


def normalize(language: str) -> str:
    return ALIASES.get(language.lower(), language.lower())


def is_installed(language: str, variables: dict[str, str]) -> bool:
    return shutil.which(OWN[language][1], path=variables.get("PATH")) is not None


def find(language: str, variables: dict[str, str]) -> Spec:
    if language not in OWN:
        return _find_other(language)
    module, program, package = OWN[language]
    if not is_installed(language, variables):
        raise Refusal(
            "wrong_state",
            f'The sandbox has no {program}: install the package {package}, or use the image "code"',
        )
    argv = [sys.executable, str(folder.PATH), module, language, "{connection_file}"]
    return Spec(argv, {}, True, "signal" if language == "python" else "wrapper")


def _find_other(language: str) -> Spec:
    # It takes long to load.
    from jupyter_client.kernelspec import KernelSpecManager

    for name, found in sorted(KernelSpecManager().get_all_specs().items()):
        spec = found["spec"]
        if language in (name.lower(), spec["language"].lower()):
            argv = [word.replace("{resource_dir}", found["resource_dir"]) for word in spec["argv"]]
            return Spec(argv, spec["env"], False, spec.get("interrupt_mode", "signal"))
    raise Refusal(
        "wrong_state",
        f'The sandbox has no kernel for "{language}": use python, javascript, typescript or bash, '
        "or install a Jupyter kernel for it",
    )
