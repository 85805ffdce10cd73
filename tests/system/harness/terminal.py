# SPDX-License-Identifier: LGPL-2.1-or-later
"""A program on a terminal of its own, as a person would run it."""

import fcntl
import os
import re
import select
import struct
import termios

from .process import TIMEOUT_SECONDS

COLOUR = re.compile(r"\033\[[0-9;]*m")


class Terminal:
    def __init__(self, user, *argv, env=None, rows=24, columns=100):
        self.master, slave = os.openpty()
        self.shown = b""
        self.resize(rows, columns)
        self.process = user.popen("setsid", "--ctty", *argv, stdin=slave, stdout=slave,
                                  stderr=slave, env={"TERM": "xterm", **(env or {})})
        os.close(slave)

    @property
    def text(self):
        """All that was shown so far, without colours."""
        return COLOUR.sub("", self.shown.decode(errors="replace")).replace("\r\n", "\n")

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        """False once the program has closed the terminal."""
        assert select.select([self.master], [], [], TIMEOUT_SECONDS)[0], f"stuck: {self.text!r}"
        try:
            self.shown += os.read(self.master, 65536)
        except OSError:
            return False
        return True

    def wait_for(self, text):
        while text not in self.text:
            assert self.read(), f"no {text!r} in {self.text!r}"

    def finish(self, status=0):
        """Waits for the program to end with the status, and returns the text."""
        while self.read():
            pass
        os.close(self.master)
        assert self.process.wait() == status, self.text
        return self.text
