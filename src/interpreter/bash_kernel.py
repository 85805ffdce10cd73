# SPDX-License-Identifier: LGPL-2.1-or-later
"""A kernel for bash. The shell is interactive, since only such a one survives an interrupt."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
import threading
from typing import Any

from . import application, processes
from .wrapper import WrapperKernel, start_child

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

# Under "set -e" a failure ends the cell, one function at a time, and not the shell.
SETUP = r"""
exec {__croft_report}>&%(report)d %(report)d>&- 2>&%(errors)d %(errors)d>&-
set -E +H +m +o history
unset HISTFILE MAILCHECK
trap '{ __croft_status=$?
    if [[ $BASHPID == "$$" && ($- == *e* || $__croft_failed) ]]; then
        set +e; __croft_failed=1; ((${#BASH_SOURCE[@]} == 0)) || return $__croft_status
    fi; } 2>/dev/null' ERR
__croft_cell=0 __croft_failed=
readonly PROMPT_COMMAND='{ builtin echo "$__croft_cell $?" >&$__croft_report
    set +e; PS1= __croft_failed=; } 2>/dev/null'
"""


def _assign(name: str, value: str) -> str:
    return f"{name}={shlex.quote(value)}"


class BashKernel(WrapperKernel):
    language_info = {"name": "bash"}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._scripts = {name: tempfile.TemporaryFile(dir="/dev/shm") for name in ("run", "cell")}
        reports, report = os.pipe()
        errors = os.dup(2)
        self._reports = open(reports)
        self._cells = 0
        # At first it complains that it has no terminal.
        self._shell = start_child(
            ["bash", "--norc", "--noediting", "-i"],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=(report, errors),
        )
        os.close(report)
        os.close(errors)
        self._source(SETUP % {"report": report, "errors": errors})

    def _write(self, name: str, text: str) -> str:
        path = f"/proc/{os.getpid()}/fd/{self._scripts[name].fileno()}"
        with open(path, "wb") as file:
            file.write(text.encode(errors="surrogateescape"))
        return path

    def _source(self, script: str) -> int:
        assert self._shell.stdin is not None
        self._shell.stdin.write(f"builtin source {self._write('run', script)}\n".encode())
        self._shell.stdin.flush()
        for line in self._reports:
            cell, status = map(int, line.split())
            if cell == self._cells:
                return status
        # The shell has ended, and this process is about to.
        threading.Event().wait()
        raise AssertionError

    def run(self, code: str) -> dict[str, Any] | None:
        self._cells += 1
        lines = [f"__croft_cell={self._cells}"]
        for name, value in self.preparation["changes"].items():
            if NAME.fullmatch(name):
                lines.append(f"unset {name}" if value is None else f"export {_assign(name, value)}")
        if self.preparation["reseed"]:
            lines.append(f"RANDOM={int.from_bytes(os.urandom(3), 'little')}")
        own = " ".join(_assign(name, value) for name, value in self.preparation["env"].items())
        cell = self._write("cell", code.replace("\r\n", "\n"))
        status = self._source("\n".join([*lines, f"{own} source {cell} </dev/null"]))
        return {"ename": "ExitStatus", "evalue": str(status), "traceback": []} if status else None

    def interrupt(self, started: list[int]) -> None:
        # The shell first, or it would go on to the next command.
        processes.interrupt([self._shell.pid, *started])


if __name__ == "__main__":
    application.run(BashKernel)
