# SPDX-License-Identifier: LGPL-2.1-or-later
"""E2B's code interpreter for Python, unmodified: blocking, and then async in the same sandbox."""

import asyncio
import os
import sys

from e2b import NotFoundException, SandboxException, TimeoutException
from e2b_code_interpreter import AsyncSandbox, Sandbox
from e2b_code_interpreter.charts import LineChart

CHART = """
import matplotlib.pyplot as plt, pandas as pd
plt.plot([1, 2], [3, 4], label="a"); plt.xlabel("Time (s)"); plt.show()
pd.DataFrame({"a": [1, 2]})
"""


def raises(kind, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except kind as error:
        return str(error)
    raise AssertionError(f"{function.__name__}{arguments} did not raise {kind.__name__}")


def cells(box):
    assert box.run_code("x = 1").results == []
    lines = []
    ran = box.run_code("import os; print('a'); x += 1; os.getenv('A') + os.getenv('B')",
                       envs={"B": "b"}, on_stdout=lines.append)
    assert (ran.text, ran.logs.stdout, ran.execution_count) == ("ab", ["a\n"], 2)
    assert lines[0].line == "a\n" and lines[0].timestamp > 10 ** 18
    error = box.run_code("1 / 0").error
    assert error.name == "ZeroDivisionError" and "1 / 0" in error.traceback

    figure, table = box.run_code(CHART).results
    assert figure.formats() == ["text", "png", "chart"] and not figure.is_main_result
    assert isinstance(figure.chart, LineChart) and figure.chart.x_unit == "s"
    assert repr(figure.chart.elements[0].points) == "[(1.0, 3.0), (2.0, 4.0)]"
    assert table.data == {"a": [1, 2]} and table.is_main_result

    raises(TimeoutException, box.run_code, "while True: pass", timeout=1)
    assert box.run_code("x").text == "2"
    assert "no kernel" in raises(SandboxException, box.run_code, "1", language="r")


def contexts(box):
    context = box.create_code_context(language="bash", cwd="/home/user/own")
    assert box.list_code_contexts()[-1] == context
    assert box.run_code("a=1; pwd", context=context).logs.stdout == ["/home/user/own\n"]
    box.restart_code_context(context)
    box.remove_code_context(context)
    assert "no context" in raises(NotFoundException, box.run_code, "1", context=context)
    raises(NotFoundException, box.remove_code_context, context)


async def with_asyncio(sandbox_id):
    box = await AsyncSandbox.connect(sandbox_id)
    assert (await box.run_code("x")).text == "2"
    assert {"python", "javascript"} <= {each.language for each in await box.list_code_contexts()}

    async def kill(_):
        await box.kill()

    try:
        await box.run_code("print('in')\nwhile True: pass", on_stdout=kill)
    except TimeoutException as error:
        assert "killed" in str(error), error
    else:
        raise AssertionError("the cell outlived its sandbox")


def main():
    # Without these the SDK would call E2B's own service.
    assert "127.0.0.1" in os.environ["E2B_API_URL"] and "localhost" in os.environ["E2B_DOMAIN"]
    if sys.argv[1:] == ["by-name"]:
        del os.environ["E2B_SANDBOX_URL"]
    box = Sandbox.create(envs={"A": "a"}, network={"allow_public_traffic": False})
    cells(box)
    contexts(box)
    box.pause()
    assert "was not found" in raises(TimeoutException, box.run_code, "1")
    asyncio.run(with_asyncio(box.sandbox_id))


main()
