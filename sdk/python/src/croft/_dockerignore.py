# SPDX-License-Identifier: LGPL-2.1-or-later
"""Which files a .dockerignore leaves out, as "docker build" decides it.

PyPI's matchers backtrack, so a line of stars can take for ever, or follow git's rules. Here the
patterns are one nondeterministic automaton, with a bit of an integer for each state. A folder keeps
the states that its path has reached. src/client/dockerignore.c in Croft's source is the same.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .errors import InvalidRequestError

# Docker has these because it hands a class to a regular expression. Each pair is a range.
NAMED_CLASSES = {
    "alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\0\x1f\x7f\x7f", "digit": "09",
    "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\r  ",
    "upper": "AZ", "xdigit": "09AFaf"}
RANGE = re.compile(rf"\[:({'|'.join(NAMED_CLASSES)}):]|(\\.|[^-\]\\])(?:-(\\.|[^-\]\\]))?")
TOKEN = re.compile(r"\*\*/?|\[\^?|\\?.")


class State(NamedTuple):
    """A character in the ranges leads to the next state or, if negated, one outside them."""

    ranges: tuple[str, ...] = ()
    is_negated: bool = False
    stays: str = ""
    """What leads back to it: "name" is all but a slash, and "path" is all."""
    skips: int = 0
    """How many of the next states it leads to without a character."""
    is_match: bool = False

    def takes(self, character: str) -> bool:
        return any(pair[0] <= character <= pair[1] for pair in self.ranges) != self.is_negated


class Folder(NamedTuple):
    live: int
    inherited: int
    """The ends of the patterns that matched it, or a folder above it."""


def parse_class(pattern: str, at: int) -> tuple[tuple[str, ...], int]:
    ranges: list[str] = []
    while match := RANGE.match(pattern, at):
        name, low, high = match.groups()
        ranges += re.findall("..", NAMED_CLASSES[name]) if name else [low[-1] + (high or low)[-1]]
        at = match.end()
    if not ranges or not pattern.startswith("]", at) or any(pair[0] > pair[1] for pair in ranges):
        raise ValueError("a class must be like [a-z_]: write \\[ for a bracket")
    return tuple(ranges), at + 1


def parse_pattern(pattern: str) -> Iterator[State]:
    at = 0
    while match := TOKEN.match(pattern, at):
        token, at = match[0], match.end()
        if token.startswith("**"):
            # Whole folders, except at the end, and at the start of an otherwise plain name.
            is_suffix = token == "**" and at == 2 and not re.search(r"[*?[\]\\]", pattern[at:])
            if at == len(pattern) or is_suffix:
                yield State(stays="path", skips=1)
            elif not pattern.startswith("**", at):
                yield from (State(skips=2), State(("//",), stays="path"))
        elif token == "*":
            yield State(stays="name", skips=1)
        elif token == "?":
            yield State(("//",), is_negated=True)
        elif token.startswith("["):
            ranges, at = parse_class(pattern, at)
            yield State(ranges, is_negated=token == "[^")
        elif token == "\\":
            raise ValueError("it ends with a backslash: write / between folders")
        else:
            yield State((token[-1] * 2,))
    yield State(is_match=True)


def clean(path: str) -> str:
    return posixpath.normpath(path).lstrip("/")


def parse_line(line: str) -> tuple[list[State], bool]:
    """Its states, and whether it is an exception."""
    if line.startswith("#") or not (line := line.strip()):
        return [], False
    is_exception = line.startswith("!")
    if not (line := line.removeprefix("!").strip()):
        raise ValueError("a pattern must follow the !")
    # Twice, as Docker does: "/ a" is "a".
    return list(parse_pattern(clean(clean(line).strip()))), is_exception


class Dockerignore:
    def __init__(self, text: str, path: str) -> None:
        self._states: list[State] = []
        exceptions: list[str] = []
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            try:
                states, is_exception = parse_line(line)
            except ValueError as error:
                raise InvalidRequestError(f"{path!r}, line {number}: {error}") from None
            self._states += states
            exceptions.append(str(int(is_exception)) * len(states))
        self._exceptions = int("".join(exceptions)[::-1] or "0", 2)
        self._matches = self._mask(lambda state: state.is_match)
        self._stay_in_name = self._mask(lambda state: state.stays != "")
        self._stay_at_slash = self._mask(lambda state: state.stays == "path")
        self._skip_one = self._mask(lambda state: state.skips >= 1)
        self._skip_two = self._mask(lambda state: state.skips == 2)
        self._takers: dict[str, int] = {}
        self.top = Folder(self._with_skips(self._matches << 1 | 1), 0)

    def _mask(self, test: Callable[[State], bool]) -> int:
        return int("".join("01"[test(state)] for state in reversed(self._states)) or "0", 2)

    def _with_skips(self, live: int) -> int:
        while more := ((live & self._skip_one) << 1 | (live & self._skip_two) << 2) & ~live:
            live |= more
        return live

    def _advance(self, live: int, character: str) -> int:
        if character not in self._takers:
            self._takers[character] = self._mask(lambda state: state.takes(character))
        staying = self._stay_at_slash if character == "/" else self._stay_in_name
        return self._with_skips((live & self._takers[character]) << 1 | live & staying)

    def check(self, folder: Folder, name: str) -> tuple[bool, Folder | None]:
        """Whether an entry is left out, and it as a folder, unless all in that is left out too."""
        live, inherited, is_excluded = folder.live, 0, False
        for character in name:
            live = live and self._advance(live, character)
        # The last match decides. As in Docker, one that changes nothing is not inherited.
        matches = live & self._matches | folder.inherited
        while match := matches & -matches:
            matches ^= match
            is_exception = bool(match & self._exceptions)
            if match & folder.inherited or is_exception == is_excluded:
                inherited |= match
                is_excluded = not is_exception
        live = self._advance(live, "/")
        may_include = not is_excluded or (live & self._exceptions) >> inherited.bit_length()
        return is_excluded, Folder(live, inherited) if may_include else None
