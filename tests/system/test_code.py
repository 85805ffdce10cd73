# SPDX-License-Identifier: LGPL-2.1-or-later
"""The interpreter in the image "code": cells, their results and their contexts."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from harness.code import contexts, events, run, stream, value

MIB = 1 << 20
PNG = b"\x89PNG\r\n\x1a\n"


@pytest.fixture(scope="module")
def box(alice):
    return alice.new(image="code", env={"OF_SANDBOX": "a b"})


def chart(box, code):
    execution = run(box, f"import matplotlib.pyplot as plt, pandas as pd\n{code}\nplt.show()")
    [result] = execution["results"]
    assert base64.b64decode(result["png"]).startswith(PNG) and not execution["truncated"]
    return result["chart"]


def test_the_first_cell_finds_a_warm_kernel_with_no_history(box):
    code = "import sys; [_, Out, 'pandas' in dir(), 'pandas' in sys.modules]"
    assert run(box, code) == {
        "stdout": "", "stderr": "", "error": None, "context": "python", "executionCount": 1,
        "results": [{"main": True, "text": "['', {}, False, True]", "json": ["", {}, False, True]}],
        "timedOut": False, "restarted": False, "truncated": False}
    # A job would keep the sandbox from ever being idle.
    assert box.rest("GET", "/processes").json["processes"] == []


def test_a_cell_has_a_commands_user_folder_and_variables(box):
    code = "import os; print(os.getuid(), os.getcwd(), os.environ['OF_SANDBOX'], os.getenv('OWN'))"
    assert run(box, code, env={"OWN": "'\n"})["stdout"] == "1000 /home/user a b '\n\n"
    assert run(box, code, env={"OF_SANDBOX": "x"})["stdout"] == "1000 /home/user x None\n"
    assert run(box, code)["stdout"] == "1000 /home/user a b None\n"


def test_output_of_the_kernel_and_its_children_keeps_its_order(box):
    execution = run(box, r"""
        import os, sys
        print("one"); os.system("echo two; echo é >&2"); print("日\0本", end="", flush=True)
        sys.stdout.buffer.write(b"\xff");""")
    assert (execution["stdout"], execution["stderr"]) == ("one\ntwo\n日\0本\ufffd", "é\n")


def test_an_exception_is_a_result(box):
    execution = run(box, "kept = 5\ndef f():\n    raise KeyError('k')\nprint('before')\nf()")
    error = execution["error"]
    assert (error["name"], error["value"], execution["stdout"]) == ("KeyError", "'k'", "before\n")
    assert "raise KeyError('k')" in error["traceback"] and "\x1b" not in error["traceback"]
    for code, name in ("1 +", "SyntaxError"), ("exit(3)", "SystemExit"), ("%no", "UsageError"):
        assert run(box, code)["error"]["name"] == name
    assert value(box, "\ufeffif kept:\r\n    kept += 1\r\nkept") == "6"


def test_rich_results(box):
    results = run(box, """
        from IPython.display import HTML, SVG, Markdown
        display(HTML("<b>x</b>"), SVG("<svg/>"), Markdown("*x*"))
        display({"image/png": "not base64!", "text/csv": "a,b"}, raw=True)
        {"a": [1.0, float("nan"), 2 ** 70]}""")["results"]
    assert [results[0]["html"], results[1]["svg"], results[2]["markdown"]] == [
        "<b>x</b>", "<svg/>", "*x*"]
    assert results[3] == {"main": False, "extra": {"image/png": "not base64!", "text/csv": "a,b"}}
    assert json.dumps(results[4]["json"]) == f'{{"a": [1.0, null, "{2 ** 70}"]}}'
    assert [result["main"] for result in results] == [False] * 4 + [True]


def test_a_dataframe_comes_by_column(box):
    [result] = run(box, """
        import pandas as pd
        pd.DataFrame([[1, 2.5, pd.Timestamp("2020-01-02")], [3, None, None]],
                     columns=["a", "a", 0])""")["results"]
    assert result["data"] == {"a": [1, 3], "a.1": [2.5, None], "0": ["2020-01-02T00:00:00", None]}
    assert "<table" in result["html"]


def test_a_chart_has_its_data(box):
    line = chart(box, """
pd.Series([1, None], pd.date_range("2020", periods=2), name="n").plot(title="T", ylabel="Mass (kg)")
plt.axhline(1)""")
    assert line.items() >= {
        "type": "line", "title": "T", "x_scale": "datetime", "x_unit": None, "y_unit": "kg",
        "elements": [{"label": "n", "points": [["2020-01-01T00:00:00", 1],
                                               ["2020-01-02T00:00:00", None]]}]}.items()

    several = chart(box, """
