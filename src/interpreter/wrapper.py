# SPDX-License-Identifier: LGPL-2.1-or-later
"""What Jupyter calls a wrapper kernel: ipykernel speaks the protocol, and a child runs the code."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
from typing import Any

from . import application, processes

from ipykernel.kernelbase import Kernel  # isort: skip


def start_child(argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
    """This process ends when the child does, and in the same way."""
    child = subprocess.Popen(argv, preexec_fn=processes.prepare_child, **options)

    def follow() -> None:
        status = child.wait()
        if status < 0:
            os.kill(os.getpid(), -status)
        os._exit(status if status >= 0 else 128 - status)

    threading.Thread(target=follow, daemon=True).start()
    return child


class WrapperKernel(application.Prepared, Kernel):  # type: ignore[misc]
    implementation = "croft"
    implementation_version = "1"
    banner = ""

    def run(self, code: str) -> dict[str, Any] | None:
        """Returns the error, if any, as Jupyter has it."""
        raise NotImplementedError

    def interrupt(self, started: list[int]) -> None:
        """@started are the cell's processes."""
        raise NotImplementedError

    def show(self, bundle: dict[str, Any], main: bool) -> None:
        content = {"data": bundle, "metadata": {}, "execution_count": self.execution_count}
        self.send_response(self.iopub_socket, "execute_result" if main else "display_data", content)

    def pre_handler_hook(self) -> None:
        """A KeyboardInterrupt here would leave the child running."""

    def post_handler_hook(self) -> None:
        pass

    async def do_execute(self, code: str, *arguments: Any, **options: Any) -> dict[str, Any]:
        session, since = os.getpid(), processes.ticks_now()
        signal.signal(
            signal.SIGINT, lambda *_: self.interrupt(processes.list_started(session, since))
        )
        error = self.run(code)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if error is not None:
            self.send_response(self.iopub_socket, "error", error)
        status = "ok" if error is None else "error"
        return {"status": status, "execution_count": self.execution_count, **(error or {})}
