# SPDX-License-Identifier: LGPL-2.1-or-later
"""MCP on both transports: its official client (clients/mcp.mjs), and what that never sends."""

import http.client
import json
import re
from contextlib import closing
from pathlib import Path

import pytest

from harness import API_URL, Key, images

PROGRAM = Path(__file__).parent / "clients" / "mcp.mjs"
OLDER, STATELESS = "2025-11-25", "2026-07-28"
# The client that has the newer revision needs a newer Node than Debian 12's.
NODES = {OLDER: "/opt/croft/supplies/node/node", STATELESS: "/opt/croft/supplies/e2b/bin/node"}
BOTH = pytest.mark.parametrize("transport", ["stdio", "http"])
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def program(user, case, transport, *arguments, key=None, revision=STATELESS):
    if not Path(NODES[revision]).exists():
        pytest.skip("there is no new Node among the supplies: it needs micromamba")
    key = key or user.key(audience="mcp", allSandboxes=bool(arguments))
    env = {"MCP_URL": f"{API_URL}/mcp", "MCP_KEY": key.text, "MCP_REVISION": revision,
           "NODE_EXTRA_CA_CERTS": "/var/lib/croft/edge/ca.pem"}
    return user.run(NODES[revision], PROGRAM, case, transport, *arguments, env=env, timeout=1500)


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


