# SPDX-License-Identifier: LGPL-2.1-or-later
"""Calls to croft-machined through busctl, with plain Python values."""

import re

from .here import HERE
from .process import TIMEOUT_SECONDS, run

SERVICE = "org.croft.Machine1"
MANAGER_PATH = "/org/croft/Machine1"


class BusError(Exception):
    def __init__(self, name, message):
        super().__init__(f"{name}: {message}")
        self.name = name
        self.message = message


def encode(value):
    """A value's signature, and the words that busctl takes for it."""
    match value:
        case bool():
            return "b", [str(value).lower()]
        case int():
            return "x", [value]
        case float():
            return "d", [value]
        case str():
            return "s", [value]
        case bytes():
            return "ay", [len(value), *value]
        case list():
            return "as", [len(value), *value]
        case dict():
            return "a{ss}", [len(value), *(word for pair in value.items() for word in pair)]
    raise TypeError(f"no D-Bus type for {value!r}")


def decode(value):
    """Strips the types from busctl's JSON."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"type", "data"}:
        return decode(value["data"])
    return {key: decode(item) for key, item in value.items()}


def busctl(user, *words, on=HERE):
    # busctl tells the name of an error only in its debugging output.
    result = run("busctl", "--json=short", f"--timeout={TIMEOUT_SECONDS}", "--", *words, user=user,
                 on=on, check=False,
                 env={"SYSTEMD_LOG_LEVEL": "debug", "SYSTEMD_LOG_TARGET": "console"})
    if result.status != 0:
        log = result.stderr.decode(errors="replace")
        errors = re.findall(r"type=error .* error-name=(\S+) error-message=(.*)", log)
        raise BusError(*errors[-1]) if errors else BusError("busctl", log[-1000:])
    return decode(result.json) if result.stdout.strip() else []


def call(user, path, interface, method, arguments, options, on=HERE):
    """Calls a method that ends with options. One result comes bare, several as a list."""
    signature, words = "", []
    for argument in arguments:
        kind, encoded = encode(argument)
        signature += kind
        words += encoded
    words.append(len(options))
    for key, value in options.items():
        kind, encoded = encode(value)
        words += [key, kind, *encoded]
    results = busctl(user, "call", SERVICE, path, f"{SERVICE}.{interface}", method,
                     signature + "a{sv}", *words, on=on)
    return results[0] if len(results) == 1 else results
