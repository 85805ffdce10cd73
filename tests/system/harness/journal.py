# SPDX-License-Identifier: LGPL-2.1-or-later
"""Watches the journal for crashes and warnings of Croft's services."""

import re
from dataclasses import dataclass

from .here import HERE
from .host import main_pid
from .process import run
from .wait import wait_for

WARNING = 4
# What a library prints on standard error arrives with the priority of plain output.
ALARMING_TEXT = re.compile(r"-(WARNING|CRITICAL|ERROR) \*\*|Sanitizer|runtime error:|[Aa]ssertion")


@dataclass
class Entry:
    unit: str
    priority: int
    message: str

    @classmethod
    def parse(cls, fields):
        message = fields.get("MESSAGE") or ""
        if isinstance(message, list):
            message = bytes(message).decode(errors="replace")
        # UNIT is the one that systemd speaks about.
        unit = fields.get("UNIT") or fields.get("_SYSTEMD_UNIT") or fields.get("SYSLOG_IDENTIFIER")
        return cls(unit or "", int(fields.get("PRIORITY", 6)), message)

    def is_alarming(self):
        return self.unit.startswith("croft") and (
            self.priority <= WARNING or ALARMING_TEXT.search(self.message) is not None)

    def is_routine(self):
        """What systemd and libvirt say of every machine."""
        return " is tainted: " in self.message or (
            self.priority > WARNING and self.unit.startswith(("croft-link@", "croft-sandbox@")))

    def __str__(self):
        return f"<{self.priority}> {self.unit}: {self.message}"


class Journal:
    def __init__(self, on=HERE):
        self.on = on
        self.cursor = run("journalctl", "--lines=1", "--output=json", on=on).json["__CURSOR"]
        self.seen = []
        self.expected = []

    def entries(self):
        """All that was logged since the previous test ended."""
        run("journalctl", "--sync", on=self.on)
        for fields in run("journalctl", "--quiet", "--all", "--output=json",
                          f"--after-cursor={self.cursor}", on=self.on).lines:
            self.cursor = fields["__CURSOR"]
            self.seen.append(Entry.parse(fields))
        return self.seen

    def expect(self, pattern):
        """Allows, for this test, warnings whose "<PRIORITY> UNIT: MESSAGE" matches."""
        self.expected.append(re.compile(pattern))

    def kill(self, unit):
        """Kills a service with SIGKILL, and allows systemd's report of that."""
        self.expect(rf"{re.escape(unit)}.*(status=9/KILL|Failed with result 'signal')")
        if pid := main_pid(unit, self.on):
            run("systemctl", "kill", "--kill-whom=main", "--signal=KILL", unit, check=False,
                on=self.on)
            wait_for(lambda: main_pid(unit, self.on) != pid, f"{unit} to die")
        # Or a test that kills often would meet the limit on restarts.
        run("systemctl", "reset-failed", unit, check=False, on=self.on)

    def take_surprises(self):
        surprises = [str(entry) for entry in self.entries() if entry.is_alarming()
                     and not any(pattern.search(str(entry)) for pattern in self.expected)]
        self.seen, self.expected = [], []
        return surprises
