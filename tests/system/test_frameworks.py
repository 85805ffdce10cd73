# SPDX-License-Identifier: LGPL-2.1-or-later
"""Agent frameworks, unmodified, with a scripted model: see docs/frameworks.md."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import e2b, model, sdk

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

PROGRAMS = Path(__file__).parent / "frameworks"
EXAMPLES = Path(__file__).parents[2] / "examples"
SUPPLY = e2b.SUPPLIES / "slow-frameworks"
SETTINGS = {
    "OPENAI_BASE_URL": f"{model.PLAIN}/v1", "OPENAI_API_KEY": "unused",
    "OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false",
    "CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_DISABLE_VERSION_CHECK": "true", "OTEL_SDK_DISABLED": "true",
    "ANONYMIZED_TELEMETRY": "false",
}
RUN_SECONDS = 900
SELF_CHECK_FAILURES = {
    # These fail on E2B too: inspect-sandboxes lists them in tests/test_e2b/test_e2b_self_check.py.
    # The adapter reads and writes as root, whom a mode does not stop.
    "test_read_file_not_allowed": "PermissionError but no exception",
    "test_write_text_file_without_permissions": "PermissionError but no exception",
    "test_write_binary_file_without_permissions": "PermissionError but no exception",
    # It does not turn the shell's status 126, or the SDK's exception, into what Inspect expects.
    "test_exec_permission_error": "PermissionError but no exception",
    "test_exec_as_nonexistent_user": "Exception: .*nonexistent",
    # E2B's protocol reports every signal as -1.
    "test_exec_timeout_not_raised_on_fast_signal_death": "got -1",
    # The SDK gives bash the command as one argument, which Linux limits to 128 KiB.
    "test_exec_large_command": "(?i)argument list too long",
    # These are newer than the adapter, and fail in it before they reach a sandbox.
    "test_read_file_as_user": "TypeError: .* argument 'user'",
    "test_write_file_as_user": "TypeError: .* argument 'user'",
}


@pytest.fixture(scope="module")
def clients(alice):
    with model.serving():
        yield e2b.Clients(alice, alice.call("CreateKey")["e2bKey"])


@pytest.fixture
def python(clients, folder):
    def run(packages, *arguments):
        path = f"{SUPPLY / packages}:{sdk.SUPPLY / 'python'}"
        return clients.run("slow-frameworks/bin/python", "-B", *arguments, cwd=folder,
                           env={**SETTINGS, "PYTHONPATH": path, "HOME": str(folder)},
                           timeout=RUN_SECONDS)
    return run


def states(user):
    return [each["state"] for each in user.rest("GET", "/sandboxes").json["sandboxes"]]


def test_an_openai_agent_runs_commands_and_patches_files(alice, python):
    patch = "*** Begin Patch\n*** Update File: data/notes.txt\n@@\n-first\n+日本\n*** End Patch"
    _, shown, failed = python("openai-agents", PROGRAMS / "openai_agents.py", "agent", model.script(
        ("apply_patch", patch),
        ("exec_command", {"cmd": "cat data/notes.txt", "yield_time_ms": 30000}),
        ("exec_command", {"cmd": "echo bad >&2; exit 3", "yield_time_ms": 30000}))).json
    assert "exited with code 0" in shown and "日本" in shown
    assert "exited with code 3" in failed and "bad" in failed
    assert states(alice) == []


def test_an_openai_session_has_files_timeouts_and_terminals(python):
    python("openai-agents", PROGRAMS / "openai_agents.py", "session")


def test_an_openai_session_exposes_a_port(python):
    # The framework takes any address that has a port for plain HTTP.
    assert python("openai-agents", PROGRAMS / "openai_agents.py", "port").json == [False, "first\n"]


@pytest.mark.parametrize("how", ["pause", "snapshot", "tar"])
def test_an_openai_session_is_resumed(alice, python, how):
    assert python("openai-agents", PROGRAMS / "openai_agents.py", "resume", how).json == {
        "notes": "first\nsecond\n", "outside": how != "tar", "same": how == "pause"}
    assert states(alice) == (["stopped"] if how == "pause" else [])


@pytest.mark.parametrize("style", ["blocking", "asyncio"])
def test_a_deep_agent_uses_each_tool(alice, python, style):
    path = "/home/user/app/main.py"
    _, _, *found, ran, late = python("langchain", PROGRAMS / "deep_agent.py", style, model.script(
        ("write_file", {"file_path": path, "content": "print(6 * 6)\n"}),
        ("edit_file", {"file_path": path, "old_string": "* 6", "new_string": "* 7"}),
        ("read_file", {"file_path": path}),
        ("ls", {"path": "/home/user/app"}),
        ("glob", {"pattern": "**/*.py", "path": "/home/user"}),
        ("grep", {"pattern": "6 * 7", "path": "/home/user/app"}),
        ("execute", {"command": "python3 app/main.py; exit 3"}),
        ("execute", {"command": "sleep 99", "timeout": 2}))).json
    assert "print(6 * 7)" in found[0] and all("app/main.py" in each for each in found[1:]), found
    assert ran.startswith("42\n") and "exit code 3" in ran
    assert "timed out after 2 seconds" in late
    assert states(alice) == []


@pytest.mark.parametrize("dockerfile", [None, "FROM base\nRUN echo built >/etc/mark\n"],
                         ids=["default", "dockerfile"])
def test_inspect_scores_samples(alice, python, folder, dockerfile):
    if dockerfile:
        (folder / "Dockerfile").write_text(dockerfile)
    samples = python("inspect", PROGRAMS / "inspect_task.py", model.script(
        ("bash", {"command": "ls ready; [ ! -e /etc/mark ] || cat /etc/mark"}),
        ("python", {"code": "open('answer', 'w').write(str(2 * int(open('number').read())))"})))
    results = ["ready\nbuilt\n" if dockerfile else "ready\n", ""]
    assert samples.json == [[1, results], [0, results]]
    assert states(alice) == []


def test_inspects_self_check(python):
    errors = python("inspect", PROGRAMS / "inspect_self_check.py").json
    failed = {name: error for name, error in errors.items() if error}
    assert failed.keys() == SELF_CHECK_FAILURES.keys() and len(errors) == 50, failed
    for name, pattern in SELF_CHECK_FAILURES.items():
        assert re.search(pattern, failed[name]), name


def test_the_langgraph_example_keeps_its_variables(alice, python):
    assert python("langchain", EXAMPLES / "langgraph_agent.py", model.script(
        ("run_python", {"code": "x = 6"}), ("run_python", {"code": "x / 0"}),
        ("run_python", {"code": "x * 7"}))).json == [
            "Done.", "ZeroDivisionError: division by zero", "42"]
    assert states(alice) == []


def test_the_crewai_example_runs_each_command(alice, python):
    append, other = ("shell", {"command": "echo a >>f; wc -l <f"}), ("shell", {"command": "exit 3"})
    assert python("crewai", EXAMPLES / "crewai_agent.py", model.script(
        append, other, append)).json == ["1\n[exit code 0]", "[exit code 3]", "2\n[exit code 0]"]
    assert states(alice) == []


def test_the_ai_sdk_example_saves_a_chart(alice, clients, folder):
    shutil.copy(EXAMPLES / "ai-sdk.mjs", folder)
    (folder / "node_modules").mkdir()
    for package in *SUPPLY.glob("node_modules/*"), sdk.SUPPLY / "node_modules/@croft":
        (folder / "node_modules" / package.name).symlink_to(package)
    first, second = map(json.loads, clients.run(
        "slow-frameworks/bin/node", "ai-sdk.mjs", model.script(
            ("python", {"code": "values = [1, 4, 9]; print(sum(values))"}),
            ("python", {"code": "from matplotlib import pyplot; pyplot.plot(values);"})),
        cwd=folder, env=SETTINGS, timeout=RUN_SECONDS).json)
    assert (first["stdout"], second["error"]) == ("14\n", None)
    assert (folder / "chart-1.png").read_bytes().startswith(b"\x89PNG")
    assert states(alice) == []
