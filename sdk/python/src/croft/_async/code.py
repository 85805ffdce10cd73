# SPDX-License-Identifier: LGPL-2.1-or-later
"""The interpreter: cells, and the contexts that keep their state."""

import builtins
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import Unpack

from .._config import segment
from .._models import json_fields
from .._options import ContextOptions
from .._retry import Retry
from .._wire import Json, encode, error_from_json, lost, parse_object
from ..models import CodeContext, CodeResult, Execution
from .transport import AsyncRequest, AsyncTransport

OnText = Callable[[str], object]
OnResult = Callable[[CodeResult], object]


async def notify(callback: Callable[..., object] | None, value: object) -> None:
    if callback and isinstance(outcome := callback(value), Awaitable):
        await outcome


async def run_cell(transport: AsyncTransport, sandbox_path: str, fields: Mapping[str, object],
                   on_stdout: OnText | None, on_stderr: OnText | None,
                   on_result: OnResult | None) -> Execution:
    # A cell changes its context, so it is never sent twice. It may be silent for hours.
    request = AsyncRequest("POST", f"{sandbox_path}/code", encode(fields), Retry.IF_REFUSED, None,
                           {"Content-Type": "application/json"})
    if not (on_stdout or on_stderr or on_result):
        return Execution.from_json(await transport.fetch(request))

    request.target += "/stream"
    texts: dict[str, list[str]] = {"stdout": [], "stderr": []}
    results: list[Json] = []
    async with aclosing(transport.events(request)) as events:
        async for event in events:
            if event.name in texts:
                texts[event.name].append(text := parse_object(event.data)["data"])
                await notify(on_stdout if event.name == "stdout" else on_stderr, text)
            elif event.name == "result":
                results.append(parse_object(event.data))
                await notify(on_result, CodeResult.from_json(results[-1]))
            elif event.name == "error":
                raise error_from_json(parse_object(event.data))
            elif event.name == "end":
                whole = {name: "".join(parts) for name, parts in texts.items()}
                return Execution.from_json({**parse_object(event.data), **whole,
                                            "results": results})
    raise lost("the events ended")


class AsyncContexts:
    """A sandbox's contexts, each with its own kernel. run_code() makes the one that it names."""

    def __init__(self, transport: AsyncTransport, sandbox_path: str) -> None:
        self._transport = transport
        self._path = f"{sandbox_path}/contexts"

    async def create(self, name: str | None = None,
                     **options: Unpack[ContextOptions]) -> CodeContext:
        fields = {"name": name, **json_fields(ContextOptions, options)}
        return CodeContext.from_json(
            await self._transport.call("POST", self._path, fields, Retry.IF_REFUSED))

    async def list(self) -> builtins.list[CodeContext]:
        return [CodeContext.from_json(each)
                for each in await self._transport.pages(self._path, "contexts")]

    async def restart(self, name: str) -> CodeContext:
        """Gives it a new kernel, without the old one's state."""
        return CodeContext.from_json(await self._transport.call(
            "POST", f"{self._path}/{segment(name)}/restart", retry=Retry.IF_REFUSED))

    async def delete(self, name: str) -> None:
        await self._transport.call("DELETE", f"{self._path}/{segment(name)}")
