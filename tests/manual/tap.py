# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs a file's test_ functions and reports in TAP, as "make check" wants."""

import traceback


def run(names):
    tests = {name: test for name, test in names.items() if name.startswith("test_")}
    print(f"1..{len(tests)}")
    for number, (name, test) in enumerate(tests.items(), 1):
        try:
            test()
            print(f"ok {number} - {name}")
        except Exception:
            print(f"not ok {number} - {name}")
            print("\n".join(f"# {line}" for line in traceback.format_exc().splitlines()))


def assert_none(faults):
    faults = list(faults)
    assert not faults, "\n" + "\n".join(map(str, faults))


def assert_same(**two):
    """Of two sets, which the keywords name. Empty ones mean that a pattern has stopped matching."""
    (left_name, left), (right_name, right) = ((name, set(each)) for name, each in two.items())
    assert left and right, f"nothing was found in {right_name if left else left_name}"
    assert_none([f"{each} is in {left_name} but not in {right_name}"
                 for each in sorted(left - right)]
                + [f"{each} is in {right_name} but not in {left_name}"
                   for each in sorted(right - left)])
