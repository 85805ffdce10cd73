# SPDX-License-Identifier: LGPL-2.1-or-later
"""inspect_task.py PROMPT: an evaluation in Inspect, in the folder's Dockerfile if it has one."""

import json
import sys

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash, python
from inspect_ai.util import sandbox


@scorer(metrics=[accuracy()])
def answer_file():
    async def score(state, target):
        return Score(value=int(await sandbox().read_file("answer") == target.text))
    return score


task = inspect_ai.Task(
    dataset=[Sample(sys.argv[1], target="42", files={"number": f"{number}\n"}, setup="touch ready")
             for number in (21, 20)],
    solver=[use_tools(bash(), python()), generate()], scorer=answer_file(), sandbox="e2b")
[log] = inspect_ai.eval(task, model="openai/gpt-5", display="none")
assert log.status == "success", log.error.traceback
print(json.dumps([[sample.scores["answer_file"].value, json.loads(sample.output.completion)]
                  for sample in log.samples]))
