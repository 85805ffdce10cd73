# SPDX-License-Identifier: LGPL-2.1-or-later
"""The files of a sandbox, or of a volume."""

import builtins
import os
from typing import Any

from .._config import with_query
from .._io import AsyncFlow, AsyncSource
from .._retry import Retry
from ..models import FileEntry, FileInfo
from .transport import AsyncTransport

GuestPath = str | bytes | os.PathLike[str]


def mode_of(entry: dict[str, Any]) -> int:
    return int(entry["mode"], 8)


class AsyncFiles:
    """In a sandbox, a relative path starts where commands do, and ~ is the user's home."""

    def __init__(self, transport: AsyncTransport, owner_path: str) -> None:
        self._transport = transport
        self._path = owner_path

    def _target(self, route: str, path: GuestPath, user: str | None, **query: object) -> str:
        return with_query(f"{self._path}/{route}", path=os.fspath(path), user=user, **query)

    async def read_text(self, path: GuestPath, *, user: str | None = None, encoding: str = "utf-8",
                        errors: str = "strict") -> str:
        return (await self.read_bytes(path, user=user)).decode(encoding, errors)

    async def read_bytes(self, path: GuestPath, *, user: str | None = None) -> bytes:
        return await self._transport.download_whole(self._target("files", path, user))

    def read_stream(self, path: GuestPath, *, user: str | None = None) -> AsyncFlow[bytes]:
        """Raises if the transfer is cut off, so a stream that ends normally is complete."""
        return self._transport.download(self._target("files", path, user))

    async def write(self, path: GuestPath, data: str | bytes | AsyncSource, *,
                    mode: int | None = None, user: str | None = None) -> None:
        """Replaces the file in one step, and makes missing folders.

        The data is text, bytes, a binary file, or an iterable of bytes.
        """
        target = self._target("files", path, user, mode=None if mode is None else f"{mode:o}")
        await self._transport.upload("PUT", target,
                                     data.encode() if isinstance(data, str) else data)

    async def stat(self, path: GuestPath, *, user: str | None = None) -> FileInfo:
        entry = await self._transport.call("GET", self._target("files/stat", path, user))
        return FileInfo.from_json(entry, mode=mode_of(entry))

    async def list(self, path: GuestPath = ".", *, depth: int | None = None,
                   user: str | None = None) -> builtins.list[FileEntry]:
        entries = await self._transport.pages(f"{self._path}/files/list", "entries",
                                              path=os.fspath(path), depth=depth, user=user)
        return [FileEntry.from_json(entry, mode=mode_of(entry)) for entry in entries]

    async def mkdir(self, path: str | os.PathLike[str], *, user: str | None = None) -> None:
        fields = {"path": os.fspath(path), "user": user}
        await self._transport.call("POST", f"{self._path}/files/mkdir", fields)

    async def move(self, path: str | os.PathLike[str], to: str | os.PathLike[str], *,
                   user: str | None = None) -> None:
        fields = {"path": os.fspath(path), "to": os.fspath(to), "user": user}
        await self._transport.call("POST", f"{self._path}/files/move", fields, Retry.IF_REFUSED)

    async def remove(self, path: GuestPath, *, recursive: bool = False,
                     user: str | None = None) -> None:
        await self._transport.call("DELETE", self._target("files", path, user, recursive=recursive))

    def read_archive(self, path: GuestPath, *, user: str | None = None) -> AsyncFlow[bytes]:
        """A tar of the folder's contents. It comes from the guest, so unpack it with care."""
        return self._transport.download(self._target("archive", path, user))

    async def write_archive(self, path: GuestPath, tar: bytes | AsyncSource, *,
                            user: str | None = None) -> None:
        await self._transport.upload("PUT", self._target("archive", path, user), tar)