figure, axes = plt.subplots(5)
figure.suptitle("All")
axes[0].barh(["a", "b"], [1, 2], label="g")
axes[1].scatter([1], [2])
axes[2].pie([1, 3], labels=["a", "b"])
axes[3].boxplot([1, 2, 3, 4, 50], showmeans=True)
axes[4].imshow([[1]])""")
    assert (several["type"], several["title"]) == ("superchart", "All")
    assert {each["type"]: each["elements"] for each in several["elements"]} == {
        "bar": [{"label": "a", "group": "g", "value": 1}, {"label": "b", "group": "g", "value": 2}],
        "scatter": [{"label": "Group 0", "points": [[1, 2]]}],
        "pie": [{"label": "a", "angle": 90, "radius": 1},
                {"label": "b", "angle": 270, "radius": 1}],
        "box_and_whisker": [{"label": "1", "min": 1, "first_quartile": 2, "median": 3,
                             "third_quartile": 4, "max": 4, "outliers": [50]}],
        "unknown": []}


def test_output_streams_while_the_cell_runs(box):
    code = "print('first')\nwhile not os.path.exists('go'): time.sleep(0.05)\n'last'"
    with stream(box, f"import os, time\n{code}") as reply:
        seen = events(reply)
        assert next(seen) == ("stdout", {"data": "first\n"})
        assert contexts(box)["python"]["busy"]
        waiting = run(box, "ran = True", timeoutSeconds=0.2)
        assert waiting["timedOut"] and "did not run" in waiting["error"]["value"]
        box.sh("touch go")
        [result, (name, end)] = seen
    assert result == ("result", {"main": True, "text": "'last'"})
    assert (name, end["error"]) == ("end", None)
    assert value(box, "'ran' in dir()") == "False"


def test_cells_at_once_each_get_their_own_output(box):
    with ThreadPoolExecutor(8) as threads:
        printed = threads.map(lambda number: run(box, f"print({number})")["stdout"], range(24))
    assert list(printed) == [f"{number}\n" for number in range(24)]


@pytest.mark.parametrize("code", ["while True: pass", "os.system('sleep 999')",
                                  "await asyncio.sleep(999)",
                                  "await asyncio.sleep(0)\nwhile True: pass"])
def test_a_timeout_interrupts_and_keeps_the_state(box, code):
    run(box, "import asyncio, os, subprocess; server = subprocess.Popen(['sleep', '999'])")
    execution = run(box, code, timeoutSeconds=0.5)
    assert (execution["error"]["name"], execution["timedOut"]) == ("TimeoutError", True)
    assert value(box, "ended = server.poll(); server.kill(); ended is None") == "True"


def test_a_client_that_leaves_interrupts_its_cell(box):
    with stream(box, "left = 1; print('in')\nwhile True: pass") as reply:
        next(events(reply))
    assert value(box, "left") == "1"


def test_output_is_cut_at_its_limits(box):
    execution = run(box, f"print('x' + 'é' * {5 * MIB}); 1")
    assert execution["stdout"] == "x" + "é" * (5 * MIB - 1)
    assert execution["truncated"] and execution["results"][0]["text"] == "1"

    execution = run(box, "import numpy, pandas; pandas.DataFrame(numpy.zeros((300000, 1)))")
    assert execution["truncated"] and set(execution["results"][0]) == {"main", "text", "html"}

    execution = run(box, f"display({{'text/plain': 't', 'text/html': 'h' * {16 * MIB}}}, raw=True)")
    assert execution["truncated"] and execution["results"] == [{"main": False, "text": "t"}]


def test_a_package_that_is_installed_later_can_be_imported(box):
    assert run(box, "import late")["error"]["name"] == "ModuleNotFoundError"
    box.sh("cd ~ && site=$(python3 -m site --user-site) && mkdir -p $site && "
           "echo x = 7 >$site/late.py")
    assert value(box, "import late; late.x") == "7"


def test_bash(box):
    def bash(code, **fields):
        execution = run(box, code, language="bash", **fields)
        return execution["stdout"], execution["error"] and execution["error"]["value"]

    assert bash('a=1; f() { echo "$a $PWD $OF_SANDBOX!"; }\r\ncd /tmp\r\n') == ("", None)
    assert bash("f; cat; sh -c 'echo $OWN'", env={"OWN": "$a'"}) == ("1 /tmp a b!\n$a'\n", None)
    assert run(box, "rm -r /dev/shm/*; echo e >&2", language="bash")["stderr"] == "e\n"
    assert bash("set -e; g() { (exit 3); echo no; }; g; echo no") == ("", "3")
    assert bash("if then") == ("", "2")
    assert run(box, "sleep 999", language="bash", timeoutSeconds=0.5)["timedOut"]
    assert bash('false; echo "$a$OWN"') == ("1\n", None)


def test_javascript(box):
    def js(code, **fields):
        return run(box, code, language="javascript", **fields)

    first = js("const a = 1; console.log(process.env.OWN); ({a})", env={"OWN": "x"})
    assert first["stdout"] == "x\n"
    assert first["results"] == [{"main": True, "text": "{ a: 1 }", "json": {"a": 1}}]
    assert js("""
        import os, { EOL } from "node:os";
        const a = await Promise.resolve(2);
        display({ "image/png": Buffer.from("abc") });
        [os.type(), EOL, (await import("path")).sep, require("path").sep, process.env.OWN]
        """)["results"][::-1] == [
            {"main": True, "text": r"[ 'Linux', '\n', '/', '/', undefined ]",
             "json": ["Linux", "\n", "/", "/", None]}, {"main": False, "png": "YWJj"}]
    error = js("function f() {\n  throw new TypeError('t');\n}\nf()")["error"]
    assert (error["name"], error["value"]) == ("TypeError", "t") and ":2:" in error["traceback"]
    for endless in "for (;;);", "await 0; for (;;);", "await new Promise(() => {})":
        assert js(endless, timeoutSeconds=0.5)["timedOut"]
    # V8 now collects what is left of those cells.
    collect = "v8.setFlagsFromString('--expose-gc'); vm.runInNewContext('gc')()"
    assert value(box, f"{collect}; a", language="js") == "2"


@pytest.mark.slow
def test_typescript(box):
    code = 'import { EOL } from "os"; enum E { A = 2 }; const n: number = E.A;'
    assert run(box, code, language="typescript")["error"] is None
    assert value(box, "n + EOL.length", language="ts") == "3"
    assert run(box, "const x: = 1", language="ts")["error"]["name"] == "SyntaxError"


def test_a_named_context_has_its_own_state_and_outlives_its_kernel(box):
    made = box.rest("POST", "/contexts", {"name": "own", "cwd": "new/folder"}, expect=201).json
    assert made == {"name": "own", "language": "python", "cwd": "/home/user/new/folder",
                    "busy": False}
    run(box, "mine = 1")
    assert value(box, "import os; os.getcwd(), 'mine' in dir()", context="own") == (
        "('/home/user/new/folder', False)")

    died = run(box, "print('last words'); os.abort()", context="own")
    assert (died["error"]["name"], died["restarted"]) == ("KernelDied", True)
    assert "Aborted" in died["error"]["value"] and died["stdout"] == "last words\n"
    after = run(box, "print('os' in dir()); import os; os.getpid()", context="own")
    assert (after["stdout"], after["restarted"]) == ("False\n", False)

    # With no cell to tell, the next one is told.
    box.sh(f"kill -9 {after['results'][0]['text']}")
    wait_for(lambda: box.exec(f"test -e /proc/{after['results'][0]['text']}", check=False).status,
             "the kernel to go")
    assert [run(box, "1", context="own")["restarted"] for _ in range(2)] == [True, False]

    with stream(box, "print('in')\nwhile True: pass", context="own") as reply:
        seen = events(reply)
        next(seen)
        box.rest("POST", "/contexts/own/restart", expect=200)
        assert next(seen)[1]["error"]["value"] == "The context was restarted"
    box.rest("DELETE", "/contexts/own", expect=200)
    assert "own" not in contexts(box) and value(box, "mine") == "1"


@pytest.mark.slow
def test_a_cell_that_ignores_the_interrupt_loses_its_kernel(box):
    code = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass"
    execution = run(box, code, context="deaf", timeoutSeconds=2)
    assert execution["timedOut"] and execution["restarted"]
    assert value(box, "'signal' in dir()", context="deaf") == "False"


@pytest.mark.slow
def test_a_cell_that_takes_all_memory_loses_only_its_own_kernel(box):
    run(box, "mine = 1")
    execution = run(box, "all = []\nwhile True: all.append(b'x' * 2 ** 24)", context="greedy")
    assert execution["restarted"] and "memory" in execution["error"]["value"]
    assert value(box, "mine") == "1"


@pytest.mark.slow
def test_another_jupyter_kernel(box):
    box.sh("python3 -m ipykernel install --user --name other")
    assert run(box, "x = 2; print(x)", language="other")["stdout"] == "2\n"
    assert run(box, "while True: pass", language="other", timeoutSeconds=1)["timedOut"]
    assert value(box, "x", language="other") == "2"
    assert len(run(box, f"print('x' * {3 * MIB})", language="other")["stdout"]) == 3 * MIB + 1
    box.rest("POST", "/code", {"code": "1", "language": "other", "env": {"A": "b"}}, expect=400)


@pytest.mark.parametrize("method, path, body, code, words", [
    ("POST", "/code", {}, "invalid_request", "code"),
    ("POST", "/code", {"code": "#" * (8 * MIB + 1)}, "too_large", "8 MiB"),
    ("POST", "/code", {"code": "1", "context": "../x"}, "invalid_request", "context's name"),
    ("POST", "/code", {"code": "1", "env": {"A;": "b"}}, "invalid_request", "A;"),
    ("POST", "/code", {"code": "1", "context": "python", "language": "bash"}, "invalid_request",
     "runs python"),
    ("POST", "/code/stream", {"code": "1", "language": "cobol"}, "wrong_state", "cobol"),
    ("POST", "/contexts", {"name": "python"}, "name_taken", "python"),
    ("POST", "/contexts", {"cwd": "/root/x"}, "invalid_request", "Permission denied"),
    ("POST", "/contexts/none/restart", None, "not_found", "none"),
    ("DELETE", "/contexts/none", None, "not_found", "none"),
], ids=lambda item: str(item)[:24])
def test_bad_requests(box, method, path, body, code, words):
    before = contexts(box)
    refusal = box.rest(method, path, body).json
    assert refusal["code"] == code and words in refusal["message"]
    assert contexts(box) == before


def test_who_may_run_code(box, alice, bob):
    path = f"/sandboxes/{box.id}/code"
    bob.rest("POST", path, {"code": "1"}, expect=404)
    alice.key(scopes=["read"]).rest("POST", path, {"code": "1"}, expect=403)
    alice.key(scopes=["exec"]).rest("POST", path, {"code": "1"}, expect=200)
    # Nor may another user of the guest.
    assert box.sh("""python3 -c 'import socket; s = socket.socket(socket.AF_UNIX)
