# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs one of our kernels. Import this before ipykernel, to keep out what none of them uses."""

from __future__ import annotations

import logging
import os
import sys
from typing import Any

UNUSED = ("debugpy", "jedi")

sys.modules.update(dict.fromkeys(UNUSED))  # type: ignore[arg-type]
from ipykernel.kernelapp import IPKernelApp  # noqa: E402


class Application(IPKernelApp):  # type: ignore[misc]
    # Output stays on the server's pipes, so that of the kernel and its children keeps its order.
    outstream_class = None


class Prepared:
    """A mixin for a kernel class: it has the metadata that the server sent with the cell."""

    preparation: dict[str, Any] = {}

    def init_metadata(self, parent: dict[str, Any]) -> dict[str, Any]:
        if not self.preparation:
            for name in UNUSED:
                sys.modules.pop(name, None)
        self.preparation = parent["metadata"]["croft"]
        return {}

    def _publish_execute_input(self, *arguments: Any) -> None:
        """The server has no use for an echo of the code."""

    def _publish_status(self, status: str, *arguments: Any, **options: Any) -> None:
        """Nor for "busy". Each message costs a tenth of a small cell's time."""
        if status != "busy":
            super()._publish_status(status, *arguments, **options)  # type: ignore[misc]


def run(kernel_class: type) -> None:
    connection_file = sys.argv[-1]
    folder = os.path.dirname(connection_file)
    del sys.argv[1:]
    application = Application.instance(kernel_class=kernel_class)
    application.initialize(
        [
            f"--f={connection_file}",
            f"--ipython-dir={folder}",
            "--log-level=CRITICAL",
            "--HistoryManager.enabled=False",
            "--InteractiveShell.xmode=Plain",
        ]
    )
    application.kernel._execute_sleep = 0
    # The flag only keeps its records from being printed.
    application.log.setLevel(logging.CRITICAL)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(  # type: ignore[attr-defined]
            encoding="utf-8", errors="backslashreplace", line_buffering=True
        )
    application.start()
