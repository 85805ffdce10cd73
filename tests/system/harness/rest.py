# SPDX-License-Identifier: LGPL-2.1-or-later
"""HTTP over the gateway's local socket as any user, and through the edge with a key."""

import ctypes
import http.client
import json as json_module
import os
import pwd
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .process import TIMEOUT_SECONDS

API_SOCKET = "/run/croft/api.sock"
API_ADDRESS = ("127.0.0.1", 7470)
API_URL = "http://127.0.0.1:7470"
API_BASE = "/api/v1"
SYS_SETGROUPS, SYS_SETRESUID, SYS_SETRESGID = 116, 117, 119  # on x86-64

libc = ctypes.CDLL(None, use_errno=True)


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

    @property
    def env(self):
        """For croft and the SDKs."""
        return {"CROFT_API_URL": API_URL, "CROFT_TOKEN": self.text}

    def rest(self, method, path, json=None, **options):
        return request(self, method, path, json, **options)

    def rest_stream(self, method, path, json=None, **options):
        return stream(self, method, path, json, **options)

    def key(self, **fields):
        made = self.rest("POST", "/keys", fields, expect=201).json
        return Key(made["id"], made["key"])


def become_in_this_thread(user):
    """The C library's wrappers would change every thread, so this calls the kernel directly."""
    account = pwd.getpwnam(user)
    groups = os.getgrouplist(user, account.pw_gid)
    for call in ((SYS_SETGROUPS, len(groups), (ctypes.c_uint * len(groups))(*groups)),
                 (SYS_SETRESGID, -1, account.pw_gid, -1),
                 (SYS_SETRESUID, -1, account.pw_uid, -1)):
        if libc.syscall(*call) != 0:
            raise OSError(ctypes.get_errno(), f"cannot become {user}")


def connect(user, timeout=TIMEOUT_SECONDS):
    """A socket whose peer credentials are the user's."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(become_in_this_thread, user).result()
            thread.submit(connection.connect, API_SOCKET).result()
    except OSError:
        connection.close()
        raise
    connection.settimeout(timeout)
    return connection


def stream(user, method, path, json=None, body=None, headers=None, timeout=TIMEOUT_SECONDS):
    """Sends a request, and returns http.client's response with its body unread."""
    headers = dict(headers or {})
    if json is not None:
        body = json_module.dumps(json).encode()
        headers.setdefault("Content-Type", "application/json")
    client = http.client.HTTPConnection("localhost", blocksize=256 * 1024)
    if isinstance(user, Key):
        headers.setdefault("Authorization", f"Bearer {user.text}")
        client.sock = socket.create_connection(API_ADDRESS, timeout)
    else:
        client.sock = connect(user, timeout)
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
