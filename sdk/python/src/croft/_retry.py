# SPDX-License-Identifier: LGPL-2.1-or-later
"""When a call is made again, and after how long."""

import contextlib
import email.utils
import enum
import random
import time

from .errors import ConnectionLostError, CroftError, CutOffError, UnreachableError

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 5
LONGEST_RETRY_AFTER_SECONDS = 120


class Repeat(enum.IntEnum):
    """The worst failure after which a request may be sent again."""

    UNSENT = enum.auto()
    """Its body is a stream, which can be read only once."""
    REFUSED = enum.auto()
    """Doing it twice would matter."""
    LOST = enum.auto()
    """A command with an idempotency key. If it was cut off, that is its result."""
    CUT_OFF = enum.auto()
    """Twice is the same as once."""


def parse_retry_after(value: str) -> float | None:
    if value.isascii() and value.isdigit():
        return float(value)
    with contextlib.suppress(ValueError):
        return max(0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    return None


class Attempts:
    def __init__(self, retries: int, repeat: Repeat) -> None:
        self._retries = retries
        self._repeat = repeat
        self._failures = 0
        self.doubt: CroftError | None = None
        """The last failure after which the work may have been done."""

    def made_progress(self) -> None:
        self._failures = 0

    def _may_repeat(self, error: CroftError) -> bool:
        if isinstance(error, ConnectionLostError | CutOffError):
            self.doubt = error
            needed = Repeat.CUT_OFF if isinstance(error, CutOffError) else Repeat.LOST
            return self._repeat >= needed
        return error.retryable and (
            isinstance(error, UnreachableError) or self._repeat >= Repeat.REFUSED)

    def pause_after(self, error: CroftError) -> float:
        """The seconds to wait before the next attempt. Raises if there is to be none."""
        asked = error.retry_after or 0
        if (not self._may_repeat(error) or self._failures >= self._retries
                or asked > LONGEST_RETRY_AFTER_SECONDS):
            # These errors say that nothing was done, which an earlier attempt has put in doubt.
            if self.doubt and (error.retryable or isinstance(error, UnreachableError)):
                raise self.doubt from error
            raise error
        pause = min(FIRST_PAUSE_SECONDS * 2.0 ** min(self._failures, 16), LONGEST_PAUSE_SECONDS)
        self._failures += 1
        # At random, so that a fleet that was refused together does not come back together.
        return asked + pause * random.uniform(0.5, 1)
