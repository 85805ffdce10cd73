# SPDX-License-Identifier: LGPL-2.1-or-later
"""One sandbox."""

import base64
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Unpack

from .._config import segment, with_query
from .._io import async_sleep
from .._models import json_fields
from .._options import (
    CodeOptions,
    CommandOptions,
    ForkOptions,
    HostOptions,
    MoveOptions,
    ResumeOptions,
    SnapshotOptions,
    StopOptions,
    UpdateOptions,
)
from .._retry import Retry
from .._wire import Json
from ..errors import (
    CommandError,
    CroftError,
    InvalidRequestError,
    NotFoundError,
    NotListeningError,
    WaitTimeoutError,
    WrongStateError,
)
from ..models import (
    Egress,
    ExecResult,
    Execution,
    Metrics,
    Networks,
    Port,
    ProcessInfo,
    SandboxInfo,
    Snapshot,
)
from .code import AsyncContexts, OnResult, OnText, run_cell
from .commands import AsyncProcess, AsyncSession
from .files import AsyncFiles
from .transport import AsyncTransport

POLL_SECONDS = 0.2
Command = str | Sequence[str]


class AsyncSandbox:
    """A handle on a sandbox. Leaving its scope deletes it, if create or a fork gave the handle."""

    def __init__(self, transport: AsyncTransport, description: Json, *,
                 owned: bool = False) -> None:
        self.info = SandboxInfo.from_json(description)
        """As it was last seen: see refresh()."""
        self.id = self.info.id
        self.name = self.info.name
        self._owned = owned
        self._transport = transport
        self._path = f"/sandboxes/{segment(self.id)}"
        self.files = AsyncFiles(transport, self._path)
        self.contexts = AsyncContexts(transport, self._path)

    def __repr__(self) -> str:
        return f"<AsyncSandbox {self.name} {self.id}>"

    async def __aenter__(self) -> "AsyncSandbox":
        return self

    async def __aexit__(self, _kind: object, raised: BaseException | None, _trace: object) -> None:
        if not self._owned:
            return
        try:
            with suppress(NotFoundError):
                await self.delete()
        except CroftError as error:
            if raised is None:
                raise
            raised.add_note(f"The sandbox {self.name} could not be deleted: {error}")

    async def _change(self, method: str, route: str, fields: Mapping[str, object] | None = None,
                      retry: Retry = Retry.ALWAYS) -> SandboxInfo:
        description = await self._transport.call(method, self._path + route, fields, retry)
        self.info = info = SandboxInfo.from_json(description)
        return info

    async def refresh(self) -> SandboxInfo:
        """Fetches its description, without waking it."""
        return await self._change("GET", "")

    async def _is_listening(self, port: int) -> bool:
        try:
            target = with_query(f"{self._path}/tunnel", port=port)
            websocket = await self._transport.upgrade(target)
            try:
                await websocket.receive()
            finally:
                websocket.close()
        except NotListeningError:
            return False
        return True

    async def wait_until_ready(self, *, port: int | None = None,
                               timeout_seconds: float = 300) -> SandboxInfo:
        """Waits until it runs and, if a port is given, until something listens there."""
        deadline = time.monotonic() + timeout_seconds
        while True:
            info = await self.refresh()
            # One that the host stopped to free memory wakes on any use.
            runs = info.state == "running" or info.reason == "memory"
            if not runs and info.state != "starting":
                reason = f" ({info.reason})" if info.reason else ""
                raise WrongStateError(f"{self.name} is {info.state}{reason}: resume it")
            if runs and (port is None or await self._is_listening(port)):
                return info
            if time.monotonic() >= deadline:
                lack = f"has nothing on port {port}" if runs else "is starting"
                raise WaitTimeoutError(f"After {timeout_seconds} s, {self.name} still {lack}")
            await async_sleep(POLL_SECONDS)

    async def update(self, **options: Unpack[UpdateOptions]) -> SandboxInfo:
        """The labels replace all that it has. Times count from now, and 0 is never."""
        return await self._change("PATCH", "", json_fields(UpdateOptions, options))

    async def delete(self) -> None:
        await self._transport.call("DELETE", self._path)

    async def exec(self, command: Command, *, stdin: str | bytes | None = None,
                   check: bool = False, idempotency_key: str | None = None,
                   **options: Unpack[CommandOptions]) -> ExecResult:
        """Runs a shell command, or an exact argument list, to its end.

        It runs once, even if the connection is lost. With check, a failure raises CommandError.
        """
        fields = {**json_fields(CommandOptions, options), "command": command, "encoding": "base64"}
        if stdin is not None:
            data = stdin.encode() if isinstance(stdin, str) else stdin
            fields |= {"stdin": base64.b64encode(data).decode(), "stdinEncoding": "base64"}
        answer = await self._transport.call_idempotent(f"{self._path}/exec", fields,
                                                       idempotency_key, is_command=True)
        stdout, stderr = (base64.b64decode(answer.pop(name)) for name in ("stdout", "stderr"))
        result = ExecResult.from_json(answer, stdout_bytes=stdout, stderr_bytes=stderr)
        if check and result.exit_code != 0:
            raise CommandError(result)
        return result

    async def stream(self, command: Command, *, stdin: bool = False,
                     terminal: tuple[int, int] | None = None,
                     **options: Unpack[CommandOptions]) -> AsyncSession:
        """Starts a command whose output, of any size, comes as it is written.

        With stdin, or a terminal of (rows, columns), it takes input.
        """
        fields = {**json_fields(CommandOptions, options), "command": command,
                  "noStdin": not (stdin or terminal)}
        if terminal:
            fields |= {"terminal": True, "rows": terminal[0], "columns": terminal[1]}
        websocket = await self._transport.upgrade(f"{self._path}/exec")
        session = AsyncSession(websocket)
        try:
            await websocket.send_json(fields)
            await session._begin()
        except BaseException:
            session.close()
            raise
        return session

    async def spawn(self, command: Command, *, stdin: bool | str | bytes | None = None,
                    terminal: tuple[int, int] | None = None, idempotency_key: str | None = None,
                    **options: Unpack[CommandOptions]) -> AsyncProcess:
        """Starts a detached command, once.

        stdin is all of its input. With True, or a terminal of (rows, columns), write to it later.
        """
        data = None if isinstance(stdin, bool) else stdin
        if data is not None and idempotency_key is not None:
            raise InvalidRequestError("A repeated idempotency_key would send stdin twice: have the "
                                      "command read a file")
        fields = {**json_fields(CommandOptions, options), "command": command, "detach": True}
        if stdin or data is not None:
            fields["keepStdin"] = True
        if terminal:
            fields |= {"terminal": True, "rows": terminal[0], "columns": terminal[1]}
        answer = await self._transport.call_idempotent(f"{self._path}/exec", fields,
                                                       idempotency_key, is_command=True)
        process = self.process(answer["pid"])
        if data is not None:
            await process._feed(data)
        return process

    def process(self, pid: int) -> AsyncProcess:
        """A handle on a detached command that was started earlier, by anyone."""
        return AsyncProcess(self._transport, self._path, pid)

    async def processes(self) -> list[ProcessInfo]:
        found = await self._transport.pages(f"{self._path}/processes", "processes")
        return [ProcessInfo.from_json(each) for each in found]

    async def run_code(self, code: str, *, on_stdout: OnText | None = None,
                       on_stderr: OnText | None = None, on_result: OnResult | None = None,
                       **options: Unpack[CodeOptions]) -> Execution:
        """Runs a cell in a context that keeps its state. Its exception is the result's error.

        The callbacks get its output as it comes. Giving up interrupts the cell.
        """
        fields = {**json_fields(CodeOptions, options), "code": code}
        return await run_cell(self._transport, self._path, fields, on_stdout, on_stderr, on_result)

    async def suspend(self) -> SandboxInfo:
        return await self._change("POST", "/suspend", {})

    async def stop(self, *, cold: bool = False, **options: Unpack[StopOptions]) -> SandboxInfo:
        """Frees the virtual machine. Its memory is saved, unless cold."""
        return await self._change("POST", "/stop",
                                  {"cold": cold, **json_fields(StopOptions, options)})

    async def resume(self, **options: Unpack[ResumeOptions]) -> SandboxInfo:
        """The answer has memory_restored and resume_reason."""
        return await self._change("POST", "/resume", json_fields(ResumeOptions, options))

    async def move(self, host: str | None = None, **options: Unpack[MoveOptions]) -> SandboxInfo:
        """Moves it with its memory to that host of the cluster, or to one that has room."""
        fields = {"host": host, **json_fields(MoveOptions, options)}
        return await self._change("POST", "/move", fields, Retry.IF_REFUSED)

    async def reboot(self) -> SandboxInfo:
        return await self._change("POST", "/reboot", {}, Retry.IF_REFUSED)

    async def rollback(self, snapshot: str) -> SandboxInfo:
        return await self._change("POST", "/rollback", {"snapshot": snapshot}, Retry.IF_REFUSED)

    async def fork(self, name: str | None = None, *, idempotency_key: str | None = None,
                   **options: Unpack[ForkOptions]) -> "AsyncSandbox":
        """Copies its memory, processes and disk at one instant."""
        [copy] = await self.fork_many(1, name, idempotency_key=idempotency_key, **options)
        return copy

    async def fork_many(self, count: int, name: str | None = None, *,
                        idempotency_key: str | None = None,
                        **options: Unpack[ForkOptions]) -> list["AsyncSandbox"]:
        """Makes all the copies, of the same instant, or none."""
        fields = {"count": count, "name": name, **json_fields(ForkOptions, options)}
        answer = await self._transport.call_idempotent(f"{self._path}/fork", fields,
                                                       idempotency_key)
        return [AsyncSandbox(self._transport, copy, owned=True) for copy in answer["sandboxes"]]

    async def snapshot(self, name: str, *, memory: bool = False, idempotency_key: str | None = None,
                       **options: Unpack[SnapshotOptions]) -> Snapshot:
        fields = {"name": name, "memory": memory, **json_fields(SnapshotOptions, options)}
        return Snapshot.from_json(await self._transport.call_idempotent(
            f"{self._path}/snapshots", fields, idempotency_key))

    async def attach(self, volume: str, path: str, *, read_only: bool = False) -> SandboxInfo:
        """Mounts a volume, given by its name or id."""
        return await self._change("PUT", f"/volumes/{segment(volume)}",
                                  {"path": path, "readOnly": read_only}, Retry.IF_REFUSED)

    async def detach(self, volume: str) -> SandboxInfo:
        # A repeat would find nothing, and so could not give the sandbox.
        return await self._change("DELETE", f"/volumes/{segment(volume)}", None, Retry.IF_REFUSED)

    async def networks(self) -> Networks:
        return Networks.from_json(await self._transport.call("GET", f"{self._path}/networks"))

    async def set_networks(self, networks: Sequence[str]) -> Networks:
        return Networks.from_json(
            await self._transport.call("PUT", f"{self._path}/networks", {"networks": networks}))

    async def egress(self) -> Egress:
        return Egress.from_json(await self._transport.call("GET", f"{self._path}/egress"))

    async def set_egress(self, egress: str | Sequence[str]) -> Egress:
        """Takes "open", "none", or a list of domains, *.domains, addresses and CIDRs."""
        return Egress.from_json(
            await self._transport.call("PUT", f"{self._path}/egress", {"egress": egress}))

    async def host(self, port: int, **options: Unpack[HostOptions]) -> Port:
        """Gives a port an HTTPS URL, which has its token unless it is public."""
        fields = {"port": port, **json_fields(HostOptions, options)}
        return Port.from_json(await self._transport.call("POST", f"{self._path}/ports", fields))

    async def unhost(self, port: int) -> None:
        await self._transport.call("DELETE", f"{self._path}/ports/{segment(port)}")

    async def ports(self) -> list[Port]:
        found = await self._transport.pages(f"{self._path}/ports", "ports")
        return [Port.from_json(each) for each in found]

    async def metrics(self) -> Metrics:
        return Metrics.from_json(await self._transport.call("GET", f"{self._path}/metrics"))
