# SPDX-License-Identifier: LGPL-2.1-or-later
"""Requests, and making them again."""

import base64
import json
import os
import uuid
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any

from .. import errors
from .._config import Endpoint, header_value, with_query
from .._io import AsyncFlow, AsyncSource, async_chunks_of, async_sleep
from .._retry import Attempts, Repeat, parse_retry_after
from .._wire import EventParser, ServerEvent, parse_object
from .connection import AsyncConnection, lost

# Longer than the 30 minutes that the host allows a call.
CALL_SECONDS = 31 * 60
# The host sends a comment after 15 quiet seconds.
EVENT_SILENCE_SECONDS = 60
JSON_BYTES_MAX = 128 * 1024 * 1024
Json = dict[str, Any]


@dataclass
class AsyncRequest:
    method: str
    target: str
    body: bytes | AsyncSource = b""
    repeat: Repeat = Repeat.CUT_OFF
    timeout: float | None = CALL_SECONDS
    headers: dict[str, str] = field(default_factory=dict)


def encode(fields: Mapping[str, object]) -> bytes:
    """In a fixed order, so that a caller's own idempotency key meets the same body each time."""
    def plain(value: Any) -> object:
        return dict(value) if isinstance(value, Mapping) else list(value)

    try:
        return json.dumps({name: value for name, value in fields.items() if value is not None},
                          default=plain, sort_keys=True, allow_nan=False, ensure_ascii=False,
                          separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise errors.InvalidRequestError(f"An argument cannot be sent as JSON: {error}") from error


async def read_json(connection: AsyncConnection) -> Json:
    body = bytearray()
    async with aclosing(connection.body()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > JSON_BYTES_MAX:
                raise errors.ProtocolError("The answer is too large")
    return parse_object(bytes(body))


async def read_error(connection: AsyncConnection) -> errors.CroftError:
    body: Json = {}
    with suppress(errors.ProtocolError):
        body = await read_json(connection)
    status = connection.status
    if status in (502, 504) and body.get("requestId") == "edge":
        # It has lost the gateway, which says nothing of how the work ended.
        error: errors.CroftError = lost(f"HTTP {status} from the edge")
    elif isinstance(body.get("code"), str):
        error = errors.from_json(body)
    elif status in (502, 503, 504):
        # A proxy's own page, which does not tell whether the request got through.
        error = lost(f"HTTP {status} from a proxy")
    elif status == 429:
        error = errors.RateLimitedError("A proxy refused the request with HTTP 429: try later")
        error.retryable = True
    else:
        error = errors.ProtocolError(f"The answer, HTTP {status}, is not Croft's: check the URL")
    error.status = status
    error.retry_after = parse_retry_after(connection.headers.get("retry-after", ""))
    return error


class AsyncTransport:
    def __init__(self, endpoint: Endpoint, retries: int) -> None:
        self._endpoint = endpoint
        self._retries = retries

    async def _send(self, connection: AsyncConnection, request: AsyncRequest) -> None:
        body, headers = request.body, {"Connection": "close", **request.headers}
        if isinstance(body, bytes):
            if request.method != "GET":
                headers["Content-Length"] = str(len(body))
            head = self._endpoint.head(request.method, request.target, headers)
            # The host may refuse a body, and answer, before it has all been sent.
            with suppress(errors.ConnectionLostError):
                await connection.send(head + body)
            return
        headers["Transfer-Encoding"] = "chunked"
        pending = self._endpoint.head(request.method, request.target, headers)
        async with aclosing(async_chunks_of(body)) as chunks:
            async for chunk in chunks:
                if not isinstance(chunk, bytes | bytearray):
                    raise errors.InvalidRequestError("A stream must give bytes: open it with 'rb'")
                if chunk:
                    try:
                        await connection.send(b"%b%x\r\n%b\r\n" % (pending, len(chunk), chunk))
                    except errors.ConnectionLostError:
                        return
                    pending = b""
        with suppress(errors.ConnectionLostError):
            await connection.send(pending + b"0\r\n\r\n")

    async def _attempt(self, request: AsyncRequest) -> AsyncConnection:
        connection = await AsyncConnection.open(self._endpoint, request.timeout)
        try:
            await self._send(connection, request)
            await connection.read_head()
            if connection.status >= 300:
                raise await read_error(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    async def open(self, request: AsyncRequest) -> AsyncConnection:
        """A successful answer whose body is unread. The caller closes it."""
        attempts = Attempts(self._retries, request.repeat)
        while True:
            try:
                return await self._attempt(request)
            except errors.CroftError as error:
                await async_sleep(attempts.pause_after(error))

    async def fetch(self, request: AsyncRequest) -> Json:
        attempts = Attempts(self._retries, request.repeat)
        while True:
            try:
                connection = await self._attempt(request)
                try:
                    return await read_json(connection)
                finally:
                    connection.close()
            except errors.CroftError as error:
                if (request.method == "DELETE" and attempts.doubt
                        and isinstance(error, errors.NotFoundError)):
                    return {}
                await async_sleep(attempts.pause_after(error))

    async def call(self, method: str, target: str, fields: Mapping[str, object] | None = None,
                   repeat: Repeat = Repeat.CUT_OFF) -> Json:
        request = AsyncRequest(method, target, repeat=repeat)
        if fields is not None:
            request.body, request.headers = encode(fields), {"Content-Type": "application/json"}
        return await self.fetch(request)

    async def call_once(self, target: str, fields: Mapping[str, object], key: str | None, *,
                        is_command: bool = False) -> Json:
        """A POST that the host does once, however often it is sent."""
        key = str(uuid.uuid4()) if key is None else header_value("idempotency_key", key)
        request = AsyncRequest("POST", target, encode(fields))
        request.headers = {"Content-Type": "application/json", "Idempotency-Key": key}
        if is_command:
            request.repeat, request.timeout = Repeat.LOST, None
        return await self.fetch(request)

    async def pages(self, path: str, name: str, /, **query: object) -> list[Json]:
        items: list[Json] = []
        cursor = None
        while True:
            page = await self.call("GET", with_query(path, **query, cursor=cursor))
            items += page[name]
            if (cursor := page.get("next")) is None:
                return items

    async def download(self, target: str) -> AsyncFlow[bytes]:
        connection = await self.open(AsyncRequest("GET", target))
        try:
            async with aclosing(connection.body()) as chunks:
                async for chunk in chunks:
                    yield chunk
        finally:
            connection.close()

    async def download_whole(self, target: str) -> bytes:
        attempts = Attempts(self._retries, Repeat.CUT_OFF)
        while True:
            try:
                connection = await self._attempt(AsyncRequest("GET", target))
                try:
                    return b"".join([chunk async for chunk in connection.body()])
                finally:
                    connection.close()
            except errors.CroftError as error:
                await async_sleep(attempts.pause_after(error))

    async def upload(self, method: str, target: str, data: bytes | AsyncSource,
                     repeat: Repeat = Repeat.CUT_OFF) -> Json:
        if isinstance(data, bytearray | memoryview):
            data = bytes(data)
        request = AsyncRequest(method, target, data)
        request.headers = {"Content-Type": "application/octet-stream"}
        request.repeat = repeat if isinstance(data, bytes) else Repeat.UNSENT
        return await self.fetch(request)

    async def follow(self, target: Callable[[], str]) -> AsyncFlow[ServerEvent]:
        """Events until the caller stops. Each connection asks target() where to carry on."""
        attempts = Attempts(self._retries, Repeat.CUT_OFF)
        while True:
            request = AsyncRequest("GET", target(), timeout=EVENT_SILENCE_SECONDS)
            request.headers = {"Accept": "text/event-stream"}
            try:
                connection = await self._attempt(request)
                try:
                    parser = EventParser()
                    async with aclosing(connection.body()) as chunks:
                        async for chunk in chunks:
                            for event in parser.feed(chunk):
                                if event.name == "error":
                                    raise errors.from_json(parse_object(event.data))
                                attempts.made_progress()
                                yield event
                            if chunk.startswith(b":"):
                                attempts.made_progress()
                finally:
                    connection.close()
                raise lost("the events ended")
            except errors.CroftError as error:
                if attempts.doubt and isinstance(error, errors.NotFoundError):
                    raise errors.CutOffError(f"Cut off, and cannot carry on: {error}") from error
                await async_sleep(attempts.pause_after(error))

    async def upgrade(self, target: str) -> AsyncConnection:
        request = AsyncRequest("GET", target)
        request.headers = {"Connection": "Upgrade", "Upgrade": "websocket",
                           "Sec-WebSocket-Version": "13",
                           "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode()}
        connection = await self.open(request)
        if connection.status != 101:
            connection.close()
            raise errors.ProtocolError("The answer is not a WebSocket: let proxies pass Upgrade")
        connection.socket.timeout = None
        return connection
