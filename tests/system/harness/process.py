# SPDX-License-Identifier: LGPL-2.1-or-later
"""Running programs on the host, as any of its users."""

import json
import subprocess
from dataclasses import dataclass

from .here import HERE

# Long enough for a cold boot under emulation on a busy machine.
TIMEOUT_SECONDS = 240


@dataclass
class Result:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self):
        return self.stdout.decode().strip()

    @property
    def lines(self):
        """Standard output as JSON Lines."""
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def error(self):
        """The JSON error that ends standard error."""
        return json.loads(self.stderr.splitlines()[-1])


def popen(*argv, user="root", env=None, cwd=None, on=HERE, **options):
    """subprocess.Popen with the user's groups and home; env adds to a clean environment."""
    environment = {"LANG": "C.UTF-8", "USER": user, "LOGNAME": user, **(env or {})}
    words = [word if isinstance(word, bytes) else str(word) for word in argv]
    return on.popen(words, user, environment, cwd, **options)


def run(*argv, input=None, check=True, timeout=TIMEOUT_SECONDS, **options):
    """Runs to the end. Unless check is false, the program must succeed."""
    if isinstance(input, str):
        input = input.encode()
    options = {"stdin": subprocess.DEVNULL if input is None else subprocess.PIPE,
               "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with popen(*argv, **options) as process:
        try:
            stdout, stderr = process.communicate(input, timeout)
        except BaseException:
            process.kill()
            raise
    result = Result(process.returncode, stdout or b"", stderr or b"")
    if check and result.status != 0:
        raise AssertionError(f"{argv!r:.500} exited with {result.status}\n"
                             f"stdout: {result.stdout[-2000:]!r}\n"
                             f"stderr: {result.stderr[-2000:].decode(errors='replace')}")
    return result