s.connect("\\0croft-interpreter-1"); s.settimeout(60); print(s.recv(1))'""", user="nobody") == "b''"


def test_over_the_bus(box):
    execution = box.call("RunCode", code=f"print('x' * {MIB}); {{'a': None}}")
    assert "error" not in execution and execution["truncated"] and len(execution["stdout"]) == MIB
    assert execution["results"][0]["json"] == '{"a":null}'
    assert box.call("RunCode", code="1 / 0")["error"]["name"] == "ZeroDivisionError"


def test_the_command(box, alice, folder):
    def croft(*words, **options):
        return alice.croft("code", box.id, *words, check=False, **options)

    assert croft("--", "typed = 6 * 7; typed").json["results"][0]["text"] == "42"
    assert croft("--language", "bash", "-e", "A=b", input="echo $A").json["stdout"] == "b\n"
    assert croft(input="print('é')\r\n".encode("utf-16")).json["stdout"] == "é\n"
    assert croft("--", "1 / 0").status == 1
    assert croft("--timeout", "0.3s", "--", "while True: pass").status == 124
    assert "python" in [context["name"] for context in croft("--list").json["contexts"]]
    assert croft("--restart", "--context", "bash").json["context"] == "bash"
    assert croft("--rm", "--context", "bash").status == 0 and "bash" not in contexts(box)

    (folder / "result-1.png").write_text("mine")
    code = r"print('\x1b]0;t\aa'); display({'image/png': 'YWJj'}, raw=True); display(typed); no"
    shown = alice.run("script", "-qec", 'croft code "$S" --save "$F" -- "$C"', "/dev/null",
                      env={"S": box.id, "F": str(folder), "C": code}, check=False)
    lines = shown.text.splitlines()
    assert shown.status == 1 and "\x1b" not in shown.text
    assert lines[1:3] == [f"Saved {folder}/result-2.png", "42"]
    assert lines[-1] == "NameError: name 'no' is not defined"
    assert [path.read_text() for path in sorted(folder.iterdir())] == ["mine", "abc"]
