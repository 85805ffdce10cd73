# SPDX-License-Identifier: LGPL-2.1-or-later
"""HTTP over the gateway's local socket as any user, and through the edge with a key."""

import http.client
import json as json_module
from dataclasses import dataclass, replace

from .here import HERE
from .process import TIMEOUT_SECONDS

API_SOCKET = "/run/croft/api.sock"
API_ADDRESS = ("127.0.0.1", 7470)
API_URL = "http://127.0.0.1:7470"
API_BASE = "/api/v1"


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json_module.loads(self.body)


@dataclass(frozen=True)
class Key:
    """A key, which stands wherever a user's name does below."""
    id: str
    text: str
    on: object = HERE

    def via(self, node):
        """The same key, used at another host of a cluster."""
        return replace(self, on=node)

    @property
    def env(self):
        """For croft and the SDKs."""
        return {"CROFT_API_URL": API_URL, "CROFT_TOKEN": self.text}

    def rest(self, method, path, json=None, **options):
        return request(self, method, path, json, on=self.on, **options)

    def rest_stream(self, method, path, json=None, **options):
        return stream(self, method, path, json, on=self.on, **options)

    def key(self, **fields):
        made = self.rest("POST", "/keys", fields, expect=201).json
        return Key(made["id"], made["key"], self.on)


def connect(user, timeout=TIMEOUT_SECONDS, on=HERE):
    """A socket whose peer credentials are the user's."""
    connection = on.connect_unix(API_SOCKET, user)
    connection.settimeout(timeout)
    return connection


def stream(user, method, path, json=None, body=None, headers=None, timeout=TIMEOUT_SECONDS,
           on=HERE):
    """Sends a request, and returns http.client's response with its body unread."""
    headers = dict(headers or {})
    if json is not None:
        body = json_module.dumps(json).encode()
        headers.setdefault("Content-Type", "application/json")
    client = http.client.HTTPConnection("localhost", blocksize=256 * 1024)
    if isinstance(user, Key):
        headers.setdefault("Authorization", f"Bearer {user.text}")
        client.sock = on.connect(API_ADDRESS, timeout)
    else:
        client.sock = connect(user, timeout, on)
    try:
        client.request(method, API_BASE + path, body, headers)
    except (BrokenPipeError, ConnectionResetError):
        pass  # A server may refuse a body, and answer, before it has all been sent.
    return client.getresponse()


def request(user, method, path, json=None, expect=None, **options):
    with stream(user, method, path, json, **options) as reply:
        response = Response(reply.status, reply.headers, reply.read())
    if expect is not None and response.status != expect:
        raise AssertionError(f"{method} {path:.200} gave {response.status}, not {expect}: "
                             f"{response.body[:2000]!r}")
    return response
