#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Counts the tests of a JUnit report. One that passes and then fails its teardown has failed."""

import sys
from collections import Counter
from xml.etree import ElementTree


def main() -> None:
    outcomes: dict[tuple[str | None, str | None], str] = {}
    for case in ElementTree.parse(sys.stdin.buffer).iter("testcase"):
        test = (case.get("classname"), case.get("name"))
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            outcomes[test] = "failed"
        else:
            outcomes.setdefault(test, "skipped" if "skipped" in tags else "passed")
    for outcome, count in Counter(outcomes.values()).items():
        print(outcome, count)


if __name__ == "__main__":
    main()
