#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Checks the layers of the C sources, and that each exported name has one definition.

Usage: check-structure.py SRC
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath

# The subfolders of each program, from the top down. One may include those on lower rows, and not
# its neighbours. The program's own folder is above them all.
LAYERS = {
    "agent": [
        ["boot"],
        ["system"],
        ["commands", "net", "volumes"],
        ["files"],
        ["process"],
        ["transport"],
        ["base", "preload"],
    ],
    "gateway": [
        ["code", "mcp"],
        ["console", "e2b", "oauth", "rest"],
        ["server"],
        ["backend"],
        ["http"],
        ["limits"],
    ],
    "machine": [
        ["bus"],
        ["admin"],
        ["image"],
        ["sandbox"],
        ["account", "node"],
        ["cluster"],
        ["records"],
        ["base"],
    ],
}
SQL_LAYER = ("machine", "records")

INCLUDE = re.compile(r'^#\s*include "([^"]+)"', re.MULTILINE)
FUNCTION = re.compile(r"^(?!static|typedef)(?:\w[\w *]*[ *])?(croft_\w+)\([^;{]*\{", re.MULTILINE)
TYPE = re.compile(r"^(?:\} |typedef [\w *]+?\(?\*? ?)(Croft\w+)(?:;|\)\()", re.MULTILINE)
SQL_CALL = re.compile(r"\b(?:croft_database|sqlite3)_\w+\(")

Sources = Mapping[PurePath, str]


def module_of(path: PurePath) -> str:
    """x.c, x.h and x-private.h are one module."""
    return str(path.with_suffix("")).removesuffix("-private")


def list_includes(sources: Sources) -> Iterator[tuple[PurePath, PurePath]]:
    for path, text in sources.items():
        for name in INCLUDE.findall(text):
            for target in (PurePath(name), path.parent / name):
                if target in sources:
                    yield path, target
                    break


def depth_of(path: PurePath) -> int | None:
    """-1 in a program's own folder, and None in a subfolder that LAYERS lacks."""
    if len(path.parts) == 2:
        return -1
    rows = LAYERS[path.parts[0]]
    return next((depth for depth, row in enumerate(rows) if path.parts[1] in row), None)


def check_layers(sources: Sources) -> Iterator[str]:
    for path in sources:
        if path.parts[0] in LAYERS and depth_of(path) is None:
            yield f"{path}: its folder is in no layer: add it to LAYERS in {Path(__file__).name}"
    for path, target in list_includes(sources):
        if path.parts[0] not in LAYERS or path.parts[0] != target.parts[0]:
            continue
        own, other = depth_of(path), depth_of(target)
        if own is None or other is None or other > own:
            continue
        if other < own or (own >= 0 and path.parts[1] != target.parts[1]):
            yield f"{path}: includes {target}, which is not in a lower layer"


def list_cycles(graph: dict[str, set[str]]) -> Iterator[str]:
    while True:
        try:
            graphlib.TopologicalSorter({k: sorted(v - {k}) for k, v in graph.items()}).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            graph[cycle[0]].remove(cycle[1])
            yield " -> ".join(cycle)


def check_cycles(sources: Sources) -> Iterator[str]:
    modules: dict[str, set[str]] = defaultdict(set)
    folders: dict[str, set[str]] = defaultdict(set)
    for path, target in list_includes(sources):
        modules[module_of(path)].add(module_of(target))
        # Nothing includes a main.c, so it may wire up the folders beneath it.
        if path.name != "main.c":
            folders[f"{path.parent}/"].add(f"{target.parent}/")
    for graph in (modules, folders):
        for cycle in list_cycles(graph):
            yield f"include cycle: {cycle}"


def check_sql(sources: Sources) -> Iterator[str]:
    for path, text in sources.items():
        if path.parts[0] == SQL_LAYER[0] and path.parts[:2] != SQL_LAYER and SQL_CALL.search(text):
            yield f"{path}: runs SQL, which belongs in {'/'.join(SQL_LAYER)}"


def check_names(sources: Sources) -> Iterator[str]:
    homes: dict[str, set[str]] = defaultdict(set)
    for path, text in sources.items():
        for name in (FUNCTION if path.suffix == ".c" else TYPE).findall(text):
            homes[name].add(str(path))
    for name, paths in sorted(homes.items()):
        if len(paths) > 1:
            yield f"{name} is defined in {' and '.join(sorted(paths))}"


def check(sources: Sources) -> list[str]:
    checks = (check_layers, check_cycles, check_sql, check_names)
    return [fault for each in checks for fault in each(sources)]


def main() -> int:
    top = Path(sys.argv[1])
    faults = check({p.relative_to(top): p.read_text() for p in sorted(top.rglob("*.[ch]"))})
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
