# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the tests of owners, keys and limits share."""

import base64
import contextlib
import hashlib
import json
import secrets

from harness import bus, host
from harness.user import User

QUOTAS = ["running", "startsPerMinute", "memory", "storage", "snapshots", "budget"]


def fleet(user, method, *arguments, **options):
    return bus.call(user.name, bus.MANAGER_PATH, "Fleet", method, arguments, options, user.on)


@contextlib.contextmanager
def limits_of_bob(node):
    """Yields a function that sets them, until the end."""
    def set_limits(**limits):
        return fleet(node.root, "SetQuota", "bob", **limits)["limits"]

    try:
        yield set_limits
    finally:
        set_limits(**dict.fromkeys(QUOTAS, "default"))


def status(key, node):
    return key.via(node).rest("GET", "/whoami").status


def new_name(prefix):
    """Owners cannot be removed, so each test has its own."""
    return f"{prefix}-{secrets.token_hex(4)}"


@contextlib.contextmanager
def temporary_user(node, name):
    """With a uid of its own, or it would be the owner that the last one was."""
    uid = 1 + max(20000, *host.query("SELECT max(uid) FROM owners", on=node)[0])
    node.run("useradd", "--create-home", "--groups", "croft", "--uid", str(uid), name)
    try:
        yield User(name, node)
    finally:
        node.run("userdel", "--force", "--remove", name)


def add_secret(user, name, value, **options):
    return user.call("AddSecret", name, upstream="https://public.test", header="Authorization",
                     value=value, **options)


def stored_secrets(node):
    """The values that croft-proxyd has there."""
    return sorted(json.loads(file.read_text())["value"]
                  for file in node.path("/var/lib/croft/secrets").iterdir())


def logins(node):
    return host.query("SELECT name, username, password FROM registries ORDER BY name", on=node)


def derive(key, sandbox):
    """E2B's access token for the sandbox."""
    root = key.on.root
    return bus.call(root.name, sandbox.path, "Sandbox", "DeriveKey", (), {"callerKey": key.text},
                    root.on)["key"]


def find_signer(node, token, **options):
    digest = hashlib.sha256(f"/file:read:{token}".encode()).digest()
    signature = "v1_" + base64.b64encode(digest).decode().rstrip("=")
    return node.root.call("CheckSignature", signature, before="/file:read:", **options)["key"]
