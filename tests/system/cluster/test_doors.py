# SPDX-License-Identifier: LGPL-2.1-or-later
"""Every door, with its real client, at node2, for a sandbox of node1."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest

from harness import API_URL, Sandbox, e2b, sdk, wait_for
from harness.terminal import Terminal

pytestmark = pytest.mark.slow
TESTS = "/opt/croft/tests/system"
ECHO_PORT = 7001
ECHO = f"""
import socket
server = socket.create_server(("127.0.0.1", {ECHO_PORT}))
print("ready", flush=True)
with server.accept()[0] as peer:
    peer.sendall(peer.makefile("rb").read().upper())
"""


@pytest.fixture(scope="module")
def alice(node2):
    return node2.alice


@pytest.fixture(scope="module")
def far(alice):
    made = alice.croft("new", "far", "--host", "node1", "--access", "owner").json
    assert made["host"] == "node1"
    return Sandbox(alice, made["id"])


@pytest.fixture(scope="module")
def key(node1, node2):
    made = node1.alice.key().via(node2)
    wait_for(lambda: made.rest("GET", "/whoami").status == 200, "the key to reach node2")
    return made


@contextmanager
def background(user, *argv):
    with user.popen(*argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def need(node, path, extra):
    if node.run("test", "-e", path, check=False).status != 0:
        pytest.skip(f"this needs CROFT_EXTRAS={extra}")


def test_commands_and_copies(alice, far):
    data = os.urandom(3 << 20)
    result = alice.croft("exec", "far", "--", "cat; echo warning >&2; exit 3", input=data,
                         check=False)
    assert (result.status, result.stderr) == (3, b"warning\n") and result.stdout == data

    alice.run("sh", "-c", "rm -rf out back; mkdir out; cat >out/data", input=data)
    alice.croft("cp", "out", "far:copied")
    alice.croft("cp", "far:copied", "back")
    assert alice.run("sh", "-c", "cat back/data; rm -r out back").stdout == data
    assert "exec" in {each["action"] for each in alice.croft("history", "far").json["history"]}


def test_a_terminal(alice, far):
    terminal = Terminal(alice, "croft", "exec", "far", "-t", "--", "sh")
    terminal.type("echo $((6 * 7)) $(hostname) $(stty size); exit 5\n")
    assert "42 far 24 100" in terminal.finish(5)


def test_a_command_ends_with_its_client(alice, far):
    with background(alice, "croft", "exec", "far", "--", "echo; exec sleep 4242") as client:
        client.stdout.readline()
        assert far.sh("grep -lx 'sleep.4242.' -s -a /proc/*/cmdline")
    wait_for(lambda: not far.sh("grep -lx 'sleep.4242.' -s -a /proc/*/cmdline; true"),
             "the command to be killed")


def test_a_forwarded_port(node2, alice, far):
    with background(alice, "croft", "exec", "far", "--", "python3", "-c", ECHO) as server, \
            background(alice, "croft", "forward", "far", f"0:{ECHO_PORT}") as forward:
        assert server.stdout.readline() == b"ready\n"
        port = json.loads(forward.stdout.readline())["localPort"]
        with node2.connect(("127.0.0.1", port)) as connection:
            connection.sendall(b"half closed")
            connection.shutdown(1)
            assert connection.makefile("rb").read() == b"HALF CLOSED"


def test_ssh(alice, far):
    assert alice.croft("ssh", "far", "hostname; cat", input="typed").text == "far\ntyped"


def test_code(node1, alice):
    need(node1, "/opt/croft/code.tar", "code")
    alice.new("cells", host="node1", image="code")
    alice.croft("code", "cells", "--", "x = 6 * 7")
    assert alice.croft("code", "cells", "--", "print(x)").text == "42"


def test_the_bus(node2, alice, far):
    assert alice.sandbox("far").id == far.id and far.sh("hostname") == "far"
    assert alice.busctl("get-property", "org.croft.Machine1", far.path,
                        "org.croft.Machine1.Sandbox", "Host") == "node1"
    assert node2.bob.rest("GET", f"/sandboxes/{far}").status == 404
    assert node2.bob.call("ListSandboxes") == []


def test_rest_with_a_key(node1, far, key):
    at = f"/sandboxes/{far}"
    key.rest("PUT", f"{at}/files?path=note", body=b"\0bytes", expect=200)
    assert key.rest("GET", f"{at}/files?path=note", expect=200).body == b"\0bytes"
    assert key.rest("GET", f"{at}/metrics", expect=200).json["state"] == "running"

    answers = [each.rest("POST", f"{at}/exec", {"command": "echo x >>once; cat once"},
                         headers={"Idempotency-Key": far.id}, expect=200)
               for each in (key, key.via(node1), key)]
    assert [(each.json["stdout"], each.headers["Idempotency-Replayed"]) for each in answers] == [
        ("x\n", None), ("x\n", "true"), ("x\n", "true")]


def test_a_revoked_key_loses_its_stream(node1, node2, far):
    own = node1.alice.key().via(node2)
    wait_for(lambda: own.rest("GET", "/whoami").status == 200)
    with node2.carol.popen("croft", "exec", far, "--", "echo; sleep 1000", env=own.env,
                           stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as client:
        assert client.stdout.readline() == b"\n"
        node1.alice.call("RevokeKey", own.id)
        assert client.wait(60) == 125


@pytest.mark.parametrize("program", [[*sdk.PYTHON, "cluster.py"], [sdk.NODE, "cluster.mjs"]],
                         ids=["python", "typescript"])
def test_the_sdks(node2, key, program):
    need(node2, sdk.SUPPLY, "sdk")
    node2.carol.run("sh", "-ec", f'cd "$(mktemp -d)"; cp {TESTS}/sdk/cluster.* .; '
                    f'ln -s {sdk.SUPPLY}/node_modules .; trap \'rm -r "$PWD"\' EXIT; "$@"', "sh",
                    *program, env=sdk.PYTHON_ENV | key.env)


@pytest.fixture(scope="module")
def of_e2b(node1, key):
    """E2B cannot name a host, so it is moved there if need be."""
    made = Sandbox(node1.alice,
                   e2b.Clients(node1.alice, key.text).node(f"{TESTS}/clients/e2b.mjs",
                                                           "create").text)
    if made.describe()["host"] != "node1":
        made.call("Move", host="node1")
    return made


@pytest.mark.parametrize("case", ["commands", "files", "signed"])
def test_e2b(alice, key, of_e2b, case):
    e2b.Clients(alice, key.text).node(f"{TESTS}/clients/e2b.mjs", case, of_e2b)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_mcp(alice, transport):
    sandbox = alice.new(host="node1")
    own = alice.key(audience="mcp", allSandboxes=True)
    alice.run(sdk.NODE, f"{TESTS}/clients/mcp.mjs", "work", transport, sandbox, env={
        "MCP_URL": f"{API_URL}/mcp", "MCP_KEY": own.text, "MCP_REVISION": "2025-11-25",
        "NODE_EXTRA_CA_CERTS": e2b.AUTHORITY})


def test_the_guests_own_croft(alice, far):
    near = alice.new("near", host="node2")
    assert far.sh("croft exec near -- hostname") == "near"
    assert {"far", "near"} <= {
        each["name"] for each in json.loads(far.sh("croft list"))["sandboxes"]}
    assert [each["name"] for each in json.loads(near.sh("croft list"))["sandboxes"]] == ["near"]
    assert near.exec("croft exec far -- true", check=False).status == 125


def test_the_console(node1, node2, far, key):
    node2.alice.new("near", host="node2")
    with node2.root.popen("python3", "-B", "-m", "clients.console", far, cwd=TESTS,
                          env={"KEY": key.text}, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as browser:
        assert browser.stdout.readline() == b"used\n"
        with node1.kept_down("croft-machined.service"):
            browser.stdin.close()
            assert browser.wait(180) == 0
    node1.systemctl("start", "croft-machined.service")
