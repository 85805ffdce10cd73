# SPDX-License-Identifier: LGPL-2.1-or-later
"""A context: one kernel, which it replaces when that ends, and the cells that wait for it."""

from __future__ import annotations

from typing import Any

from . import languages, loop, processes
from .client import Client, Refusal, encode, parse_variables
from .kernel import Kernel
from .output import Output, make_error
from .values import TRUNCATED_TYPE

START_SECONDS = 180
# An interrupt is repeated, since a kernel ignores one that comes before the cell has begun.
INTERRUPT_SECONDS = 2
INTERRUPTS_MAX = 5
LOG_BYTES_MAX = 8192
# A process reads these only when it starts.
STARTUP_VARIABLES = ("PYTHON", "LD_", "MPL", "OMP_", "OPENBLAS_", "LC_", "LANG")


def read_machine_id() -> bytes:
    """A copy of a sandbox has another, and a resumed one the same."""
    try:
        with open("/etc/machine-id", "rb", buffering=0) as file:
            return file.read(64)
    except OSError:
        return b""


class Cell:
    def __init__(self, context: Context, client: Client, request: dict[str, Any]) -> None:
        self.client = client
        self.request = request
        self.is_warm_up = request["op"] == "warm"
        self.output = Output(client, request["limits"])
        self.id: str | None = None  # once it is running
        self.began = 0
        self.interrupts = 0
        self.timed_out = False
        self.has_reply = self.is_idle = False
        self.count = 0
        self.error: dict[str, str] | None = None
        self._context = context

    def start_clock(self) -> None:
        if self.request.get("timeoutMs"):
            loop.call_later(self.request["timeoutMs"] / 1000, self._time_out)

    def _time_out(self) -> None:
        self.timed_out = True
        self._context.abandon(self)

    def end(self, restarted: bool) -> None:
        loop.cancel(self._time_out)
        self.output.finish()
        if self.timed_out:
            seconds = self.request["timeoutMs"] / 1000
            if self.id is None:
                value = f"The cell did not run: the context was busy for {seconds:g} s"
            elif self.error is not None and self.error["name"] == "KernelDied":
                value = f"The cell did not stop after {seconds:g} s, so its context's state is lost"
            else:
                value = f"The cell was interrupted after {seconds:g} s"
            self.error = make_error("TimeoutError", value, self.error and [self.error["traceback"]])
        self.client.end(
            {
                "type": "end",
                "error": self.error,
                "context": self._context.name,
                "executionCount": self.count,
                "timedOut": self.timed_out,
                "restarted": restarted,
                "truncated": self.output.truncated,
            }
        )


