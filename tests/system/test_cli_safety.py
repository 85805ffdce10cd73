# SPDX-License-Identifier: LGPL-2.1-or-later
"""The command line asks before it destroys, and tells how a command ended."""

import subprocess

from harness import host
from harness.terminal import Terminal


def answer(user, reply, *argv):
    terminal = Terminal(user, *argv)
    terminal.wait_for("[y/N] ")
    terminal.type(f"{reply}\n")
    return terminal.finish(0 if reply == "y" else 1)


def test_what_destroys_asks_on_a_terminal(alice, root, shared_sandbox):
    shared_sandbox.call("Snapshot", name="before")
    shared_sandbox.sh("echo mine >work")
    alice.croft("env", "set", "KEPT=1")
    alice.croft("secret", "add", "kept", "--upstream", "https://public.test", "--header", "x-key",
                input="value")

    answer(alice, "", "croft", "rollback", shared_sandbox, "before")
    assert shared_sandbox.sh("cat work") == "mine"
    answer(root, "n", "croftctl", "image", "rm", "no-such-image")
    for kind, name in [("env", "KEPT"), ("secret", "kept")]:
        answer(alice, "n", "croft", kind, "rm", name)
        assert "Deleted" in answer(alice, "y", "croft", kind, "rm", name)
    assert "no snapshot" in Terminal(alice, "croft", "rollback", shared_sandbox, "none",
                                     "-y").finish(3)


def test_the_result_as_an_object_is_that_of_rest(shared_sandbox):
    command = r"cat; printf '\377' >&2; exit 3"
    result = shared_sandbox.exec(command, flags=["--json"], input="ü", check=False)
    by_rest = shared_sandbox.rest("POST", "/exec", {"command": command, "stdin": "ü"}).json
    assert (result.status, result.stderr) == (3, b"")
    assert result.json == {"type": "result", **by_rest}


def test_attach_carries_on_across_a_restart_of_the_services(alice, shared_sandbox):
    pid = shared_sandbox.exec("echo one; until [ -e go ]; do sleep 0.1; done; echo two; exit 4",
                              flags=["--detach"]).json["pid"]
    with alice.popen("croft", "exec", shared_sandbox, "--attach", pid,
                     stdout=subprocess.PIPE) as client:
        assert client.stdout.readline() == b"one\n"
        host.systemctl("restart", "croft-gatewayd*.service", "croft-machined.service")
        shared_sandbox.sh("touch go")
        assert (client.stdout.read(), client.wait()) == (b"two\n", 4)
