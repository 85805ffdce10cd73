# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs standins/model.py, which stands for the models' APIs."""

import contextlib
import json
import subprocess
import tempfile
from pathlib import Path

from . import process

PLAIN, SECURE = "http://public.test:8080", "https://public.test:8443"


@contextlib.contextmanager
def serving():
    """Gives a function that lists the calls so far."""
    with tempfile.NamedTemporaryFile() as log, process.popen(
            "ip", "netns", "exec", "internet", "python3", "-B",
            Path(__file__).parents[1] / "standins/model.py", log.name,
            stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline() == b"ready\n"
            yield lambda: [json.loads(line) for line in Path(log.name).read_text().splitlines()]
        finally:
            server.kill()


def script(*calls):
    """A prompt that has the model make these calls: each a tool's name and its arguments."""
    return f"script-{json.dumps(calls).encode().hex()}"
