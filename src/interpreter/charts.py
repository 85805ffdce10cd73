# SPDX-License-Identifier: LGPL-2.1-or-later
"""Reads the data back from a matplotlib figure. docs/code.md has the result's members."""

from __future__ import annotations

import re
import sys
from typing import Any, Callable, Iterator

from .values import TooLarge

UNIT = re.compile(r"\s\(([^()]+)\)\s*$|\[([^\[\]]+)\]\s*$")


def _kind(artist: Any) -> str:
    return type(artist).__name__


def _label(artist: Any, unnamed: str) -> str:
    label = str(artist.get_label() or "_")
    return unnamed if label.startswith("_") else label


def _titles(x: Any, y: Any) -> dict[str, Any]:
    titles = {}
    for name, axis in (("x", x), ("y", y)):
        label = axis.get_label_text()
        unit = UNIT.search(label)
        titles[f"{name}_label"] = label or None
        titles[f"{name}_unit"] = unit and (unit[1] or unit[2])
    return titles


def _ticks(axis: Any) -> tuple[list[float], list[str]]:
    places = [float(place) for place in axis.get_majorticklocs()]
    return places, [str(text) for text in axis.get_major_formatter().format_ticks(places)]


def _namer(axis: Any) -> Callable[[float], str]:
    """Names a place on the axis of bars or boxes, which in a group stand beside their tick."""
    scale, read = _scale(axis)
    has_names = scale == "categorical" or _kind(axis.get_major_locator()) == "FixedLocator"
    ticks = list(zip(*_ticks(axis))) if has_names else []

    def name(place: float) -> str:
        distance, text = min(((abs(at - place), text) for at, text in ticks), default=(1, ""))
        if distance < 0.5:
            return text
        return str(read(place)) if scale == "datetime" else f"{place:.12g}"

    return name


def _scale(axis: Any) -> tuple[str, Callable[[float], Any]]:
    """The scale's name, and what a number on it stands for."""
    converter = _kind(axis.get_converter() if hasattr(axis, "get_converter") else axis.converter)
    if converter == "StrCategoryConverter":
        names = dict(zip(*_ticks(axis)))
        return "categorical", lambda place: names.get(place, place)
    frequency = getattr(axis, "freq", None) or getattr(axis.axes, "freq", None)
    if frequency is not None and axis.axis_name == "x":
        period = sys.modules["pandas"].Period
        return "datetime", lambda at: period(ordinal=int(at), freq=frequency).start_time.isoformat()
    if "Date" in converter:
        date = sys.modules["matplotlib.dates"].num2date
        return "datetime", lambda at: date(at).replace(tzinfo=None).isoformat()
    return axis.get_scale(), float


def _points(axes: Any, series: list[tuple[str, Any]], limit: int) -> dict[str, Any]:
    if sum(3 * len(points) for _, points in series) > limit:
        raise TooLarge
    chart, readers = _titles(axes.xaxis, axes.yaxis), []
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        chart[f"{name}_scale"], read = _scale(axis)
        places, chart[f"{name}_tick_labels"] = _ticks(axis)
        is_time = chart[f"{name}_scale"] == "datetime"
        chart[f"{name}_ticks"] = [read(place) for place in places] if is_time else places
        readers.append(read)

    def read_point(point: list[float | None]) -> list[Any]:
        # A gap is masked, or NaN.
        return [None if at is None or at != at else read(at) for read, at in zip(readers, point)]

    chart["elements"] = [
        {"label": label, "points": [read_point(point) for point in points.tolist()]}
        for label, points in series
    ]
    return chart


def _bars(axes: Any, groups: list[Any]) -> dict[str, Any]:
    lying = getattr(groups[0], "orientation", None) == "horizontal"
    along, across = (axes.yaxis, axes.xaxis) if lying else (axes.xaxis, axes.yaxis)
    name = _namer(along)
    elements = [
        {
            "label": name(bar.get_bbox().get_points()[:, int(lying)].mean()),
            "group": _label(group, f"Group {number}"),
            "value": float(bar.get_width() if lying else bar.get_height()),
        }
        for number, group in enumerate(groups)
        for bar in group
    ]
    return {**_titles(along, across), "elements": elements}