def tool_call(name, /, **arguments):
    return {**PING, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize("transport, revision", [
    ("stdio", OLDER), ("http", STATELESS), pytest.param("stdio", STATELESS, marks=pytest.mark.slow),
    pytest.param("http", OLDER, marks=pytest.mark.slow)])
def test_commands_jobs_files_and_ports(alice, shared_sandbox, transport, revision):
    program(alice, "work", transport, shared_sandbox.id, revision=revision)


@pytest.mark.parametrize("revision", [OLDER, STATELESS])
def test_oauth_gives_tokens_for_mcp_alone(alice, shared_sandbox, revision):
    program(alice, "oauth", "http", shared_sandbox.id, key=alice.key(), revision=revision)


@BOTH
def test_cancelling_a_call_kills_its_command(alice, shared_sandbox, transport):
    program(alice, "cancel", transport, shared_sandbox.id)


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
    report = program(alice, "conformance", "http", scenarios, revision=OLDER).text.splitlines()
    assert len(report) == len(scenarios.split(","))
    for line in report:
        # That scenario needs sessions, and warns a server that has none.
        passed = r"0/0" if line.startswith("server-sse") else r"([1-9])/\1"
        assert re.search(rf"Passed: {passed}, 0 failed", line), line


def test_the_http_transport(alice, bob, shared_sandbox):
    key = alice.key(scopes=["read"], allSandboxes=True)

    stranger = send(PING)
    assert stranger.status == 401
    assert stranger.getheader("WWW-Authenticate") == (
        f'Bearer resource_metadata="{API_URL}/.well-known/oauth-protected-resource/mcp"')
    assert send(b"", key, "GET").status == 405
    assert send({"jsonrpc": "2.0", "method": "notifications/initialized"}, key).status == 202
    assert send(PING, key, MCP_Protocol_Version="1999-01-01").status == 400
    assert send(PING, key, Origin="http://other.test").status == 403
    broken = send(b"{", key)
    assert (broken.status, broken.json["error"]["code"]) == (400, -32700)

    shown, refused = (answer["result"] for answer in send([
        tool_call("show_sandbox", sandbox=shared_sandbox.id),
        tool_call("run_command", sandbox=shared_sandbox.id, command="true")], key).json)
    assert json.loads(shown["content"][0]["text"])["state"] == "running"
    assert refused["content"][0]["text"].endswith("(forbidden)")
    foreign = send(tool_call("read_file", sandbox=shared_sandbox.id, path="/etc/passwd"), bob.key())
    assert foreign.json["result"]["content"][0]["text"].endswith("(not_found)")


def stdio(user, *flags, **options):
    return lambda message: user.croft("mcp", *flags, input=json.dumps(message), **options).json


def caller(endpoint):
    """Gives a tool's object or text, or else the code of its failure."""
    def call(tool, **arguments):
        result = endpoint(tool_call(tool, **arguments))["result"]
        text = result["content"][0]["text"]
        if result.get("isError"):
            return text.split("(")[-1][:-1]
        return json.loads(text) if text.startswith("{") else text
    return call


def with_key(key):
    return caller(lambda message: send(message, key).json)


def test_a_client_reaches_only_what_it_made(alice, shared_sandbox):
    def local_socket(message):
        return alice.run("curl", "-sS", "--unix-socket", "/run/croft/api.sock", "-d",
                         json.dumps(message), "http://localhost/mcp").json

    def names(call, kind):
        return [each["name"] for each in call(f"list_{kind}")[kind]]

    shared_sandbox.call("Snapshot", name="private")
    made = alice.croft("key", "create", "--mcp").json
    local, remote = caller(stdio(alice)), with_key(Key(made["id"], made["key"]))
    assert local("create_sandbox", name="by-stdio", isolated=False)["isolated"]
    assert remote("create_sandbox", name="by-key", isolated=False)["isolated"]
    assert remote("snapshot_sandbox", sandbox="by-key", name="saved", memory=False)["name"]
    assert remote("fork_sandbox", sandbox="by-key", name="copy")["sandboxes"]

    for call, sandboxes, snapshots in [
            (local, ["by-stdio"], []), (caller(local_socket), ["by-stdio"], []),
            (remote, ["by-key", "copy"], ["saved"]), (with_key(alice.key()), [], []),
            (with_key(alice.key(isolated=True)), [], [])]:
        assert (names(call, "sandboxes"), names(call, "snapshots")) == (sandboxes, snapshots)
        for name in (shared_sandbox.id, shared_sandbox.name):
            assert call("run_command", sandbox=name, command="env") == "not_found"
            assert call("read_file", sandbox=name, path="/etc/hostname") == "not_found"
            for tool in ("show_sandbox", "fork_sandbox", "delete_sandbox"):
                assert call(tool, sandbox=name) == "not_found"
        assert call("create_sandbox", fromSnapshot="private") == "not_found"
        assert call("delete_snapshot", snapshot="private") == "not_found"
    assert remote("rollback_sandbox", sandbox="by-key", snapshot="private") == "not_found"
    assert remote("show_sandbox", sandbox="by-stdio") == "not_found"
    assert remote("delete_snapshot", snapshot="saved") == {"ok": True}
    assert remote("delete_sandbox", sandbox="copy") == {"ok": True}

    wide = alice.croft("key", "create", "--mcp", "--all-sandboxes").json
    for call in (caller(stdio(alice, "--all-sandboxes")), with_key(Key(wide["id"], wide["key"])),
                 with_key(alice.key(sandbox=shared_sandbox.id))):
        assert shared_sandbox.name in names(call, "sandboxes")
        assert call("run_command", sandbox=shared_sandbox.id, command="true") == "[exit code 0]"


@BOTH
def test_a_client_shares_files_through_its_own_volumes(alice, transport):
    call = caller(stdio(alice)) if transport == "stdio" else with_key(alice.key(audience="mcp"))
    alice.croft("volume", "create", "private", "--size", "64M")
    assert call("create_volume", name="shared", size="64M")["size"] == 64 << 20
    assert [each["name"] for each in call("list_volumes")["volumes"]] == ["shared"]
    assert call("create_sandbox", volumes=["private:/data"]) == "not_found"
    assert call("delete_volume", volume="private") == "not_found"

    made = call("create_sandbox", volumes=["shared:/data"])
    at = {"sandbox": made["id"]}
    assert made["volumes"] == [{"name": "shared", "path": "/data", "readOnly": False}]
    assert call("write_file", **at, path="/data/note", content="kept")["ok"]
    assert call("attach_volume", **at, volume="private", path="/private") == "not_found"
    assert call("delete_volume", volume="shared") == "wrong_state"
    assert not call("detach_volume", **at, volume="shared").get("volumes")
    assert call("attach_volume", **at, volume="shared", path="/again", readOnly=True)["volumes"]
    assert call("read_file", **at, path="/again/note") == "kept"
    assert "Read-only" in call("run_command", **at, command="touch /again/more", user="root")
    assert call("delete_sandbox", **at)["ok"] and call("delete_volume", volume="shared")["ok"]


def test_the_tools_that_are_offered(alice, shared_sandbox):
    def offered(endpoint):
        answer = endpoint({**PING, "method": "tools/list"})
        return {tool["name"] for tool in answer["result"]["tools"]}

    everything = offered(stdio(alice, "--tools", "all"))
    desktop = offered(stdio(alice, "--tools", "desktop"))
    assert desktop == {"screenshot", "click", "type_text", "press_key", "open_url"}
    has_desktop = alice.rest("GET", "/features").json["desktop"]
    assert offered(stdio(alice)) == everything - (set() if has_desktop else desktop)
    assert stdio(alice, "--tools", "desktop")(tool_call("list_images"))["error"]["code"] == -32602
    assert b"neither a tool" in alice.croft("mcp", "--tools", "nope", check=False).stderr

    with_one = alice.key(sandbox=shared_sandbox.id, scopes=["manage", "ports"])
    assert offered(lambda message: send(message, with_one).json) == {
        "list_sandboxes", "show_sandbox", "stop_sandbox", "resume_sandbox", "delete_sandbox",
        "list_snapshots", "snapshot_sandbox", "rollback_sandbox", "delete_snapshot",
        "list_images", "host_port", "unhost_port"}


def test_code_keeps_its_variables_and_shows_a_chart(alice):
    program(alice, "code", "http")


def test_stdio_goes_on_after_bad_lines(alice):
    lines = [b"\xef\xbb\xbf" + json.dumps(PING).encode() + b"\r", b"", b"not json",
             b'"' + b"x" * (17 << 20) + b'"', json.dumps(tool_call("list_images")).encode()]
    ping, garbled, long, images = alice.croft("mcp", input=b"\n".join(lines)).lines
    assert ping["result"] == {}
    assert (garbled["error"]["code"], long["error"]["code"]) == (-32700, -32600)
    assert json.loads(images["result"]["content"][0]["text"])["images"]
    assert b"not a size" in alice.croft("mcp", "--size", "huge", check=False).stderr


@pytest.fixture
def hand_off(alice, folder):
    (folder / "croft/providers").mkdir(parents=True)
    (folder / "croft/providers/script.provider").write_text(
        '[Provider]\nVersion=1\nProgram=sh\nStart=sh -c "$1"\nLogin=SCRIPT_KEY\n')
    env = {"XDG_CONFIG_HOME": str(folder)}
    alice.croft("prompt", "-p", "script", "--login", input="its-own", env=env)

    def call(*flags, **arguments):
        arguments = {"provider": "script", "image": "base", "prompt": "true", **arguments}
        return caller(stdio(alice, *flags, cwd=folder, env=env))("handoff_session", **arguments)
    return call


def test_a_handoff_is_isolated_with_one_login_and_outlives_its_server(alice, folder, hand_off):
    alice.croft("env", "set", "PRIVATE=1")
    alice.croft("prompt", "-p", "codex", "--login", input="another's")
    alice.run("sh", "-ec", "mkdir 'my shop'; cd 'my shop'; echo half done >.notes; "
              "echo '*.key' >.gitignore; touch .env a.key", cwd=folder)

    before = len(alice.call("ListSandboxes"))
    assert hand_off(provider="missing", folder="my shop") == "not_found"
    assert len(alice.call("ListSandboxes")) == before

    handed = hand_off("--ttl", "1h", folder="my shop", prompt="""
        until [ -e /tmp/go ]; do sleep 0.1; done
        pwd; ls -A; cat .notes; env | grep -e PRIVATE -e its-own -e another""")
    sandbox = alice.sandbox(handed["sandbox"])
    assert sandbox.describe()["expiresAt"] and handed["isolated"]
    assert sorted(handed["leftOut"]) == [".env", "a.key"]
    sandbox.sh("touch /tmp/go")
    job = caller(stdio(alice))("read_job", sandbox=sandbox.id, pid=handed["pid"], waitSeconds=100)
    *lines, ending = job.splitlines()
    assert lines == [
        "/home/user/my shop", ".gitignore", ".notes", "half done", "SCRIPT_KEY=its-own"]
    assert ending.startswith("[exit code 0;")

    sandbox.sh("echo all done >'my shop/.notes'")
    assert hand_off(folder="my shop", sandbox=sandbox.id) == "name_taken"
    assert sandbox.sh("cat 'my shop/.notes'") == "all done"


def test_a_handoff_leaves_out_what_git_ignores(alice, folder, shared_sandbox, hand_off):
    alice.run("sh", "-ec", """
        git init -q shop; cd shop; git init -q inner; mkdir out new
        printf 'out/\\n*.key\\n' >.gitignore; echo hidden >inner/.gitignore
        touch out/a 'new/"ü.key' new/.env.local new/kept inner/hidden inner/kept
        touch tracked.key .env.dist
        git add -f tracked.key .env.dist
        git remote add origin https://me:SECRET@public.test/shop.git
        git config http.extraHeader 'Authorization: SECRET'""", cwd=folder)
    there = {"sandbox": shared_sandbox.id, "folder": "shop"}

    assert hand_off(**there) == "not_found"
    assert hand_off("--all-sandboxes", **there, provider="missing") == "not_found"
    assert hand_off("--all-sandboxes", **{**there, "folder": "shop/out"}) == "invalid_request"
    assert hand_off("--all-sandboxes", **there)["cwd"] == "/home/user/shop"
    files = shared_sandbox.sh("cd shop; find -name .git -prune -o -type f -print")
    assert sorted(files.split()) == [
        "./.env.dist", "./.gitignore", "./inner/.gitignore", "./inner/kept", "./new/kept",
        "./tracked.key"]
    config = shared_sandbox.sh("test -s shop/.git/index && cat shop/.git/config")
    assert "url = https://public.test/shop.git" in config and "SECRET" not in config


def test_a_handoff_takes_only_the_working_folder(alice, folder):
    (folder / "outside").symlink_to("/etc")
    before = alice.call("ListSandboxes")
    for cwd, given, complaint in [(None, ".", "home folder"), ("/", "var", "home folder"),
                                  (folder, "..", "inside it"), (folder, "outside", "inside it")]:
        call = json.dumps(tool_call("handoff_session", prompt="x", folder=given))
        result = alice.croft("mcp", input=call, cwd=cwd).json["result"]
        assert result["isError"] and complaint in result["content"][0]["text"]
    assert len(alice.call("ListSandboxes")) == len(before)
