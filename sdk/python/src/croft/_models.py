# SPDX-License-Identifier: LGPL-2.1-or-later
"""The handwritten part of the models. sdk/generate writes the rest into models.py."""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeVar, get_args, get_origin

M = TypeVar("M", bound="Model")
Converter = Callable[[Any], object]


@functools.cache
def camel_case(name: str) -> str:
    """A field's name in JSON. The underscore after a keyword, as in from_, is dropped."""
    return re.sub("_(.?)", lambda match: match[1].upper(), name)


def json_fields(kind: type, options: Mapping[str, object]) -> dict[str, Any]:
    """Keyword arguments under their JSON names. kind is the TypedDict that lists them."""
    for name in options:
        if name not in kind.__annotations__:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
    return {camel_case(name): value for name, value in options.items()}


def _converter(kind: Any) -> Converter | None:
    """What turns JSON into a value of this type, unless JSON's own value will do."""
    if kind is datetime:
        return datetime.fromisoformat
    if isinstance(kind, type) and issubclass(kind, Model):
        return kind.from_json
    arguments = get_args(kind)
    inner = _converter(arguments[0]) if arguments else None
    if inner and get_origin(kind) is list:
        return functools.partial(_convert_each, inner)
    return inner


def _convert_each(convert: Converter, items: list[Any]) -> list[object]:
    return [convert(item) for item in items]


@functools.cache
def _fields(kind: type) -> list[tuple[str, str, Converter | None]]:
    return [(each.name, camel_case(each.name), _converter(each.type))
            for each in dataclasses.fields(kind) if each.name != "raw"]


@dataclass(frozen=True, kw_only=True)
class Model:
    """An answer of the API, with its fields in snake_case and its times as datetime."""

    raw: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """The answer as it came, with any fields that are newer than this SDK."""

    @classmethod
    def from_json(cls: type[M], raw: dict[str, Any], **given: Any) -> M:
        kind: type = cls
        values: dict[str, Any] = {
            name: convert(raw[key]) if convert else raw[key]
            for name, key, convert in _fields(kind) if raw.get(key) is not None}
        return cls(raw=raw, **{**values, **given})


class DecodedOutput:
    """Gives ExecResult its output as text."""

    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class Output:
    """A piece of a command's output."""

    __module__ = "croft.models"

    stream: Literal["stdout", "stderr"]
    data: bytes
    text: str
    """Never split inside a character. Bytes that are not UTF-8 become U+FFFD."""
    end: int
    """The bytes so far, of both streams: the offset from which to resume."""
