# SPDX-License-Identifier: LGPL-2.1-or-later
"""Waiting for a condition, in place of sleeping for a guessed time."""

import time

LONGEST_PAUSE_SECONDS = 0.5


def wait_for(condition, what="the condition", timeout=60):
    """Returns the first true value that condition() gives."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s in vain for {what}"
        time.sleep(pause)
        pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
    return value
