# SPDX-License-Identifier: LGPL-2.1-or-later
"""Images, and logins to the registries that they come from."""

import builtins
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Unpack

from .._config import label_query, segment, with_query
from .._io import AsyncFlow, AsyncSource, async_run_blocking
from .._models import json_fields
from .._options import BuildOptions, PullOptions
from .._retry import Retry
from ..errors import InvalidRequestError
from ..models import Image, Registry
from .builds import AsyncBuild, OnLog
from .transport import AsyncRequest, AsyncTransport

LocalPath = str | os.PathLike[str]


class AsyncPacked:
    """A folder's tar, which is made afresh for each attempt, and not in the event loop."""

    def __init__(self, context: Iterable[bytes]) -> None:
        self._context = context

    async def __aiter__(self) -> AsyncFlow[bytes]:
        chunks = iter(self._context)
        while chunk := await async_run_blocking(lambda: next(chunks, b"")):
            yield chunk


class AsyncImages:
    """Yours and the administrator's. Making one replaces the one of yours that has its name."""

    def __init__(self, transport: AsyncTransport) -> None:
        self._transport = transport

    async def list(self) -> builtins.list[Image]:
        return [Image.from_json(each) for each in await self._transport.pages("/images", "images")]

    async def get(self, name: str) -> Image:
        return Image.from_json(await self._transport.call("GET", f"/images/{segment(name)}"))

    async def delete(self, name: str) -> None:
        await self._transport.call("DELETE", f"/images/{segment(name)}")

    async def tag(self, name: str, new_name: str) -> Image:
        return Image.from_json(
            await self._transport.call("POST", f"/images/{segment(name)}/tag", {"name": new_name}))

    async def import_archive(self, archive: bytes | AsyncSource, name: str) -> Image:
        """An OCI archive, what docker save wrote, or a tarball of a root filesystem."""
        target = with_query("/images/import", name=name)
        return Image.from_json(
            await self._transport.upload("POST", target, archive, Retry.IF_REFUSED))

    async def start_pull(self, reference: str, name: str | None = None,
                         **options: Unpack[PullOptions]) -> AsyncBuild:
        fields = {"reference": reference, "name": name, **json_fields(PullOptions, options)}
        return AsyncBuild(self._transport, await self._transport.call(
            "POST", "/images/pull", fields, Retry.IF_REFUSED))

    async def pull(self, reference: str, name: str | None = None, *, on_log: OnLog | None = None,
                   **options: Unpack[PullOptions]) -> Image:
        build = await self.start_pull(reference, name, **options)
        return await build.wait(on_log=on_log)

    async def start_build(self, name: str, context: LocalPath | bytes | AsyncSource | None = None,
                          *, file: LocalPath | None = None, dockerfile: str | None = None,
                          build_args: Mapping[str, str] | None = None,
                          egress: str | Sequence[str] | None = None,
                          **options: Unpack[BuildOptions]) -> AsyncBuild:
        """The context is a folder's path, a tar, or nothing.

        file is the Dockerfile's path, here or in that tar. In its place, dockerfile is the text.
        """
        query = {"name": name, "buildArgs": label_query(build_args),
                 "egress": egress if egress is None or isinstance(egress, str)
                 else ",".join(egress) or "none", **json_fields(BuildOptions, options)}
        path = None if file is None else os.fspath(file)
        if path is not None and dockerfile is not None:
            raise InvalidRequestError("Give file or dockerfile, not both")
        if isinstance(context, str | os.PathLike):
            # Here, because tarfile is slow to import.
            from .._context import DOCKERFILE, Context

            folder = os.fspath(context)
            packed = AsyncPacked(
                await async_run_blocking(lambda: Context(folder, path, dockerfile)))
            target = with_query("/images/build", file=DOCKERFILE, **query)
            request = AsyncRequest("POST", target, packed, Retry.IF_REFUSED)
            request.headers = {"Content-Type": "application/octet-stream"}
            return AsyncBuild(self._transport, await self._transport.fetch(request))

        body = context if dockerfile is None else dockerfile.encode()
        if body is None or (context is not None and dockerfile is not None):
            raise InvalidRequestError("Give a folder, a tar or a dockerfile, or a folder and that")
        return AsyncBuild(self._transport, await self._transport.upload(
            "POST", with_query("/images/build", file=path, **query), body, Retry.IF_REFUSED))

    async def build(self, name: str, context: LocalPath | bytes | AsyncSource | None = None, *,
                    file: LocalPath | None = None, dockerfile: str | None = None,
                    build_args: Mapping[str, str] | None = None,
                    egress: str | Sequence[str] | None = None, on_log: OnLog | None = None,
                    **options: Unpack[BuildOptions]) -> Image:
        """start_build(), and then wait()."""
        build = await self.start_build(name, context, file=file, dockerfile=dockerfile,
                                       build_args=build_args, egress=egress, **options)
        return await build.wait(on_log=on_log)


class AsyncRegistries:
    """Logins that the host keeps for your pulls and builds. Docker Hub is docker.io."""

    def __init__(self, transport: AsyncTransport) -> None:
        self._transport = transport

    async def list(self) -> builtins.list[Registry]:
        return [Registry.from_json(each)
                for each in await self._transport.pages("/registries", "registries")]

    async def login(self, host: str, *, username: str, password: str) -> Registry:
        return Registry.from_json(await self._transport.call(
            "PUT", f"/registries/{segment(host)}", {"username": username, "password": password}))

    async def logout(self, host: str) -> None:
        await self._transport.call("DELETE", f"/registries/{segment(host)}")
