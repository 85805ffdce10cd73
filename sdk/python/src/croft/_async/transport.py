# SPDX-License-Identifier: LGPL-2.1-or-later
"""Requests, their errors and their retries."""

import base64
import os
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from .. import errors
from .._config import Endpoint, header_value, with_query
from .._io import AsyncFlow, AsyncSource, async_sleep
from .._retry import Attempts, Retry, parse_retry_after
from .._wire import EventParser, Json, ServerEvent, encode, error_from_json, lost, parse_object
from .exchange import AsyncExchange
from .websocket import AsyncWebSocket

# Longer than the 30 minutes that the host allows a call.
CALL_SECONDS = 31 * 60
# The host sends a comment after 15 quiet seconds.
EVENT_SILENCE_SECONDS = 60
JSON_BYTES_MAX = 128 * 1024 * 1024


@dataclass
class AsyncRequest:
    method: str
    target: str
    body: bytes | AsyncSource = b""
    retry: Retry = Retry.ALWAYS
    timeout: float | None = CALL_SECONDS
    headers: dict[str, str] = field(default_factory=dict)


async def read_json(exchange: AsyncExchange) -> Json:
    body = bytearray()
    async with aclosing(exchange.body()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > JSON_BYTES_MAX:
                raise errors.ProtocolError("The answer is too large")
    return parse_object(bytes(body))


async def read_error(exchange: AsyncExchange) -> errors.CroftError:
    body: Json = {}
    with suppress(errors.ProtocolError):
        body = await read_json(exchange)
    status = exchange.status
    if status in (502, 504) and body.get("requestId") == "edge":
        # The edge lost its connection to the gateway, so the outcome is unknown.
        error: errors.CroftError = lost(f"HTTP {status} from the edge")
    elif isinstance(body.get("code"), str):
        error = error_from_json(body)
    elif status in (502, 503, 504):
        # A proxy's own page, which does not tell whether the request got through.
        error = lost(f"HTTP {status} from a proxy")
    elif status == 429:
        error = errors.RateLimitedError("A proxy refused the request with HTTP 429: try later")
        error.retryable = True
    else:
        error = errors.ProtocolError(f"The answer, HTTP {status}, is not Croft's: check the URL")
    error.status = status
    error.retry_after = parse_retry_after(exchange.headers.get("retry-after", ""))
    return error


class AsyncTransport:
    def __init__(self, endpoint: Endpoint, retries: int) -> None:
        self._endpoint = endpoint
        self._retries = retries

    async def _attempt(self, request: AsyncRequest, attempts: Attempts) -> AsyncExchange:
        while True:
            exchange = await AsyncExchange.open(self._endpoint, request.timeout,
                                                reuse=attempts.may_reuse_connection)
            try:
                await exchange.send(request.method, request.target, request.headers, request.body)
                await exchange.read_head()
                if exchange.status >= 300:
                    raise await read_error(exchange)
                return exchange
            except BaseException as error:
                exchange.close()
                if not (isinstance(error, errors.ConnectionLostError) and exchange.found_stale):
                    raise
                # Not counted as a retry. The next connection is a new one, so this happens once.
                attempts.uncertain = error

    async def open(self, request: AsyncRequest) -> AsyncExchange:
        """A successful answer whose body is unread. The caller closes it."""
        attempts = Attempts(self._retries, request.retry)
        while True:
            try:
                return await self._attempt(request, attempts)
            except errors.CroftError as error:
                await async_sleep(attempts.pause_after(error))

    async def fetch(self, request: AsyncRequest) -> Json:
        attempts = Attempts(self._retries, request.retry)
        while True:
            try:
                exchange = await self._attempt(request, attempts)
                try:
                    return await read_json(exchange)
                finally:
                    exchange.close()
            except errors.CroftError as error:
                if (request.method == "DELETE" and attempts.uncertain
                        and isinstance(error, errors.NotFoundError)):
                    return {}
                await async_sleep(attempts.pause_after(error))

    async def call(self, method: str, target: str, fields: Mapping[str, object] | None = None,
                   retry: Retry = Retry.ALWAYS) -> Json:
        request = AsyncRequest(method, target, retry=retry)
        if fields is not None:
            request.body, request.headers = encode(fields), {"Content-Type": "application/json"}
        return await self.fetch(request)

    async def call_idempotent(self, target: str, fields: Mapping[str, object], key: str | None, *,
                              is_command: bool = False) -> Json:
        """A POST that the host does once, however often it is sent."""
        key = os.urandom(16).hex() if key is None else header_value("idempotency_key", key)
        request = AsyncRequest("POST", target, encode(fields))
        request.headers = {"Content-Type": "application/json", "Idempotency-Key": key}
        if is_command:
            request.retry, request.timeout = Retry.IF_LOST, None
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
        exchange = await self.open(AsyncRequest("GET", target))
        try:
            async with aclosing(exchange.body()) as chunks:
                async for chunk in chunks:
                    yield chunk
        finally:
            exchange.close()

    async def download_whole(self, target: str) -> bytes:
        attempts = Attempts(self._retries, Retry.ALWAYS)
        while True:
            try:
                exchange = await self._attempt(AsyncRequest("GET", target), attempts)
                try:
                    return b"".join([chunk async for chunk in exchange.body()])
                finally:
                    exchange.close()
            except errors.CroftError as error:
                await async_sleep(attempts.pause_after(error))

    async def upload(self, method: str, target: str, data: bytes | AsyncSource,
                     retry: Retry = Retry.ALWAYS) -> Json:
        if isinstance(data, bytearray | memoryview):
            data = bytes(data)
        request = AsyncRequest(method, target, data)
        request.headers = {"Content-Type": "application/octet-stream"}
        request.retry = retry if isinstance(data, bytes) else Retry.IF_UNSENT
        return await self.fetch(request)

    async def events(self, request: AsyncRequest) -> AsyncFlow[ServerEvent]:
        """The events of one answer, which cannot be resumed."""
        exchange, parser = await self.open(request), EventParser(JSON_BYTES_MAX)
        try:
            async with aclosing(exchange.body()) as chunks:
                async for chunk in chunks:
                    for event in parser.feed(chunk):
                        yield event
        finally:
            exchange.close()

    async def follow(self, target: Callable[[], str]) -> AsyncFlow[ServerEvent]:
        """Events until the caller stops. Each connection asks target() where to resume."""
        attempts = Attempts(self._retries, Retry.ALWAYS)
        while True:
            request = AsyncRequest("GET", target(), timeout=EVENT_SILENCE_SECONDS)
            request.headers = {"Accept": "text/event-stream"}
            try:
                exchange = await self._attempt(request, attempts)
                try:
                    parser = EventParser()
                    async with aclosing(exchange.body()) as chunks:
                        async for chunk in chunks:
                            for event in parser.feed(chunk):
                                if event.name == "error":
                                    raise error_from_json(parse_object(event.data))
                                attempts.made_progress()
                                yield event
                            if chunk.startswith(b":"):
                                attempts.made_progress()
                finally:
                    exchange.close()
                raise lost("the events ended")
            except errors.CroftError as error:
                if attempts.uncertain and isinstance(error, errors.NotFoundError):
                    raise errors.CutOffError(f"Cut off, and cannot carry on: {error}") from error
                await async_sleep(attempts.pause_after(error))

    async def upgrade(self, target: str) -> AsyncWebSocket:
        request = AsyncRequest("GET", target)
        request.headers = {"Connection": "Upgrade", "Upgrade": "websocket",
                           "Sec-WebSocket-Version": "13",
                           "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode()}
        exchange = await self.open(request)
        if exchange.status != 101:
            exchange.close()
            raise errors.ProtocolError("The answer is not a WebSocket: let proxies pass Upgrade")
        return AsyncWebSocket(*exchange.take_over())
