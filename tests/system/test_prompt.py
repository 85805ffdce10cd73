# SPDX-License-Identifier: LGPL-2.1-or-later
"""croft prompt, with a shell script for an agent. test_agents.py has the real ones."""

import subprocess

import pytest

from harness import wait_for
from harness.terminal import Terminal

PROVIDER = r"""[Provider]
Version=1
Program=sh
Start=sh -c "$1"
Continue=printf '%s\n' "$PWD" "$1" "$CROFT_PROMPT_MODEL"
Login=SCRIPT_KEY SCRIPT_TOKEN
Show=said >did
"""


@pytest.fixture
def env(folder):
    (folder / "croft/providers").mkdir(parents=True)
    (folder / "croft/providers/script.provider").write_text(PROVIDER)
    return {"XDG_CONFIG_HOME": str(folder)}


@pytest.fixture
def prompt(alice, shared_sandbox, env):
    return lambda *words, **options: alice.croft("prompt", shared_sandbox, *words, env=env,
                                                 **options)


def test_it_streams_outlives_its_client_and_a_stop_and_is_continued(alice, shared_sandbox, env,
                                                                    prompt):
    script = "echo early; until [ -e go ]; do sleep 0.1; done; echo late; exit 3"
    with alice.popen("croft", "prompt", shared_sandbox, "-p", "script", "--cwd", "/tmp", script,
                     env=env, stdout=subprocess.PIPE) as client:
        assert client.stdout.readline() == b"early\n"
        client.kill()
    assert prompt("--continue", "more", check=False).error["code"] == "wrong_state"

    shared_sandbox.call("Stop")
    shared_sandbox.call("Resume")
    shared_sandbox.sh("touch /tmp/go")
    result = prompt("--attach", check=False)
    assert (result.status, result.text) == (3, "early\nlate")
    assert b"--provider script --login" in result.stderr

    text = "--help '$(x)' \"\\\n日本"
    assert prompt("-c", "--model", "a b", "-", input=text).text == f"/tmp\n{text}\na b"


def test_cancel_ends_all_that_it_started(shared_sandbox, prompt):
    script = "(trap '' TERM; touch left; setsid sleep 771) & sleep 772"
    job = prompt("-p", "script", "--detach", script).json
    shared_sandbox.sh("until [ -e left ]; do sleep 0.1; done")
    assert prompt("--cancel").json == {"type": "cancelled", "pid": job["pid"]}
    last = prompt("--list").json["prompts"][-1]
    assert (last["pid"], last["provider"], last["running"]) == (job["pid"], "script", False)
    wait_for(lambda: shared_sandbox.sh("pgrep -x sleep || true") == "", "its processes to end")


def test_a_terminal_shows_what_was_said_and_no_escapes(alice, shared_sandbox, env):
    events = r"""printf '%s\n' '{"said":"a\u001b]0;title\u0007"}' '{"did":"ls"}' '{"x":1}' plain"""
    terminal = Terminal(alice, "croft", "prompt", shared_sandbox, "-p", "script", events, env=env)
    lines = terminal.finish().splitlines()
    assert lines[1].startswith("a") and lines[2:] == ["> ls", "plain"]
    assert b"\033]" not in terminal.shown


def test_mistakes_are_named(shared_sandbox, alice, prompt):
    for words, status, part in [(["-p", "nosuch", "hi"], 3, "claude-code, codex"),
                                (["-p", "codex", " "], 2, "prompt is missing"),
                                (["-p", "script", "--secret", "a", "hi"], 2, "no Url="),
                                (["--attach", "--cancel"], 2, "only one of"),
                                (["--attach", "--pid", "1"], 3, "no such prompt")]:
        result = prompt(*words, check=False)
        assert result.status == status and part in result.error["message"]
    missing = prompt("-p", "codex", "hi", check=False)
    assert missing.status == 127 and b"npm install --global @openai/codex" in missing.stderr
    refused = alice.croft("desktop", shared_sandbox, check=False)
    assert refused.status == 4 and "image desktop or full" in refused.error["message"]


def test_a_login_reaches_only_its_own_agent(alice, env):
    def seen_by(provider, *flags):
        output = alice.croft("prompt", sandbox, "-p", provider, *flags, "env", env=env).text
        return sorted(line for line in output.splitlines() if "-key" in line)

    alice.croft("prompt", "-p", "codex", "--login", input="openai-key\n")
    sandbox = alice.new()
    sandbox.sh("cd /usr/local/bin; echo 'exec env' | tee codex qwen; chmod +x codex qwen",
               user="root")
    assert "-key" not in sandbox.exec("env; sudo cat /etc/croft/env").text
    assert seen_by("codex") == ["CODEX_API_KEY=openai-key", "OPENAI_API_KEY=openai-key"]
    assert seen_by("codex", "-e", "CODEX_API_KEY=own-key") == ["CODEX_API_KEY=own-key"]
    assert seen_by("qwen-code") == seen_by("script") == []
    assert seen_by("qwen-code", "-e", "OPENAI_API_KEY=openai-key") == []

    alice.croft("prompt", "-p", "qwen-code", "--login", input="qwen-key\n")
    assert seen_by("qwen-code") == ["DASHSCOPE_API_KEY=qwen-key", "OPENAI_API_KEY=qwen-key"]
    assert seen_by("codex") == ["CODEX_API_KEY=openai-key", "OPENAI_API_KEY=openai-key"]


@pytest.mark.slow
def test_a_login_enters_a_stricter_sandbox_only_when_asked(alice, env):
    alice.croft("prompt", "-p", "script", "--login", input="s3cret\n", env=env)
    for options in ({"isolated": True}, {"noEnv": True}):
        sandbox = alice.new(**options)
        assert [alice.croft("prompt", sandbox, "-p", "script", *flags, "echo $SCRIPT_KEY",
                            env=env).text for flags in ([], ["--with-login"])] == ["", "s3cret"]


@pytest.mark.slow
def test_cancel_kills_what_will_not_end(shared_sandbox, prompt):
    prompt("-p", "script", "--detach", "trap '' TERM; touch /tmp/deaf; sleep 773")
    shared_sandbox.sh("until [ -e /tmp/deaf ]; do sleep 0.1; done")
    prompt("--cancel")
    assert shared_sandbox.sh("pgrep -x sleep || true") == ""
