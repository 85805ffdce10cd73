# SPDX-License-Identifier: LGPL-2.1-or-later
"""The command line, which bench/run passes on to each part."""

import argparse
from pathlib import Path

# The burst is last, because the pool grows in response.
NAMES = ("processor", "baseline", "create", "commands", "network", "hosted", "fork", "written",
         "sleep", "memory", "snapshot", "scale", "crowd", "sdk", "code", "volumes", "images",
         "burst", "sdk_burst")
# Each of these has hosts of its own, to which bench/run takes it.
ELSEWHERE = ("cluster", "released", "start")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description="Measures Croft beside libvirt.")
    parser.add_argument("sections", nargs="*", metavar="SECTION",
                        help=f"any of {', '.join(ELSEWHERE + NAMES)}; all but start unless given")
    parser.add_argument("--samples", type=int, help="most samples of a measure (20)")
    parser.add_argument("--quick", action="store_true",
                        help="2 samples and few guests, to see that it all runs")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the report as JSON")
    parser.add_argument("--only", choices=(*ELSEWHERE, "rest"), default="rest",
                        help="which of the chosen sections this host is for")
    parser.add_argument("--add", type=Path, metavar="FILE",
                        help="the JSON report of another host, to be carried into this one")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - {*ELSEWHERE, *NAMES}:
        parser.error(f"{min(unknown)} is not a section: use {', '.join(ELSEWHERE + NAMES)}")
    if arguments.samples is None:
        arguments.samples = 2 if arguments.quick else 20
    if arguments.samples < 1:
        parser.error("--samples must be at least 1")
    return arguments
