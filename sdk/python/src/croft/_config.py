# SPDX-License-Identifier: LGPL-2.1-or-later
"""Where the API is, and how the paths and headers of requests are written."""

import os
import re
import ssl
from collections.abc import Hashable, Mapping
from urllib.parse import quote, urlencode, urlsplit

from ._profiles import LOCAL, Profile, Profiles
from .errors import InvalidRequestError

LOCAL_SOCKET = "/run/croft/api.sock"
LOCAL_CA = "/var/lib/croft/edge/ca.pem"
LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1")
BASE = "/api/v1"
VERSION = "0.1.0"


def setting(given: str | None, variable: str) -> str:
    """A value that was pasted or read from a file may bring a byte-order mark or a newline."""
    return (os.environ.get(variable, "") if given is None else given).strip("\ufeff \t\r\n")


def find_profile(name: str) -> Profile | None:
    """The default one if the name is empty. None stands for the local socket."""
    if name == LOCAL:
        return None
    profiles = Profiles()
    name = name or profiles.default
    return None if name == LOCAL else profiles.get(name)


class Endpoint:
    def __init__(self, url: str | None, token: str | None, socket_path: str | None,
                 ca_file: str | None, profile: str | None = None) -> None:
        if url and socket_path:
            raise InvalidRequestError("Give url or socket_path, not both")
        if profile and (url or token or socket_path):
            raise InvalidRequestError("A profile has its own host and key: give it alone")
        self.socket_path: str | None = socket_path or LOCAL_SOCKET
        self.name = socket_path or LOCAL_SOCKET
        self.tls: ssl.SSLContext | None = None
        self.host, self.port, self.base = "localhost", 0, BASE
        self.headers = {"Host": "localhost", "User-Agent": f"croft-python/{VERSION}"}
        if socket_path:
            return

        # Arguments come before variables, so a key that is given never goes to a profile's host.
        name = "" if url or token else setting(profile, "CROFT_PROFILE")
        url = "" if name else setting(url, "CROFT_API_URL")
        key = "" if name else setting(token, "CROFT_TOKEN")
        if url:
            plain_url = self._use_url(url)
            saved = None if key or token is not None else Profiles().find(plain_url)
        elif key:
            raise InvalidRequestError("A key needs a URL too: give url, or set CROFT_API_URL")
        elif saved := find_profile(name):
            plain_url = self._use_url(saved.url)
        else:
            return

        if plain_url.startswith("https:"):
            self._use_tls(ca_file, saved.ca if saved else "")
        elif not (LOOPBACK.fullmatch(self.host) or (saved and saved.allows_http)
                  or setting(None, "CROFT_INSECURE_HTTP") == "1"):
            raise InvalidRequestError("Plain HTTP would show the key to the network: use https, "
                                      "or set CROFT_INSECURE_HTTP=1")
        if key := saved.key if saved else key:
            self.headers["Authorization"] = f"Bearer {header_value('The key', key)}"

    def _use_url(self, url: str) -> str:
        """Gives the URL as a profile would have it."""
        try:
            parts = urlsplit(url)
            if (parts.scheme not in ("http", "https") or not parts.hostname or parts.query
                    or "@" in parts.netloc or not re.fullmatch("[!-~]+", url)):
                raise ValueError
            usual_port = 443 if parts.scheme == "https" else 80
            self.host, self.port = parts.hostname, parts.port or usual_port
        except ValueError:
            raise InvalidRequestError(
                "The API's URL must be like https://HOST:PORT, with no user or query") from None
        prefix = parts.path.rstrip("/").removesuffix(BASE)
        self.socket_path, self.name, self.base = None, url, prefix + BASE
        self.headers["Host"] = parts.netloc
        return f"{parts.scheme}://{parts.netloc.lower().removesuffix(f':{usual_port}')}{prefix}"

    def _use_tls(self, ca_file: str | None, saved_ca: str) -> None:
        ca = saved_ca if ca_file is None else ""
        path = "" if ca else setting(ca_file, "CROFT_CA_FILE")
        try:
            # ssl takes only ASCII, and the text around certificates may be anything.
            self.tls = ssl.create_default_context(
                cafile=path or None, cadata=ca.encode("ascii", "ignore").decode() or None)
            if not (path or ca) and LOOPBACK.fullmatch(self.host) and os.access(LOCAL_CA, os.R_OK):
                self.tls.load_verify_locations(path := LOCAL_CA)
        except OSError as error:
            source = "the profile's CA" if ca else f"the CA file {path}"
            raise InvalidRequestError(f"Cannot use {source}: {error}") from error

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
