# SPDX-License-Identifier: LGPL-2.1-or-later
"""The formats that we add to IPython's: JSON, a DataFrame's columns, and a figure's data."""

from __future__ import annotations

import sys
from typing import Any, Callable

from . import charts
from .values import CHART_TYPE, DATA_TYPE, TRUNCATED_TYPE, Converter, TooLarge

SCALARS = (int, float, bool, str)


def _is_a(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def list_columns(frame: Any, limit: int) -> dict[str, list[Any]]:
    if frame.size > limit:
        raise TooLarge
    columns: dict[str, list[Any]] = {}
    for label, column in frame.items():
        name, repeats = str(label), 0
        while name in columns:
            repeats += 1
            name = f"{label}.{repeats}"
        columns[name] = column.tolist()
    return columns


def describe(value: Any, limit: int) -> dict[str, Any]:
    try:
        if isinstance(value, (dict, list)):
            return {"application/json": Converter(limit).convert(value)}
        if _is_a(value, "pandas", "DataFrame"):
            return {DATA_TYPE: Converter(limit, lenient=True).convert(list_columns(value, limit))}
        if _is_a(value, "matplotlib.figure", "Figure") and value.axes:
            return {CHART_TYPE: Converter(limit).convert(charts.describe_figure(value, limit))}
    except TooLarge:
        return {TRUNCATED_TYPE: True}
    except Exception:
        # It has no such format, and keeps the others.
        pass
    return {}


def extend(formatter: Any, get_limit: Callable[[], int]) -> None:
    original = formatter.format

    def format(value: Any, include: Any = None, exclude: Any = None) -> tuple[Any, Any]:
        if type(value) in SCALARS:
            return {"text/plain": formatter.formatters["text/plain"](value)}, {}
        bundle, metadata = original(value, include=include, exclude=exclude)
        if bundle and not include:
            bundle = {**describe(value, get_limit()), **bundle}
            # Text comes first, so that it is kept if not all fits.
            bundle = dict(sorted(bundle.items(), key=lambda item: not isinstance(item[1], str)))
        return bundle, metadata

    formatter.format = format
