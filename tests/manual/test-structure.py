#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""tools/check-structure.py finds each kind of fault, and passes a tree without any."""

import subprocess
import tempfile
from pathlib import Path

import tap

CHECKER = Path(__file__).parents[2] / "tools/check-structure.py"
GOOD = {
    "machine/main.c": '#include "machine/bus/a.h"\n',
    "machine/bus/a.h": '#include "machine/node/b.h"\n',
    "machine/account/c.h": '#include "machine/records/d.h"\n',
    "machine/node/b.h": "typedef struct {\n    int n;\n} CroftB;\n",
    "machine/node/b.c": '#include "machine/node/b.h"\nint croft_b(int a,\n    int b)\n{\n}\n',
    "machine/records/d.h": "int croft_b(int a, int b);\n",
    "machine/records/d.c": "static int croft_b(void)\n{\n    croft_database_get(0);\n}\n",
    "link/x.h": '#include "link/y.h"\n',
    "link/y.h": "",
}


def check(files):
    with tempfile.TemporaryDirectory() as top:
        for name, text in (GOOD | files).items():
            Path(top, name).parent.mkdir(parents=True, exist_ok=True)
            Path(top, name).write_text(text)
        return subprocess.run([CHECKER, top], capture_output=True, text=True)


def assert_fault(files, words):
    done = check(files)
    assert done.returncode == 1 and words in done.stderr, done


def test_a_good_tree_passes():
    done = check({})
    assert (done.returncode, done.stderr) == (0, ""), done


def test_an_include_may_not_go_up_or_sideways():
    for target in ("bus/a.h", "account/c.h"):
        assert_fault({"machine/node/e.c": f'#include "machine/{target}"\n'}, "not in a lower layer")


def test_a_new_folder_needs_a_layer():
    assert_fault({"machine/misc/e.c": ""}, "in no layer")


def test_cycles_of_modules_and_of_folders_are_found():
    assert_fault({"link/y.c": '#include "link/x.h"\n'}, "link/x -> link/y")
    assert_fault({"link/z.c": '#include "edge/p.h"\n', "edge/p.h": "",
                  "edge/q.c": '#include "link/y.h"\n'}, "link/ -> edge/")


def test_sql_stays_in_the_records():
    assert_fault({"machine/node/e.c": "    croft_database_get(0);\n"}, "runs SQL")


def test_a_name_has_one_definition():
    assert_fault({"link/y.c": "char *croft_b(void)\n{\n}\n"}, "croft_b is defined in")
    assert_fault({"link/y.h": "typedef struct CroftB CroftB;\n"}, "CroftB is defined in")


tap.run(globals())
