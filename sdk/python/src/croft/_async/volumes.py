# SPDX-License-Identifier: LGPL-2.1-or-later
"""Volumes: folders that outlive sandboxes, and that several can share."""

import builtins

from .._config import segment
from .._retry import Retry
from .._wire import Json
from ..models import VolumeInfo
from .files import AsyncFiles
from .transport import AsyncTransport


class AsyncVolume:
    """A handle on a volume. Its files need no sandbox: paths start at its root, with no user."""

    def __init__(self, transport: AsyncTransport, description: Json) -> None:
        self.info = VolumeInfo.from_json(description)
        """As it was last seen: see refresh()."""
        self.id = self.info.id
        self.name = self.info.name
        self._transport = transport
        self._path = f"/volumes/{segment(self.id)}"
        self.files = AsyncFiles(transport, self._path)

    def __repr__(self) -> str:
        return f"<AsyncVolume {self.name} {self.id}>"

    async def refresh(self) -> VolumeInfo:
        self.info = VolumeInfo.from_json(await self._transport.call("GET", self._path))
        return self.info

    async def resize(self, size: int | str) -> VolumeInfo:
        self.info = VolumeInfo.from_json(
            await self._transport.call("PATCH", self._path, {"size": size}))
        return self.info

    async def delete(self) -> None:
        await self._transport.call("DELETE", self._path)


class AsyncVolumes:
    """Volumes, each found by its name or id. One that is attached cannot be deleted."""

    def __init__(self, transport: AsyncTransport) -> None:
        self._transport = transport

    async def create(self, name: str, *, size: int | str | None = None) -> AsyncVolume:
        """The size is in bytes, or like "10G"."""
        return AsyncVolume(self._transport, await self._transport.call(
            "POST", "/volumes", {"name": name, "size": size}, Retry.IF_REFUSED))

    async def list(self) -> builtins.list[AsyncVolume]:
        return [AsyncVolume(self._transport, each)
                for each in await self._transport.pages("/volumes", "volumes")]

    async def get(self, name: str) -> AsyncVolume:
        return AsyncVolume(self._transport,
                           await self._transport.call("GET", f"/volumes/{segment(name)}"))

    async def delete(self, name: str) -> None:
        await self._transport.call("DELETE", f"/volumes/{segment(name)}")
