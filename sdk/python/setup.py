# SPDX-License-Identifier: LGPL-2.1-or-later
"""Adds croft._sync, which is made from croft._async, to what setuptools builds."""

import runpy
from pathlib import Path

from setuptools import setup

HERE = Path(__file__).parent

if not (HERE / "src/croft/models.py").exists():
    raise SystemExit("The models have not been generated: build with sdk/build")
runpy.run_path(str(HERE / "unasync.py"))["generate"](HERE / "src/croft")
setup()
