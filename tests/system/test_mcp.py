# SPDX-License-Identifier: LGPL-2.1-or-later
"""MCP on both transports: its official client (clients/mcp.mjs), and what that never sends."""

import http.client
import json
import re
from contextlib import closing
from pathlib import Path

import pytest

from harness import API_URL, images

PROGRAM = Path(__file__).parent / "clients" / "mcp.mjs"
NODE = "/opt/croft/supplies/node/node"
BOTH = pytest.mark.parametrize("transport", ["stdio", "http"])
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def program(user, case, transport, *arguments, key=None):
    env = {"MCP_URL": f"{API_URL}/mcp", "MCP_KEY": (key or user.key(audience="mcp")).text,
           "NODE_EXTRA_CA_CERTS": "/var/lib/croft/edge/ca.pem"}
    return user.run(NODE, PROGRAM, case, transport, *arguments, env=env, timeout=1500)


def send(message, key=None, method="POST", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if key:
        headers["Authorization"] = f"Bearer {key.text}"
    body = message if isinstance(message, bytes) else json.dumps(message)
    with closing(http.client.HTTPConnection(API_URL.partition("//")[2], timeout=120)) as connection:
        connection.request(method, "/mcp", body, headers)
        response = connection.getresponse()
        response.json = json.loads(response.read() or "null")
        return response


def tool_call(name, **arguments):
    return {**PING, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


@BOTH
def test_commands_jobs_files_and_ports(alice, shared_sandbox, transport):
    program(alice, "work", transport, shared_sandbox.id)


def test_oauth_gives_a_key_for_mcp_alone(alice, shared_sandbox):
    program(alice, "oauth", "http", shared_sandbox.id, key=alice.key())


def test_cancelling_a_call_kills_its_command(alice, shared_sandbox):
    program(alice, "cancel", "stdio", shared_sandbox.id)


@pytest.mark.parametrize("transport", ["stdio", pytest.param("http", marks=pytest.mark.slow)])
def test_a_new_sandbox_is_isolated(alice, transport):
    program(alice, "create", transport)


@pytest.mark.slow
@BOTH
def test_forks_stops_and_snapshots(alice, transport):
    program(alice, "copies", transport)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_desktop(alice):
    with images.full() as image:
        sandbox = alice.new(image=image, memory="2G")
        program(alice, "desktop", "http", sandbox.id)
        sandbox.delete()


@pytest.mark.parametrize("scenarios", [
    "dns-rebinding-protection",
    pytest.param("server-initialize,tools-list,ping,logging-set-level,completion-complete,"
                 "resources-list,prompts-list,server-sse-multiple-streams",
                 marks=pytest.mark.slow)])
def test_conformance(alice, scenarios):
    report = program(alice, "conformance", "http", scenarios).text.splitlines()
    assert len(report) == len(scenarios.split(","))
    for line in report:
        # That scenario needs sessions, and warns a server that has none.
        passed = r"0/0" if line.startswith("server-sse") else r"([1-9])/\1"
        assert re.search(rf"Passed: {passed}, 0 failed", line), line


def test_the_http_transport(alice, bob, shared_sandbox):
    key = alice.key(scopes=["read"])

    stranger = send(PING)
    assert stranger.status == 401
    assert stranger.getheader("WWW-Authenticate") == (
        f'Bearer resource_metadata="{API_URL}/.well-known/oauth-protected-resource/mcp"')
    assert send(b"", key, "GET").status == 405
    assert send({"jsonrpc": "2.0", "method": "notifications/initialized"}, key).status == 202
    assert send(PING, key, MCP_Protocol_Version="1999-01-01").status == 400
    assert send(PING, key, Origin="http://127.0.0.1:1").status == 403
    broken = send(b"{", key)
    assert (broken.status, broken.json["error"]["code"]) == (400, -32700)

    shown, refused = (answer["result"] for answer in send([
        tool_call("show_sandbox", sandbox=shared_sandbox.id),
        tool_call("run_command", sandbox=shared_sandbox.id, command="true")], key).json)
    assert shown["structuredContent"]["state"] == "running"
    assert refused["content"][0]["text"].endswith("(forbidden)")
    foreign = send(tool_call("read_file", sandbox=shared_sandbox.id, path="/etc/passwd"), bob.key())
    assert foreign.json["result"]["content"][0]["text"].endswith("(not_found)")


def test_stdio_goes_on_after_bad_lines(alice):
    lines = [b"\xef\xbb\xbf" + json.dumps(PING).encode() + b"\r", b"", b"not json",
             b'"' + b"x" * (17 << 20) + b'"', json.dumps(tool_call("list_images")).encode()]
    ping, garbled, long, images = alice.croft("mcp", input=b"\n".join(lines)).lines
    assert ping["result"] == {}
    assert (garbled["error"]["code"], long["error"]["code"]) == (-32700, -32600)
    assert images["result"]["structuredContent"]["images"]
    assert b"not a size" in alice.croft("mcp", "--size", "huge", check=False).stderr


def test_a_handoff_outlives_its_server(alice, folder):
    (folder / "croft/providers").mkdir(parents=True)
    (folder / "croft/providers/script.provider").write_text(
        '[Provider]\nVersion=1\nProgram=sh\nStart=sh -c "$1"\n')
    (folder / "my shop").mkdir()
    (folder / "my shop/.notes").write_text("half done\n")

    def hand_off(provider):
        call = tool_call("handoff_session", provider=provider, image="base", folder="my shop",
                         prompt="until [ -e /tmp/go ]; do sleep 0.1; done; pwd; cat .notes")
        return alice.croft("mcp", "--ttl", "1h", input=json.dumps(call), cwd=folder,
                           env={"XDG_CONFIG_HOME": str(folder)}).json["result"]

    before = len(alice.call("ListSandboxes"))
    assert "missing" in hand_off("missing")["content"][0]["text"]
    assert len(alice.call("ListSandboxes")) == before

    handed = hand_off("script")["structuredContent"]
    sandbox = alice.sandbox(handed["sandbox"])
    assert sandbox.describe()["expiresAt"] and not handed["isolated"]
    sandbox.sh("touch /tmp/go")
    call = tool_call("read_job", sandbox=sandbox.id, pid=handed["pid"], waitSeconds=100)
    job = alice.croft("mcp", input=json.dumps(call)).json["result"]["structuredContent"]
    assert (job["exitCode"], job["output"]) == (0, "/home/user/my shop\nhalf done\n")


def test_a_handoff_takes_only_the_working_folder(alice, folder):
    (folder / "outside").symlink_to("/etc")
    before = alice.call("ListSandboxes")
    for cwd, given, complaint in [(None, ".", "home folder"), ("/", "var", "home folder"),
                                  (folder, "..", "inside it"), (folder, "outside", "inside it")]:
        call = json.dumps(tool_call("handoff_session", prompt="x", folder=given))
        result = alice.croft("mcp", input=call, cwd=cwd).json["result"]
        assert result["isError"] and complaint in result["content"][0]["text"]
    assert len(alice.call("ListSandboxes")) == len(before)