class Context:
    def __init__(self, name: str, language: str, cwd: str) -> None:
        self.name = name
        self.language = language
        self.cwd = cwd
        self._kernel: Kernel | None = None
        self._running: Cell | None = None
        self._waiting: list[Cell] = []
        self._variables = b""  # as the kernel has them
        self._machine_id = b""  # for which its random state was made
        self._has_state = False
        self._lost_state = False  # and no cell has said so yet
        self._log = b""

    def describe(self) -> dict[str, Any]:
        busy = self._running is not None or bool(self._waiting)
        return {"name": self.name, "language": self.language, "cwd": self.cwd, "busy": busy}

    def start(self, variables: bytes) -> Kernel:
        parsed = parse_variables(variables)
        try:
            self._kernel = Kernel(languages.find(self.language, parsed), self.cwd, parsed, self)
        except OSError as error:
            raise Refusal("wrong_state", f"The {self.language} kernel cannot start: {error}")
        self._variables = variables
        self._machine_id = read_machine_id()
        self._log = b""
        loop.call_later(START_SECONDS, self._give_up_start)
        return self._kernel

    def stop(self, reason: str) -> None:
        """Ends the kernel and all cells."""
        self._close_kernel()
        for cell in filter(None, [self._running, *self._waiting]):
            cell.error = make_error("KernelDied", reason, [self._log.decode(errors="replace")])
            cell.end(restarted=True)
        self._running, self._waiting, self._lost_state = None, [], False

    def _close_kernel(self) -> None:
        loop.cancel(self._give_up_start)
        loop.cancel(self._interrupt)
        if self._kernel is not None:
            self._kernel.close()
        self._kernel, self._has_state = None, False

    def _give_up_start(self) -> None:
        self.stop(f"The kernel did not start in {START_SECONDS} s")

    def reap(self) -> None:
        status = self._kernel.process.poll() if self._kernel is not None else None
        if status is not None:
            self._replace_kernel(processes.describe_end(status))

    def _replace_kernel(self, reason: str) -> None:
        if self._kernel is None or not self._kernel.ready:
            self.stop(f"{reason} as it started")
            return
        self._lost_state |= self._has_state
        self._close_kernel()
        if self._running is not None:
            self._running.error = make_error("KernelDied", f"{reason}. The context's state is lost")
            self._end_running()
        try:
            self.start(self._variables)
        except Refusal as refusal:
            if self._waiting:
                self.stop(str(refusal))

    def _is_stale(self, variables: bytes) -> bool:
        """Whether a kernel that was started ahead of time should have had other variables."""
        if self._has_state or self._running or self._waiting or variables == self._variables:
            return False
        return any(name.startswith(STARTUP_VARIABLES) for name in self._changes(variables))

    def _changes(self, variables: bytes) -> dict[str, str | None]:
        old, new = parse_variables(self._variables), parse_variables(variables)
        return {name: new.get(name) for name in {*old, *new} if old.get(name) != new.get(name)}

    def submit(self, client: Client, request: dict[str, Any]) -> None:
        self.reap()
        if self._is_stale(client.variables):
            self._close_kernel()
        kernel = self._kernel or self.start(client.variables)
        if request.get("env") and not kernel.spec.is_own:
            raise Refusal("invalid_request", f'The {self.language} kernel takes no "env"')

        cell = Cell(self, client, request)
        client.on_leave = lambda: self.abandon(cell)
        client.send(encode({"type": "started"}))
        self._waiting.append(cell)
        if kernel.ready:
            cell.start_clock()
            self._run_next()

    def _run_next(self) -> None:
        if self._running or not self._waiting or self._kernel is None or not self._kernel.ready:
            return
        self._kernel.read_pipes()
        cell = self._running = self._waiting.pop(0)
        machine_id, variables = read_machine_id(), cell.client.variables
        preparation = {
            "changes": self._changes(variables) if variables != self._variables else {},
            "env": cell.request.get("env", {}),
            "reseed": machine_id != self._machine_id,
            "warm": cell.is_warm_up,
            "values": cell.request["limits"]["values"],
        }
        self._machine_id, self._variables = machine_id, variables
        self._has_state |= not cell.is_warm_up
        cell.began = processes.ticks_now()
        code = cell.request["code"].lstrip("\ufeff")
        cell.id = self._kernel.execute(code, not cell.is_warm_up, preparation)

    def _end_running(self) -> None:
        assert self._running is not None
        loop.cancel(self._interrupt)
        # Nobody hears a cell whose client has left.
        is_heard = self._running.client.is_connected and not self._running.is_warm_up
        self._running.end(restarted=self._lost_state)
        self._lost_state &= not is_heard
        self._running = None

    def abandon(self, cell: Cell) -> None:
        if cell is not self._running:
            self._waiting.remove(cell)
            cell.end(restarted=False)
        elif cell.interrupts == 0:
            self._interrupt()

    def _interrupt(self) -> None:
        assert self._running is not None and self._kernel is not None
        if self._running.interrupts == INTERRUPTS_MAX:
            self._replace_kernel("The kernel ignored an interrupt")
            return
        self._running.interrupts += 1
        self._kernel.interrupt(self._running.began)
        loop.call_later(INTERRUPT_SECONDS, self._interrupt)
        self._end_if_done()

    def _end_if_done(self) -> None:
        cell = self._running
        assert cell is not None and self._kernel is not None
        # An interrupt that hits the kernel's own code costs the reply.
        if cell.is_idle and (cell.has_reply or cell.interrupts > 1):
            self._kernel.read_pipes()
            self._end_running()
            self._run_next()

    def on_ready(self) -> None:
        loop.cancel(self._give_up_start)
        self._log = b""
        for cell in self._waiting:
            cell.start_clock()
        self._run_next()

    def on_output(self, stream: str, data: bytes) -> None:
        if self._running is not None:
            self._running.output.write(stream, data)
        elif self._kernel is not None and not self._kernel.ready:
            self._log = (self._log + data)[-LOG_BYTES_MAX:]

    def on_message(self, parent: str, kind: str, content: dict[str, Any]) -> None:
        cell = self._running
        if cell is None or parent != cell.id or self._kernel is None:
            return
        if kind == "stream" and content["name"] in ("stdout", "stderr"):
            cell.output.write(content["name"], content["text"].encode(errors="replace"))
        elif kind in ("execute_result", "display_data", "update_display_data"):
            self._kernel.read_pipes()
            cell.output.truncated |= content["data"].pop(TRUNCATED_TYPE, None) is not None
            cell.output.show(content["data"], main=kind == "execute_result")
        elif kind == "error" or content.get("status") == "error":
            cell.error = make_error(*(content.get(n, "") for n in ("ename", "evalue", "traceback")))

        if kind == "execute_reply":
            cell.has_reply = True
            cell.count = content.get("execution_count") or 0
        elif kind == "status":
            cell.is_idle = content["execution_state"] == "idle"
        self._end_if_done()
