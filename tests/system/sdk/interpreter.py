# SPDX-License-Identifier: LGPL-2.1-or-later
"""run_code and contexts, in a sandbox of the image code, through the faulty relay."""

import base64
import dataclasses
import sys
import uuid

from support import SANDBOX, async_run, raises, refusal, same

import croft as sdk

client = sdk.AsyncCroft()
unique = f"t{uuid.uuid4().hex[:12]}"
CELL = """
import sys, pandas
from IPython.display import display
print("日本", flush=True)
print("warned", file=sys.stderr, flush=True)
display({"image/png": "AP8=", "application/json": {"a_b": [1]}}, raw=True)
pandas.DataFrame({"n": [x, 2]})
"""


async def inject(*faults):
    return (await client.request("POST", "/relay", {"faults": faults}))["seen"]


async def cells():
    box = await client.get(SANDBOX)
    same((await box.run_code("x = 1")).results, [])
    whole = await box.run_code(CELL)
    same((whole.stdout, whole.stderr, whole.error), ("日本\n", "warned\n", None))
    shown, table = whole.results
    same((base64.b64decode(shown.png), shown.json, shown.data), (b"\0\xff", {"a_b": [1]}, None))
    same((table.main, table.data), (True, {"n": [1, 2]}))

    out, err, results = [], [], []
    streamed = await box.run_code(CELL, on_stdout=out.append, on_stderr=err.append,
                                  on_result=results.append)
    same(streamed, dataclasses.replace(whole, execution_count=whole.execution_count + 1))
    same(("".join(out), "".join(err), results), (whole.stdout, whole.stderr, whole.results))

    failed = await box.run_code("import os; int(os.environ['V'])", env={"V": "v"})
    same((failed.error.name, "'v'" in failed.error.traceback), ("ValueError", True))
    late = await box.run_code("import time; time.sleep(99)", timeout_seconds=0.2, on_result=print)
    same((late.timed_out, late.error.name), (True, "TimeoutError"))

    # The cell cannot end until the callback has run, and that cannot until output has come.
    async def release(_):
        await box.files.write(f"/tmp/{unique}", "")
    await box.run_code(f"print(flush=True)\nwhile not os.path.exists('/tmp/{unique}'):"
                       " time.sleep(0.05)", on_stdout=release)
    with raises(ZeroDivisionError):
        await box.run_code("print(flush=True); time.sleep(999)", on_stdout=lambda _: 1 / 0)

    await inject(refusal(503, "unavailable", True), {"answer": 0})
    with raises(sdk.ConnectionLostError):
        await box.run_code("x += 1")
    same(len(await inject({"status": 200, "body": 'event: stdout\ndata: {"data": "a"}\n\n'})), 2)
    with raises(sdk.ConnectionLostError):
        await box.run_code("x += 1", on_result=print)
    text = "a" * (17 << 20)
    await inject({"status": 200, "body": f'event: result\ndata: {{"text": "{text}"}}\n\n'})
    with raises(sdk.ConnectionLostError):
        await box.run_code("large", on_result=results.append)
    same(results[-1].text, text)
    same((await box.run_code("x")).results[0].text, "2")


async def contexts():
    box = await client.get(SANDBOX)
    made = await box.contexts.create(unique, language="python", cwd="/tmp")
    assert made in await box.contexts.list()
    same((await box.run_code("y = %pwd\nprint(y)", context=made.name)).stdout, "/tmp\n")
    same((await box.run_code("y")).error.name, "NameError")
    same(await box.contexts.restart(unique), made)
    same((await box.run_code("y", context=unique)).error.name, "NameError")
    await box.contexts.delete(unique)
    with raises(sdk.NotFoundError):
        await box.contexts.restart(unique)
    for callback in None, print:
        with raises(sdk.CroftError, "cobol"):
            await box.run_code("1", language="cobol", on_stdout=callback)


async_run(globals()[sys.argv[1]])
