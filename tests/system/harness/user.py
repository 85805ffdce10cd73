# SPDX-License-Identifier: LGPL-2.1-or-later
"""A Unix user of the host, with each of Croft's interfaces."""

from dataclasses import dataclass, replace

from . import bus, process, rest
from .here import HERE
from .sandbox import Sandbox


@dataclass(frozen=True)
class User:
    name: str
    on: object = HERE

    def via(self, node):
        """The user of that name on another host of a cluster."""
        return replace(self, on=node)

    def run(self, *argv, **options):
        return process.run(*argv, user=self.name, on=self.on, **options)

    def popen(self, *argv, **options):
        return process.popen(*argv, user=self.name, on=self.on, **options)

    def croft(self, *arguments, **options):
        return self.run("croft", *arguments, **options)

    def croftctl(self, *arguments, **options):
        return self.run("croftctl", *arguments, **options)

    def rest(self, method, path, json=None, **options):
        """The path follows /api/v1. Options: body, headers, timeout, and expect (a status)."""
        return rest.request(self.name, method, path, json, on=self.on, **options)

    def rest_stream(self, method, path, json=None, **options):
        return rest.stream(self.name, method, path, json, on=self.on, **options)

    def connect(self):
        return rest.connect(self.name, on=self.on)

    def busctl(self, *words):
        return bus.busctl(self.name, *words, on=self.on)

    def call(self, method, /, *arguments, **options):
        """Calls croft-machined's manager; keywords become the options."""
        return bus.call(self.name, bus.MANAGER_PATH, "Manager", method, arguments, options, self.on)

    def new(self, name="", **options):
        """Makes a running sandbox, with the options of Create."""
        return Sandbox(self, self.call("Create", name, wait=True, **options).rpartition("/")[2])

    def key(self, **options):
        """Makes a key, with the options of CreateKey."""
        made = self.call("CreateKey", **options)
        return rest.Key(made["id"], made["key"], self.on)

    def sandbox(self, name):
        """Finds a sandbox by its name or id."""
        return Sandbox(self, self.call("GetSandbox", name).rpartition("/")[2])
