# SPDX-License-Identifier: LGPL-2.1-or-later
"""The hosts and keys that "croft login" saved, in GLib's key file format."""

import os
import re
from dataclasses import dataclass, field

from .errors import InvalidRequestError

FORMAT_VERSION = 1
FILE_BYTES_MAX = 16 * 1024 * 1024
LOCAL = "local"
GROUP_PREFIX = "Profile "
ESCAPES = {"s": " ", "n": "\n", "t": "\t", "r": "\r"}

Groups = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Profile:
    url: str
    key: str = field(repr=False)
    ca: str
    """Certificates in PEM form, or empty."""
    allows_http: bool


def parse(text: str) -> Groups:
    """Empty if it is not a key file."""
    groups: Groups = {}
    group = None
    for line in map(str.strip, text.split("\n")):
        name, equals, value = map(str.strip, line.partition("="))
        if line.startswith("[") and line.endswith("]"):
            group = groups.setdefault(line[1:-1], {})
        elif line and not line.startswith("#"):
            if group is None or not equals:
                return {}
            group[name] = re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[1]), value)
    return groups


def read(path: str) -> Groups:
    try:
        with open(path, "rb") as file:
            data = file.read(FILE_BYTES_MAX + 1)
    except OSError as error:
        raise InvalidRequestError(f"Cannot read {path}: {error.strerror}") from error
    groups = parse(data.decode("utf-8-sig", "replace")) if len(data) <= FILE_BYTES_MAX else {}
    version = groups.get("Croft", {}).get("Version", "")
    if not re.fullmatch("[1-9][0-9]{0,8}", version):
        raise InvalidRequestError(f"{path} is damaged: remove it, and log in again")
    if int(version) > FORMAT_VERSION:
        raise InvalidRequestError(f"{path} was written by a newer croft: upgrade this SDK")
    return groups


class Profiles:
    def __init__(self) -> None:
        folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        path = os.path.join(folder, "croft", "profiles")
        # A home that cannot be entered counts as having no profiles.
        self._groups = read(path) if os.path.exists(path) else {}
        self.default = self._groups.get("Croft", {}).get("Default", LOCAL)

    def get(self, name: str) -> Profile:
        group = self._groups.get(GROUP_PREFIX + name, {})
        if "URL" not in group:
            raise InvalidRequestError(
                f"There is no profile {name!r}: croft profile list shows them")
        if not group.get("Key"):
            raise InvalidRequestError(f"The profile {name!r} is damaged: log in again")
        return Profile(group["URL"], group["Key"], group.get("CA", ""),
                       group.get("InsecureHTTP") == "true")

    def find(self, url: str) -> Profile | None:
        """The default profile if it has this URL, or else the first that has."""
        names = [name.removeprefix(GROUP_PREFIX) for name, group in self._groups.items()
                 if name.startswith(GROUP_PREFIX) and group.get("URL") == url]
        return self.get(self.default if self.default in names else names[0]) if names else None
