# SPDX-License-Identifier: LGPL-2.1-or-later
"""Turns Python's values into what the host's strict JSON takes, within a limit."""

from __future__ import annotations

import datetime
import math
from typing import Any

# The host takes 32 levels, of which a result's own are a few.
DEPTH_MAX = 24
INTEGER_END = 2**63

DATA_TYPE = "application/vnd.croft.data+json"
CHART_TYPE = "application/vnd.croft.chart+json"
# In a bundle, it says that a format was left out for its size.
TRUNCATED_TYPE = "application/vnd.croft.truncated"


class TooLarge(Exception):
    pass


class Converter:
    """Counts what it converts. What has no JSON is a TypeError, or with @lenient text."""

    def __init__(self, limit: int, lenient: bool = False) -> None:
        self.left = limit
        self._lenient = lenient

    def convert(self, value: Any, depth: int = 0) -> Any:
        self.left -= 1
        if self.left < 0 or depth > DEPTH_MAX:
            raise TooLarge
        if value is None or isinstance(value, (str, bool)):
            return value
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else None
        if isinstance(value, int):
            # As a double it would lose digits.
            return int(value) if -INTEGER_END <= value < INTEGER_END else str(value)
        if isinstance(value, (list, tuple, dict)) and len(value) > self.left:
            raise TooLarge
        if isinstance(value, (list, tuple)):
            return [self.convert(item, depth + 1) for item in value]
        if isinstance(value, dict):
            return {_name(key): self.convert(item, depth + 1) for key, item in value.items()}
        return self._convert_other(value, depth)

    def _convert_other(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind.__name__ in ("NaTType", "NAType"):
            return None
        if isinstance(value, (datetime.date, datetime.time)):
            return value.isoformat()
        if kind.__module__ == "numpy" and hasattr(value, "tolist"):
            if value.size > self.left:
                raise TooLarge
            # As Python's, times in nanoseconds would be bare numbers.
            plain = (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
            if type(plain) is not kind:
                self.left += 1
                return self.convert(plain, depth)
        if self._lenient:
            return str(value)
        raise TypeError(kind)


def _name(key: Any) -> str:
    """The host takes no NUL in a name, and two bad surrogates must not become one name twice."""
    return str(key).replace("\0", "\ufffd").encode(errors="replace").decode()
