# SPDX-License-Identifier: LGPL-2.1-or-later
"""The interpreter through the SDKs. What they do is in sdk/interpreter.{py,mjs}."""

import pytest

from harness.relay import faulty_relay
from harness.sdk import NODE, PYTHON, PYTHON_ENV, scenarios

PROGRAMS = {"typescript": [NODE, "interpreter.mjs"], "asyncio": [*PYTHON, "interpreter.py"],
            "blocking": [*PYTHON, "interpreter_blocking.py"]}


@pytest.fixture(scope="module")
def play(alice):
    sandbox = alice.new(image="code")
    with scenarios() as project, faulty_relay(alice.connect) as relay:
        env = {**PYTHON_ENV, "SANDBOX": sandbox.id, "CROFT_API_URL": relay.url}
        yield lambda sdk, scenario: alice.run(*PROGRAMS[sdk], scenario, cwd=project, env=env)


@pytest.mark.parametrize("sdk", PROGRAMS)
def test_cells_keep_state_stream_and_run_once(play, sdk):
    play(sdk, "cells")


# Each starts two kernels.
@pytest.mark.slow
@pytest.mark.parametrize("sdk", PROGRAMS)
def test_contexts_are_made_restarted_and_deleted(play, sdk):
    play(sdk, "contexts")
