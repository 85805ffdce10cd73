# SPDX-License-Identifier: LGPL-2.1-or-later
"""Pulls and builds, which run on the host whatever becomes of the client."""

import builtins
from collections import deque
from collections.abc import Callable
from contextlib import aclosing

from .._config import segment, with_query
from .._io import AsyncFlow, async_sleep
from .._wire import Json
from ..errors import BuildError
from ..models import BuildInfo, BuildLine, Image
from .transport import EVENT_SILENCE_SECONDS, AsyncRequest, AsyncTransport

WAIT_SECONDS = 15
# So that a build that prints without pause does not use up the caller's rate of requests.
POLL_SECONDS = 0.2
ERROR_LINES = 20

OnLog = Callable[[BuildLine], object]


class AsyncBuild:
    """A pull or a build. info is what the host last said of it, with its progress."""

    def __init__(self, transport: AsyncTransport, description: Json) -> None:
        self.info = BuildInfo.from_json(description)
        self.id = self.info.id
        self._transport = transport
        self._path = f"/builds/{segment(self.id)}"

    def __repr__(self) -> str:
        return f"<Build {self.id} of {self.info.name}>"

    async def refresh(self) -> BuildInfo:
        self.info = BuildInfo.from_json(await self._transport.call("GET", self._path))
        return self.info

    async def cancel(self) -> BuildInfo:
        """Returns when it has ended. One that had ended already stays as it is."""
        self.info = BuildInfo.from_json(await self._transport.call("POST", f"{self._path}/cancel"))
        return self.info

    async def logs(self, *, after: int = 0, follow: bool = True) -> AsyncFlow[BuildLine]:
        """The lines after that number, each once, until the build ends or, without follow, now."""
        while True:
            target = with_query(f"{self._path}/log", after=after,
                                waitSeconds=WAIT_SECONDS if follow else None)
            page = await self._transport.fetch(
                AsyncRequest("GET", target, timeout=EVENT_SILENCE_SECONDS))
            self.info = BuildInfo.from_json(page["build"])
            for line in page["lines"]:
                after = line["number"]
                yield BuildLine.from_json(line)
            if page["done"] or not (follow or page["lines"]):
                return
            if follow and self.info.ended_at is None:
                await async_sleep(POLL_SECONDS)

    async def wait(self, *, on_log: OnLog | None = None) -> Image:
        """Raises BuildError if it fails or is cancelled."""
        last: deque[str] = deque(maxlen=ERROR_LINES)
        async with aclosing(self.logs()) as lines:
            async for line in lines:
                last.append(line.text)
                if on_log:
                    on_log(line)
        if self.info.state != "ready":
            raise BuildError(self.info, list(last))
        return Image.from_json(
            await self._transport.call("GET", f"/images/{segment(self.info.name)}"))


class AsyncBuilds:
    """Recent pulls and builds. Images.start_pull() and start_build() begin one."""

    def __init__(self, transport: AsyncTransport) -> None:
        self._transport = transport

    async def list(self) -> builtins.list[AsyncBuild]:
        return [AsyncBuild(self._transport, each)
                for each in await self._transport.pages("/builds", "builds")]

    async def get(self, id: str) -> AsyncBuild:
        return AsyncBuild(self._transport,
                          await self._transport.call("GET", f"/builds/{segment(id)}"))

    async def clear_cache(self) -> None:
        await self._transport.call("DELETE", "/build-cache")
