# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the host forwards for others than sandboxes: here, from the office to the internet."""

import contextlib
from pathlib import Path

from .network import PUBLIC, probe_from
from .process import run

REMOVE = ["/usr/libexec/croft/croft-networkd", "--remove"]
ROUTES = {"office": ["203.0.113.0/24", "via", "10.99.0.1"],
          "internet": ["10.99.0.0/24", "via", "203.0.113.1"]}


def sysctl(name):
    return Path("/proc/sys/net", name)


@contextlib.contextmanager
def office_routed_by_host():
    for namespace, route in ROUTES.items():
        run("ip", "-n", namespace, "route", "replace", *route)
    try:
        yield
    finally:
        for namespace, route in ROUTES.items():
            run("ip", "-n", namespace, "route", "delete", *route)


def office_reaches(target=PUBLIC, patience=1):
    return probe_from("office", target, PATIENCE=str(patience)) == {target: "public.test"}


def crofts_rules(program="iptables"):
    return [line for line in run(program, "-S").text.splitlines() if "--comment croft" in line]
