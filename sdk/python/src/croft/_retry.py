# SPDX-License-Identifier: LGPL-2.1-or-later
"""When a call is retried, and after how long."""

import contextlib
import enum
import random
import time

from .errors import ConnectionLostError, CroftError, CutOffError, UnreachableError

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 5
LONGEST_RETRY_AFTER_SECONDS = 120


class Retry(enum.IntEnum):
    """When a request may be sent again. Each level includes those before it."""

    IF_UNSENT = enum.auto()
    """Its body is a stream, which can be read only once."""
    IF_REFUSED = enum.auto()
    """It is not idempotent."""
    IF_LOST = enum.auto()
    """A command with an idempotency key. If it was interrupted, that is its result."""
    ALWAYS = enum.auto()
    """It is idempotent."""


def parse_retry_after(value: str) -> float | None:
    if not value:
        return None
    if value.isascii() and value.isdigit():
        return float(value)
    # Here, because it is slow to import and only proxies send a date.
    import email.utils

    with contextlib.suppress(ValueError):
        return max(0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    return None


class Attempts:
    def __init__(self, retries: int, retry: Retry) -> None:
        self._retries = retries
        self._retry = retry
        self._failures = 0
        self.uncertain: CroftError | None = None
        """The last failure after which the work may have been done."""

    @property
    def may_reuse_connection(self) -> bool:
        """A pooled connection may close as the request is sent, which looks like a lost answer."""
        return self._retry >= Retry.IF_LOST and not self.uncertain

    def made_progress(self) -> None:
        self._failures = 0

    def _may_retry(self, error: CroftError) -> bool:
        if isinstance(error, ConnectionLostError | CutOffError):
            self.uncertain = error
            needed = Retry.ALWAYS if isinstance(error, CutOffError) else Retry.IF_LOST
            return self._retry >= needed
        return error.retryable and (
            isinstance(error, UnreachableError) or self._retry >= Retry.IF_REFUSED)

    def pause_after(self, error: CroftError) -> float:
        """The seconds to wait before the next attempt. Raises if there is to be none."""
        asked = error.retry_after or 0
        if (not self._may_retry(error) or self._failures >= self._retries
                or asked > LONGEST_RETRY_AFTER_SECONDS):
            # These errors say that nothing was done, but an earlier attempt may have done it.
            if self.uncertain and (error.retryable or isinstance(error, UnreachableError)):
                raise self.uncertain from error
            raise error
        pause = min(FIRST_PAUSE_SECONDS * 2.0 ** min(self._failures, 16), LONGEST_PAUSE_SECONDS)
        self._failures += 1
        # Jitter, so that clients that were refused together do not retry together.
        return asked + pause * random.uniform(0.5, 1)
