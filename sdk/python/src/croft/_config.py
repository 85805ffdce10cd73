# SPDX-License-Identifier: LGPL-2.1-or-later
"""Where the API is, and how the paths and headers of requests are written."""

import os
import re
import ssl
from collections.abc import Hashable, Mapping
from urllib.parse import quote, urlencode, urlsplit

from .errors import InvalidRequestError

LOCAL_SOCKET = "/run/croft/api.sock"
LOCAL_CA = "/var/lib/croft/edge/ca.pem"
LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1")
BASE = "/api/v1"
VERSION = "0.1.0"


def setting(given: str | None, variable: str) -> str:
    """A value that was pasted or read from a file may bring a byte-order mark or a newline."""
    return (os.environ.get(variable, "") if given is None else given).strip("\ufeff \t\r\n")


class Endpoint:
    def __init__(self, url: str | None, token: str | None, socket_path: str | None,
                 ca_file: str | None) -> None:
        if url and socket_path:
            raise InvalidRequestError("Give url or socket_path, not both")
        url = "" if socket_path else setting(url, "CROFT_API_URL")
        self.socket_path = None if url else socket_path or LOCAL_SOCKET
        self.name = self.socket_path or url
        self.tls: ssl.SSLContext | None = None
        self.host, self.port, self.base = "localhost", 0, BASE
        self.headers = {"Host": "localhost", "User-Agent": f"croft-python/{VERSION}"}
        if url:
            self._use_url(url, setting(ca_file, "CROFT_CA_FILE"))
        elif not socket_path and setting(token, "CROFT_TOKEN"):
            raise InvalidRequestError("A key needs a URL too: give url, or set CROFT_API_URL")
        if url and (token := setting(token, "CROFT_TOKEN")):
            self.headers["Authorization"] = f"Bearer {header_value('The key', token)}"

    def _use_url(self, url: str, ca_file: str) -> None:
        try:
            parts = urlsplit(url)
            if (parts.scheme not in ("http", "https") or not parts.hostname or parts.query
                    or "@" in parts.netloc or not re.fullmatch("[!-~]+", url)):
                raise ValueError
            self.host = parts.hostname
            self.port = parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError:
            raise InvalidRequestError(
                "The API's URL must be like https://HOST:PORT, with no user or query") from None
        self.base = parts.path.rstrip("/").removesuffix(BASE) + BASE
        self.headers["Host"] = parts.netloc
        is_loopback = LOOPBACK.fullmatch(self.host)
        if parts.scheme == "https":
            try:
                self.tls = ssl.create_default_context(cafile=ca_file or None)
                if not ca_file and is_loopback and os.access(LOCAL_CA, os.R_OK):
                    self.tls.load_verify_locations(ca_file := LOCAL_CA)
            except OSError as error:
                raise InvalidRequestError(f"Cannot use the CA file {ca_file}: {error}") from error
        elif not is_loopback and setting(None, "CROFT_INSECURE_HTTP") != "1":
            raise InvalidRequestError("Plain HTTP would show the key to the network: use https, "
                                      "or set CROFT_INSECURE_HTTP=1")

    def destination(self) -> Hashable:
        """Equal for endpoints that may share a connection."""
        if self.socket_path:
            # On the local socket, the user who connected is the caller.
            return self.socket_path, os.geteuid()
        return self.host, self.port, self.tls


def header_value(what: str, value: str) -> str:
    if not re.fullmatch("[!-~]+", value):
        raise InvalidRequestError(f"{what} must be printable ASCII, without spaces, and not empty")
    return value


def segment(name: str | int) -> str:
    """One path segment. A server would resolve "", "." and "..", and so reach another route."""
    if name in ("", ".", ".."):
        raise InvalidRequestError(f"{name!r} is not a name or an id")
    return quote(str(name), safe="")


def with_query(path: str, /, **query: object) -> str:
    pairs = {name: str(value).lower() if isinstance(value, bool) else value
             for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(pairs, errors='surrogateescape')}" if pairs else path


def label_query(labels: Mapping[str, str] | None) -> str | None:
    return ",".join(re.sub(r"[\\,]", r"\\\g<0>", f"{name}={value}")
                    for name, value in (labels or {}).items()) or None
