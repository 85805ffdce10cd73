# SPDX-License-Identifier: LGPL-2.1-or-later
"""Visiting hosted ports, and changing the edge's settings."""

import contextlib
import functools
import http.client
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from .host import systemctl
from .rest import Response

COOKIE = "__Host-croft_auth"
AUTHORITY = Path("/var/lib/croft/edge/ca.pem")
SETTINGS_FILE = Path("/etc/croft/croft.conf.d/90-edge.conf")
TIMEOUT_SECONDS = 45


@functools.cache
def system_trust():
    return ssl.create_default_context()


def connect(url, context=None, source=None):
    parts = urlsplit(url)
    options = {"timeout": TIMEOUT_SECONDS, "source_address": source and (source, 0)}
    if parts.scheme == "http":
        return http.client.HTTPConnection(parts.netloc, **options)
    return http.client.HTTPSConnection(parts.netloc, context=context or system_trust(), **options)


def ask(connection, target, method="GET", body=None, headers=None):
    connection.request(method, target, body, headers or {})
    reply = connection.getresponse()
    return Response(reply.status, reply.headers, reply.read())


def fetch(url, method="GET", body=None, headers=None, **options):
    """One request, which follows no redirect."""
    with contextlib.closing(connect(url, **options)) as connection:
        return ask(connection, "/" + "".join(url.split("/", 3)[3:]), method, body, headers)


def assert_own_page(response, status, code):
    assert (response.status, response.headers["X-Croft-Error"]) == (status, code), response.body
    assert response.body.decode().endswith(f"Croft · HTTP {status}")


def start_app(sandbox, certificate=""):
    """Returns when webapp.py listens in it."""
    source = Path(__file__).with_name("webapp.py").read_bytes()
    sandbox.exec(f"python3 - {certificate} >>app.log 2>&1", input=source)


class Port:
    """A port that has just been hosted."""

    def __init__(self, sandbox, number=8000, **options):
        hosted = sandbox.call("HostPort", port=number, **options)
        self.link, self.token = hosted["url"], hosted.get("token")
        self.host = urlsplit(self.link).netloc
        self.url = f"https://{self.host}"
        self.proof = {"X-Croft-Token": self.token} if self.token else {}

    def fetch(self, target="/", method="GET", body=None, headers=None):
        """With the token in a header."""
        return fetch(self.url + target, method, body, {**self.proof, **(headers or {})})

    @contextlib.contextmanager
    def stream(self, target):
        with contextlib.closing(connect(self.url)) as connection:
            connection.request("GET", target, headers=self.proof)
            with connection.getresponse() as response:
                assert response.status == 200
                yield response


def write_edge_settings(**values):
    SETTINGS_FILE.write_text("".join(f"{key}={value}\n" for key, value in values.items()))


@contextlib.contextmanager
def edge_settings(**values):
    """Only the edge hears of them."""
    try:
        write_edge_settings(**values)
        systemctl("reload", "croft-edge.service")
        yield
    finally:
        SETTINGS_FILE.unlink()
        systemctl("reload", "croft-edge.service")
