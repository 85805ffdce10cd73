# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs the chosen sections and reports. A missed target is a result; a failed section is not."""

import dataclasses
import json
import signal
import sys
import time
import traceback

from . import host, report
from .arguments import NAMES, parse_arguments
from .client import Client
from .figures import Figures, say
from .sections import Counts, Sections

USER = "alice"
SECONDS_PER_SECTION = 300
# The host of "start" is itself emulated, and "images" pulls and boots dozens of them.
LONG_SECTIONS = {"start": 1200, "images": 1800, "volumes": 900}
QUICK = Counts(many=6, burst=3, forks=2, images=3, stopped=150, written_mib=32,
               volume_mib=128, readers=2, used_mib=100, seconds_to_free=5, seconds_to_rest=1)


def give_up(*_: object) -> None:
    raise TimeoutError("the section took too long")


def run_section(sections: Sections, name: str) -> None:
    say(f"{name}:")
    started = time.monotonic()
    signal.alarm(LONG_SECTIONS.get(name, SECONDS_PER_SECTION))
    try:
        getattr(sections, name)()
    finally:
        signal.alarm(0)
        sections.client.delete_all()
        say(f"  ({time.monotonic() - started:.0f} s)")


def main() -> int:
    arguments = parse_arguments()
    counts = QUICK if arguments.quick else Counts()
    client = Client(USER)
    client.delete_all()
    figures = Figures(arguments.samples)
    figures.facts = {**host.facts(), "accelerator": str(client.status()["accelerator"]),
                     "counts": dataclasses.asdict(counts)}
    signal.signal(signal.SIGALRM, give_up)

    failures: dict[str, str] = {}
    if arguments.add:
        report.carry_over(json.loads(arguments.add.read_text()), figures, failures)
    chosen = [name for name in NAMES if name in (arguments.sections or NAMES)]
    for name in chosen if arguments.only == "rest" else [arguments.only]:
        try:
            run_section(Sections(client, figures, counts), name)
        except Exception as error:
            traceback.print_exc()
            failures[name] = str(error)

    return report.publish(figures, failures, arguments.json)


if __name__ == "__main__":
    sys.exit(main())
