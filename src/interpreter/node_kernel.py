# SPDX-License-Identifier: LGPL-2.1-or-later
"""A kernel for JavaScript and TypeScript. node-main.js runs the cells."""

from __future__ import annotations

import json
import os
import sys
import threading
from typing import Any

from . import application, processes
from .wrapper import WrapperKernel, start_child

LANGUAGE = sys.argv[1]
MAIN = os.path.join(os.path.dirname(__file__), "node-main.js")
# In such a script, require() and import() start from the current folder.
SCRIPT = "require(process.argv[1])((a, b) => import(a, b), process.argv.splice(1).slice(1))"


class NodeKernel(WrapperKernel):
    language_info = {"name": LANGUAGE}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        (cells, send), (receive, answers), (interrupts, self._interrupts) = (
            os.pipe() for _ in range(3)
        )
        passed = (cells, answers, interrupts)
        # The first gives Node's own parser. With the second it survives an interrupt in a timer.
        flags = ["--expose-internals", "--no-force-async-hooks-checks"]
        argv = ["node", *flags, "-e", SCRIPT, MAIN, LANGUAGE, *map(str, passed)]
        start_child(argv, pass_fds=passed)
        for descriptor in passed:
            os.close(descriptor)
        self._cells = open(send, "w")
        self._answers = open(receive, "rb")
        self._number = 0  # of the cell, so that a late interrupt does not hit the next
        self._await_end()

    def _await_end(self) -> dict[str, Any] | None:
        for line in self._answers:
            answer = json.loads(line)
            if "bundle" not in answer:
                return answer.get("error")  # type: ignore[no-any-return]
            self.show(answer["bundle"], answer["main"])
        # Node has ended, and this process is about to.
        threading.Event().wait()
        raise AssertionError

    def run(self, code: str) -> dict[str, Any] | None:
        self._number = self._number % 255 + 1
        cell = {"code": code, "number": self._number, **self.preparation}
        print(json.dumps(cell), file=self._cells, flush=True)
        return self._await_end()

    def interrupt(self, started: list[int]) -> None:
        os.write(self._interrupts, bytes([self._number]))
        processes.interrupt(started)


if __name__ == "__main__":
    application.run(NodeKernel)
