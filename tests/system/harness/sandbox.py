# SPDX-License-Identifier: LGPL-2.1-or-later
"""One sandbox, as its owner sees it."""

from . import bus
from .process import Result
from .wait import wait_for


class Sandbox:
    def __init__(self, owner, sandbox_id):
        self.owner = owner
        self.id = sandbox_id
        self.path = f"{bus.MANAGER_PATH}/sandbox/{sandbox_id}"

    def __str__(self):
        return self.id

    def via(self, node):
        """The same sandbox, reached through another host of a cluster."""
        return Sandbox(self.owner.via(node), self.id)

    def call(self, method, /, *arguments, **options):
        return bus.call(self.owner.name, self.path, "Sandbox", method, arguments, options,
                        self.owner.on)

    def rest(self, method, path="", json=None, **options):
        """The path follows /api/v1/sandboxes/ID."""
        return self.owner.rest(method, f"/sandboxes/{self.id}{path}", json, **options)

    def exec(self, *command, flags=(), **options):
        """croft exec: one word is a shell command, several are an argument list."""
        return self.owner.croft("exec", self.id, *flags, "--", *command, **options)

    def sh(self, script, **options):
        """The stripped output of a shell command that must succeed, over D-Bus."""
        status, stdout, stderr = self.call("Run", ["/bin/sh", "-c", script], **options)
        result = Result(status, bytes(stdout), bytes(stderr))
        assert result.status == 0, f"{script!r} failed: {result}"
        return result.text

    def fill_disk(self):
        """Leaves no block free, even for root, and writes next to nothing on the host."""
        self.sh("for size in 1G 64M 4M 256K 4K; do while fallocate -l $size /filler$((n += 1)); "
                "do :; done; sync; done; ! echo x >/filler", user="root")

    def describe(self):
        return self.call("Describe")

    @property
    def name(self):
        return self.describe()["name"]

    @property
    def state(self):
        return self.describe()["state"]

    def wait_for_state(self, state, timeout=120):
        wait_for(lambda: self.state == state, f"{self.id} to be {state}", timeout)

    def qemu_pid(self):
        machine = self.describe()["machine"]
        return int(self.owner.on.path(f"/run/libvirt/qemu/croft-{machine}.pid").read_text())

    def fork(self, **options):
        return [Sandbox(self.owner, copy["id"]) for copy in self.call("Fork", **options)]

    def delete(self):
        self.call("Delete")