def _find_boxes(lines: list[Any], lying: bool) -> Iterator[tuple[float, dict[str, Any]]]:
    """matplotlib keeps no boxes, but draws each as two whiskers, two caps, a median and markers."""
    drawn = [line.get_xydata()[:, :: -1 if lying else 1].tolist() for line in lines]
    for i in range(len(drawn) - 4):
        if any(len(points) != 2 for points in drawn[i:i + 5]):
            continue
        low, high, low_cap, high_cap, median = drawn[i:i + 5]
        place, least, most = low[0][0], low[1][1], high[1][1]
        if (
            any(at != place for at, _ in low + high)
            or [value for _, value in low_cap + high_cap] != [least, least, most, most]
            or low_cap[0][0] == low_cap[1][0]
            or median[0][1] != median[1][1]
        ):
            continue
        # The mean's marker may come before those of the outliers.
        markers = [p for p in drawn[i + 5:i + 7] if all(at == place for at, _ in p)] or [[]]
        yield place, {
            "min": least,
            "first_quartile": low[0][1],
            "median": median[0][1],
            "third_quartile": high[0][1],
            "max": most,
            "outliers": [value for _, value in markers[-1] if not least <= value <= most],
        }


def _boxes(axes: Any, lines: list[Any]) -> dict[str, Any] | None:
    for along, across in ((axes.xaxis, axes.yaxis), (axes.yaxis, axes.xaxis)):
        boxes = dict(_find_boxes(lines, lying=along is axes.yaxis))
        if boxes:
            name = _namer(along)
            elements = [{"label": name(place), **box} for place, box in boxes.items()]
            return {**_titles(along, across), "elements": elements}
    return None


def _describe_data(axes: Any, limit: int) -> dict[str, Any]:
    wedges = [patch for patch in axes.patches if _kind(patch) == "Wedge"]
    groups = [group for group in axes.containers if _kind(group) == "BarContainer"]
    caps = [cap for c in axes.containers if _kind(c) == "ErrorbarContainer" for cap in c[1]]
    # Not those of axhline() and the like.
    lines = [
        line for line in axes.lines if line.get_transform() == axes.transData and line not in caps
    ]
    clouds = [each for each in axes.collections if _kind(each) == "PathCollection"]

    if axes.name != "rectilinear":
        return {"type": "unknown", "elements": []}
    if wedges:
        elements = [
            {"label": _label(w, ""), "angle": float(w.theta2 - w.theta1), "radius": float(w.r)}
            for w in wedges
        ]
        return {"type": "pie", "elements": elements}
    boxes = _boxes(axes, lines) if all(len(line.get_xydata()) <= limit for line in lines) else None
    if boxes is not None:
        return {"type": "box_and_whisker", **boxes}
    if groups:
        return {"type": "bar", **_bars(axes, groups)}

    lines = [line for line in lines if len(line.get_xydata()) > 0]
    series = [(_label(c, f"Group {n}"), c.get_offsets()) for n, c in enumerate(clouds)]
    series += [(_label(line, f"Line {n}"), line.get_xydata()) for n, line in enumerate(lines)]
    if not series:
        return {"type": "unknown", "elements": []}
    is_joined = not clouds and any(line.get_linestyle() != "None" for line in lines)
    return {"type": "line" if is_joined else "scatter", **_points(axes, series, limit)}


def describe_figure(figure: Any, limit: int) -> dict[str, Any]:
    heading = figure._suptitle and figure._suptitle.get_text()
    charts = [
        {"title": axes.get_title() or None, **_describe_data(axes, limit)}
        for axes in figure.axes
        if axes.get_visible() and axes.get_label() != "<colorbar>"
    ]
    if len(charts) == 1:
        return {**charts[0], "title": charts[0]["title"] or heading}
    return {"type": "superchart", "title": heading, "elements": charts}
