# SPDX-License-Identifier: LGPL-2.1-or-later
"""The sources and the built programs."""

import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(os.environ["CROFT_SOURCE_DIR"])
BUILD = Path(os.environ["CROFT_BUILD_DIR"])
SECONDS_MAX = 60

_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)
# Whoever runs the tests may be logged in to a real host, or be on one.
ENVIRONMENT = {"PATH": f"{BUILD}:/usr/bin:/bin", "HOME": str(SCRATCH), "LC_ALL": "C.UTF-8",
               "CROFT_ROOT": str(SCRATCH), "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={SCRATCH}/no-bus"}


def run(*words, check=True, cwd=SCRATCH, **variables):
    done = subprocess.run(words, env=ENVIRONMENT | variables, cwd=cwd, stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, timeout=SECONDS_MAX)
    assert not check or done.returncode == 0, f"{words}: {done.stdout}{done.stderr}"
    return done


@functools.cache
def read(*patterns):
    return "\n".join(path.read_text() for pattern in patterns
                     for path in sorted(SOURCE.glob(pattern)))


def find(pattern, text):
    return re.findall(pattern, text, re.MULTILINE)


@functools.cache
def verbs(program):
    """Those that --help lists."""
    return find(rf"^  (?!{program} )([a-z-]*[a-z](?: [a-z][a-z-]*)?)(?= )",
                run(program, "--help").stdout.replace("\n  -", "\n-"))


@functools.cache
def flags(program, verb):
    """The long flags that --help lists, each with its short form or ""."""
    shown = run(program, *verb.split(), "--help").stdout
    return {long: short for short, long in find(r"^ +(?:(-\S), )?(--[a-z-]+)", shown)}
