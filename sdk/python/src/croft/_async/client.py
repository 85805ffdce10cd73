# SPDX-License-Identifier: LGPL-2.1-or-later
"""The client: an owner's sandboxes, snapshots, volumes, images, limits, usage and events."""

import builtins
from collections.abc import Mapping
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Any, Literal, Unpack

from .._config import Endpoint, header_value, label_query, segment, with_query
from .._io import AsyncFlow, AsyncSource
from .._models import json_fields
from .._options import CreateOptions, ListOptions, ListSnapshotsOptions, UsageOptions
from .._retry import Retry
from .._wire import parse_object
from ..errors import InvalidRequestError
from ..models import Event, Host, Limits, Snapshot, Usage
from .builds import AsyncBuilds
from .images import AsyncImages, AsyncRegistries
from .sandbox import AsyncSandbox
from .transport import AsyncTransport
from .volumes import AsyncVolumes

DEFAULT_RETRIES = 6


def rfc3339(time: datetime | None) -> str | None:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z") if time else None


class AsyncSnapshots:
    """Snapshots, each found by its name or id. Sandbox.snapshot() makes one."""

    def __init__(self, transport: AsyncTransport) -> None:
        self._transport = transport

    async def list(self, *, labels: Mapping[str, str] | None = None,
                   **options: Unpack[ListSnapshotsOptions]) -> builtins.list[Snapshot]:
        found = await self._transport.pages("/snapshots", "snapshots", labels=label_query(labels),
                                            **json_fields(ListSnapshotsOptions, options))
        return [Snapshot.from_json(each) for each in found]

    async def get(self, name: str) -> Snapshot:
        return Snapshot.from_json(await self._transport.call("GET", f"/snapshots/{segment(name)}"))

    async def delete(self, name: str) -> None:
        await self._transport.call("DELETE", f"/snapshots/{segment(name)}")

    def export_archive(self, name: str) -> AsyncFlow[bytes]:
        return self._transport.download(f"/snapshots/{segment(name)}/export")

    async def import_archive(self, archive: bytes | AsyncSource,
                             name: str | None = None) -> Snapshot:
        target = with_query("/snapshots/import", name=name)
        return Snapshot.from_json(
            await self._transport.upload("POST", target, archive, Retry.IF_REFUSED))


class AsyncCroft:
    """A client. It needs no closing, and may be shared between threads, event loops and forks.

    With no arguments it finds the host as the command croft does: by CROFT_PROFILE, by
    CROFT_API_URL and CROFT_TOKEN, by the default profile, or else at the local socket.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *,
                 socket_path: str | None = None, ca_file: str | None = None,
                 profile: str | None = None, retries: int = DEFAULT_RETRIES) -> None:
        if not isinstance(retries, int) or retries < 0:
            raise InvalidRequestError("retries must be a whole number, 0 or more")
        self._transport = AsyncTransport(Endpoint(url, token, socket_path, ca_file, profile),
                                         retries)
        self.snapshots = AsyncSnapshots(self._transport)
        self.volumes = AsyncVolumes(self._transport)
        self.images = AsyncImages(self._transport)
        self.builds = AsyncBuilds(self._transport)
        self.registries = AsyncRegistries(self._transport)

    async def create(self, name: str | None = None, *, idempotency_key: str | None = None,
                     **options: Unpack[CreateOptions]) -> AsyncSandbox:
        """Makes one sandbox, however often the request is sent, and returns when it runs."""
        fields = {"name": name, **json_fields(CreateOptions, options)}
        description = await self._transport.call_idempotent("/sandboxes", fields, idempotency_key)
        return AsyncSandbox(self._transport, description, owned=True)

    async def get(self, name: str) -> AsyncSandbox:
        """Finds a sandbox by its name or id, without waking it."""
        return AsyncSandbox(
            self._transport, await self._transport.call("GET", f"/sandboxes/{segment(name)}"))

    async def list(self, *, labels: Mapping[str, str] | None = None,
                   **options: Unpack[ListOptions]) -> builtins.list[AsyncSandbox]:
        """All that have these labels, oldest first, from however many pages."""
        found = await self._transport.pages("/sandboxes", "sandboxes", labels=label_query(labels),
                                            **json_fields(ListOptions, options))
        return [AsyncSandbox(self._transport, each) for each in found]

    async def hosts(self) -> builtins.list[Host]:
        """The hosts of the cluster, or the one host."""
        return [Host.from_json(each) for each in await self._transport.pages("/hosts", "hosts")]

    async def limits(self) -> Limits:
        return Limits.from_json(await self._transport.call("GET", "/limits"))

    async def usage(self, *, since: datetime | None = None, until: datetime | None = None,
                    labels: Mapping[str, str] | None = None,
                    **options: Unpack[UsageOptions]) -> Usage:
        """With by="label", a row for each value of label. labels chooses the sandboxes."""
        query = {"from": rfc3339(since), "to": rfc3339(until), "labels": label_query(labels),
                 **json_fields(UsageOptions, options)}
        raw = page = await self._transport.call("GET", with_query("/usage", **query))
        while (cursor := page.get("next")) is not None:
            page = await self._transport.call("GET", with_query("/usage", **query, cursor=cursor))
            raw["usage"] += page["usage"]
        return Usage.from_json(raw)

    async def events(self, *, after: int = 0, sandbox: str | None = None) -> builtins.list[Event]:
        """What has happened since the event with that id, oldest first."""
        found: builtins.list[Event] = []
        while True:
            page = await self._transport.call(
                "GET", with_query("/events", after=after, sandbox=sandbox))
            found += map(Event.from_json, page["events"])
            if page.get("next") is None:
                return found
            after = page["next"]

    async def follow_events(self, *, after: int | None = None,
                            sandbox: str | None = None) -> AsyncFlow[Event]:
        """Events from now, or after the one with that id, each once, across lost connections."""
        last: int | str | None = after

        def target() -> str:
            return with_query("/events", after=last, sandbox=sandbox)

        async with aclosing(self._transport.follow(target)) as events:
            async for event in events:
                last = event.id or last
                if event.data:
                    yield Event.from_json(parse_object(event.data))

    async def request(self, method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"], path: str,
                      fields: Mapping[str, object] | None = None) -> dict[str, Any]:
        """Any JSON route of the API, such as ("GET", "/keys"). Only a GET is ever sent twice."""
        retry = Retry.ALWAYS if method == "GET" else Retry.IF_REFUSED
        return await self._transport.call(
            header_value("The method", method), header_value("The path", path), fields, retry)
