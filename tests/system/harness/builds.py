# SPDX-License-Identifier: LGPL-2.1-or-later
"""Pulls and builds over REST, as a user or with a key."""

import base64
import contextlib
from pathlib import Path
from urllib.parse import quote, urlencode

from . import registry
from .host import main_pid, query
from .leftovers import STATE, STORE, assert_nothing_is_left_over, store_items
from .process import run
from .wait import wait_for

BUILD_SECONDS = 400


class Build:
    def __init__(self, who, started):
        self.who, self.id, self.name = who, started["id"], started["name"]

    def describe(self):
        return self.who.rest("GET", f"/builds/{self.id}", expect=200).json

    def lines(self):
        log = self.who.rest("GET", f"/builds/{self.id}/log", expect=200).json
        return [line["text"] for line in log["lines"]]

    def wait_until(self, condition, what):
        def holds():
            build = self.describe()
            assert condition(build) or "endedAt" not in build, (build, self.lines())
            return condition(build)
        wait_for(holds, what, BUILD_SECONDS)

    def end(self, state):
        self.wait_until(lambda build: "endedAt" in build, "the build's end")
        build = self.describe()
        assert build["state"] == state, (build, self.lines())
        return build

    def image(self):
        self.end("ready")
        return self.who.rest("GET", image_path(self.name), expect=200).json

    def assert_fails(self, code, *words):
        build = self.end("failed")
        assert build["error"] == code and all(word in build["message"] for word in words), build
        return build

    def cancel(self):
        return self.who.rest("POST", f"/builds/{self.id}/cancel", expect=200).json

    def assert_left_nothing(self):
        self.who.rest("GET", image_path(self.name), expect=404)
        wait_for(lambda: not query("SELECT 1 FROM sandboxes WHERE id = ?", self.id), "its sandbox")
        wait_for(lambda: not spool_files(), "its archive to be closed")
        assert_nothing_is_left_over()


def image_path(name):
    return f"/images/{quote(name, safe='')}"


def spool_files():
    """They have no name, so only machined's descriptors tell of them."""
    targets = []
    for link in Path(f"/proc/{main_pid('croft-machined.service')}/fd").glob("*"):
        with contextlib.suppress(FileNotFoundError):
            targets.append(str(link.readlink()))
    return [target for target in targets if target.startswith(f"{STORE}/#")]


def pull(who, reference, **fields):
    body = {"reference": str(reference), **fields}
    return Build(who, who.rest("POST", "/images/pull", body, expect=202).json)


def build(who, context, name="app", **options):
    """The context is a tar's bytes, or a Dockerfile's text."""
    body = context.encode() if isinstance(context, str) else context
    path = f"/images/build?{urlencode({'name': name, **options})}"
    return Build(who, who.rest("POST", path, body=body, expect=202).json)


def log_in(who, password=registry.PASSWORD):
    who.rest("PUT", f"/registries/{registry.HOST}",
             {"username": registry.USER, "password": password}, expect=200)


class Traces:
    """What the store, the consoles' logs and the journal have gained since this was made."""

    def __init__(self):
        self.items = store_items()
        self.cursor = run("journalctl", "--lines=1", "--output=json").json["__CURSOR"]

    def have(self, *texts):
        journal = run("journalctl", "--all", "--output=export", f"--after-cursor={self.cursor}")
        found = run("grep", "-rlF", *(f"-e{text}" for text in texts), "-", STATE / "logs",
                    *(STORE / item for item in store_items() - self.items),
                    input=journal.stdout, check=False)
        return found.text.splitlines()

    def assert_lack_the_login(self, *builds):
        encoded = base64.b64encode(f"{registry.USER}:{registry.PASSWORD}".encode()).decode()
        assert self.have(registry.PASSWORD, encoded) == []
        for each in builds:
            said = str([each.describe(), each.lines()])
            assert registry.PASSWORD not in said and encoded not in said
