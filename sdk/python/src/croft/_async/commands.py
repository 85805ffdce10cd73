# SPDX-License-Identifier: LGPL-2.1-or-later
"""Running commands: streamed ones, and detached ones."""

import base64
from collections import deque
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from .._config import segment, with_query
from .._io import AsyncFlow, AsyncLock, AsyncSource
from .._retry import Retry
from .._wire import OutputDecoder, parse_object
from ..errors import (
    ConnectionLostError,
    CroftError,
    InvalidRequestError,
    NotFoundError,
    OutputLostError,
    WrongStateError,
)
from ..models import Exit, Output, ProcessInfo
from .transport import AsyncTransport
from .websocket import AsyncWebSocket

TAG_STDOUT = b"\x01"


class AsyncSession:
    """A streamed command. Iterate over it for its output; it waits while nobody does.

    It lives as long as its connection: leaving its scope kills it.
    """

    def __init__(self, websocket: AsyncWebSocket) -> None:
        self.pid: int | None = None
        """None if it could not start."""
        self._websocket = websocket
        self._decoder = OutputDecoder(hold=False)
        self._pending: deque[Output] = deque()
        self._end: Exit | CroftError | None = None
        self._reading = AsyncLock()

    async def _read(self) -> None:
        try:
            message = await self._websocket.receive()
        except CroftError as error:
            self._end = error
        else:
            if isinstance(message, bytes):
                is_stdout = message.startswith(TAG_STDOUT)
                self._pending += self._decoder.feed("stdout" if is_stdout else "stderr",
                                                    message[1:])
            elif message.get("type") == "started":
                self.pid = message.get("pid")
            elif message.get("type") == "exit":
                self._end = Exit.from_json(message)
        if self._end:
            self._pending += self._decoder.flush()
            self.close()

    async def _begin(self) -> None:
        await self._read()
        if isinstance(self._end, CroftError):
            raise self._end

    async def _next(self) -> Output | Exit:
        async with self._reading:
            while not self._pending:
                if isinstance(self._end, CroftError):
                    raise self._end
                if self._end:
                    return self._end
                await self._read()
            return self._pending.popleft()

    async def __aiter__(self) -> AsyncIterator[Output]:
        while isinstance(item := await self._next(), Output):
            yield item

    async def wait(self) -> Exit:
        """Waits for the end, and drops the output that nobody has read."""
        while isinstance(item := await self._next(), Output):
            pass
        return item

    # A command may end without reading its input, so a failure to send is left to the reader, who
    # learns whether it ended or was cut off.
    async def _send_control(self, **fields: object) -> None:
        with suppress(ConnectionLostError):
            await self._websocket.send_json(fields)

    async def write(self, data: str | bytes) -> None:
        """Waits while the command is not reading, so read its output meanwhile."""
        with suppress(ConnectionLostError):
            await self._websocket.send_bytes(data.encode() if isinstance(data, str) else data)

    async def close_stdin(self) -> None:
        await self._send_control(type="eof")

    async def kill(self, signal: str | int = "TERM") -> None:
        await self._send_control(type="signal", signal=signal)

    async def resize(self, rows: int, columns: int) -> None:
        await self._send_control(type="resize", rows=rows, columns=columns)

    def close(self) -> None:
        """Kills the command, if it still runs."""
        self._websocket.close()

    async def __aenter__(self) -> "AsyncSession":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


class AsyncProcess:
    """A detached command. It and its output stay in the sandbox, whatever becomes of the client."""

    def __init__(self, transport: AsyncTransport, sandbox_path: str, pid: int) -> None:
        self.pid = pid
        self._transport = transport
        self._path = f"{sandbox_path}/processes/{segment(pid)}"

    def __repr__(self) -> str:
        return f"<AsyncProcess {self.pid}>"

    async def status(self) -> ProcessInfo:
        return ProcessInfo.from_json(await self._transport.call("GET", self._path))

    async def kill(self, signal: str | int = "TERM") -> None:
        target = with_query(self._path, signal=signal)
        await self._transport.call("DELETE", target, retry=Retry.IF_REFUSED)

    async def _send(self, data: str | bytes | AsyncSource, *, close: bool) -> None:
        await self._transport.upload("POST", with_query(f"{self._path}/input", close=close),
                                     data.encode() if isinstance(data, str) else data,
                                     Retry.IF_REFUSED)

    async def write(self, data: str | bytes | AsyncSource) -> None:
        """For one that has stdin=True or a terminal. Waits while the command is not reading."""
        await self._send(data, close=False)

    async def close_stdin(self) -> None:
        await self._send(b"", close=True)

    async def resize(self, rows: int, columns: int) -> None:
        await self._transport.call("POST", f"{self._path}/resize",
                                   {"rows": rows, "columns": columns})

    async def _feed(self, data: str | bytes) -> None:
        """Sends all of its input."""
        try:
            await self._send(data, close=True)
        except (InvalidRequestError, NotFoundError, WrongStateError):
            # A command need not read its input. If the sandbox is at fault, this raises too.
            await self.status()
        except BaseException:
            # The caller gets no handle, and the command would wait for the rest for ever.
            with suppress(CroftError):
                await self.kill("KILL")
            raise

    async def _follow(self, offset: int, skip_lost: bool) -> AsyncFlow[Output | Exit]:
        decoder = OutputDecoder(offset, hold=True)

        def target() -> str:
            return with_query(f"{self._path}/output", offset=decoder.offset, encoding="base64")

        async with aclosing(self._transport.follow(target)) as events:
            async for event in events:
                if event.name not in ("stdout", "stderr", "exit"):
                    continue
                body = parse_object(event.data)
                start = int(body.get("offset", event.id or 0))
                if start > decoder.offset or event.name == "exit":
                    for output in decoder.flush():
                        yield output
                if start > decoder.offset and not skip_lost:
                    error = OutputLostError(f"The sandbox no longer has the output from byte "
                                            f"{decoder.offset} to {start}: pass skip_lost=True")
                    error.offset = start
                    raise error
                decoder.offset = start
                if event.name == "exit":
                    yield Exit.from_json(body)
                    return
                data = base64.b64decode(body["data"])
                for output in decoder.feed("stdout" if event.name == "stdout" else "stderr", data):
                    yield output

    async def output(self, offset: int = 0, *, skip_lost: bool = False) -> AsyncFlow[Output]:
        """The output from a byte offset until the command ends, across lost connections."""
        async with aclosing(self._follow(offset, skip_lost)) as items:
            async for item in items:
                if isinstance(item, Output):
                    yield item

    async def wait(self) -> Exit:
        status = await self.status()
        if status.exit_code is not None:
            return Exit.from_json(status.raw)
        async with aclosing(self._follow(status.output_bytes, skip_lost=True)) as items:
            while isinstance(item := await anext(items), Output):
                pass
            return item
