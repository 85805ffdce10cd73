# SPDX-License-Identifier: LGPL-2.1-or-later
"""Somebody at another machine: a user outside the group croft, with a home of their own."""

import contextlib
import json
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from .user import User

HTTPS_URL = "https://api.croft.localhost:7443"
LOCAL_CA = Path("/var/lib/croft/edge/ca.pem")


class Laptop:
    def __init__(self, user="carol", env=None):
        self.user = User(user)
        # The name is one that ssh's config and a shell would both misread.
        self.home = Path(tempfile.mkdtemp(prefix="it's 100%d ", dir="/var/tmp"))
        account = pwd.getpwnam(user)
        os.chown(self.home, account.pw_uid, account.pw_gid)
        self.env = {"HOME": str(self.home), **(env or {})}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.home)

    def run(self, *argv, env=None, **options):
        return self.user.run(*argv, env={**self.env, **(env or {})}, cwd=self.home, **options)

    def popen(self, *argv, env=None, **options):
        return self.user.popen(*argv, env={**self.env, **(env or {})}, cwd=self.home, **options)

    def croft(self, *arguments, **options):
        return self.run("croft", *arguments, **options)

    def login(self, key, url=HTTPS_URL, *flags):
        return self.croft("login", url, *flags, input=key.text).json

    def ssh(self, *arguments, program="ssh", **options):
        """OpenSSH looks for its config in the account's home, whatever HOME says."""
        return self.run(program, "-F", ".ssh/config", *arguments, **options)

    @contextlib.contextmanager
    def background(self, *argv, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                   "stderr": subprocess.PIPE, **options}
        with self.popen(*argv, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextlib.contextmanager
    def forward(self, *arguments, pairs=1):
        """Gives the process, and the local port of each pair."""
        with self.background("croft", "forward", *arguments) as process:
            lines = [process.stdout.readline() for _ in range(pairs)]
            assert all(lines), process.stderr.read()
            yield (process, *(json.loads(line)["localPort"] for line in lines))
