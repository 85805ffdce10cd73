# SPDX-License-Identifier: LGPL-2.1-or-later
"""E2B's protocol: its unmodified SDKs (clients/e2b*), and what they never send."""

import gzip
import http.client
import json
import re
import struct
from contextlib import closing
from pathlib import Path

import pytest

from harness import Key, Sandbox, e2b, run

PROGRAM = Path(__file__).parent / "clients" / "e2b.mjs"
PYTHON_PROGRAM = PROGRAM.with_name("e2b_sdk.py")
API = "127.0.0.1", 7470


@pytest.fixture(scope="module")
def key(alice):
    made = alice.croft("key", "create").json
    yield made["e2bKey"]
    alice.call("RevokeKey", made["id"])


@pytest.fixture(scope="module")
def program(alice, key):
    def run_case(*arguments, key=key, **options):
        return e2b.Clients(alice, key, **options).node(PROGRAM, *arguments).text
    return run_case


@pytest.fixture(scope="module")
def made(alice, program):
    return Sandbox(alice, program("create"))


def send(method, path, body=None, **headers):
    with closing(http.client.HTTPConnection(*API, timeout=120)) as connection:
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        response = connection.getresponse()
        return response.status, response.read()


@pytest.fixture(scope="module")
def token(made, key):
    status, body = send("POST", f"/sandboxes/{made.id}/connect", X_API_KEY=key)
    assert status == 200
    return json.loads(body)["envdAccessToken"]


@pytest.fixture(scope="module")
def guest(made, token):
    def call(path, body, **headers):
        return send("POST", path, body, E2b_Sandbox_Id=made.id, X_Access_Token=token, **headers)
    return call


def frame(message):
    text = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(text)) + text


def messages(stream):
    while stream:
        [length] = struct.unpack_from(">I", stream, 1)
        yield json.loads(stream[5:5 + length])
        stream = stream[5 + length:]


def test_a_sandbox_is_isolated_and_lives_by_its_timeout(made):
    described = made.describe()
    assert described["isolated"] and described["deleteAt"] and described["idleStopMinutes"] == 0


@pytest.mark.parametrize("case",
                         ["commands", "network", "refusals", "lifecycle", "older", "volumes"])
def test_sdk(program, made, case):
    program(case, made.id)


def test_sdk_files_at_the_sandboxs_own_name(program, made):
    program("files", made.id, url=e2b.TLS_URL, by_name=True)


@pytest.mark.parametrize("by_name", [False, True])
def test_a_signed_url_lasts_as_long_as_its_key(alice, program, made, by_name):
    own = alice.call("CreateKey")
    url = program("signed", made.id, key=own["key"], by_name=by_name)
    status = "curl", "-so/dev/null", "-w%{http_code}", url
    assert (made.id in url, run(*status).text) == (by_name, "200")
    alice.call("RevokeKey", own["id"])
    assert run(*status).text == "401"


@pytest.mark.slow
@pytest.mark.parametrize("case", ["timeouts", "snapshots"])
def test_sdk_at_length(program, case):
    program(case)


@pytest.mark.parametrize("case, url", [
    ("commands", e2b.URL), ("files", e2b.TLS_URL), ("lifecycle", e2b.URL),
    ("metrics", e2b.URL), ("pauses", e2b.URL),
    pytest.param("commands", e2b.TLS_URL, marks=pytest.mark.slow),
    pytest.param("files", e2b.URL, marks=pytest.mark.slow),
    pytest.param("sizes", e2b.URL, marks=pytest.mark.slow)])
def test_python_sdk(alice, key, made, case, url):
    e2b.Clients(alice, key, url).python(PYTHON_PROGRAM, case, made.id)


@pytest.mark.parametrize("case", ["watches", pytest.param("commands", marks=pytest.mark.slow)])
def test_python_sdk_at_the_sandboxs_own_name(alice, key, made, case):
    e2b.Clients(alice, key, by_name=True).python(PYTHON_PROGRAM, case, made.id)


def test_python_sdk_volumes(alice, key):
    alice.call("CreateVolume", name="not-e2bs")
    e2b.Clients(alice, key, e2b.TLS_URL).python(PYTHON_PROGRAM, "volumes", "not-e2bs")


def test_a_volumes_token_is_for_its_files_alone(made, key):
    mine, other = (json.loads(send("POST", "/volumes", json.dumps({"name": name}),
                                   X_API_KEY=key)[1]) for name in ("mine", "other"))
    token = mine["token"]

    def stat(volume, **headers):
        status, body = send("GET", f"/volumecontent/{volume['volumeID']}/path?path=/", **headers)
        return status, json.loads(body).get("code")

    assert stat(mine, Authorization=f"Bearer {token}") == (200, None)
    assert stat(other, Authorization=f"Bearer {token}") == (404, "not_found")
    assert stat(mine) == (401, "unauthorized")
    for call in (("GET", "/volumes"), ("DELETE", f"/volumes/{mine['volumeID']}"),
                 ("POST", "/sandboxes", '{"templateID": "base"}')):
        assert send(*call, X_API_KEY=token)[0] == 403, call
    assert send("GET", "/files?path=/etc/passwd", E2b_Sandbox_Id=made.id,
                X_Access_Token=token)[0] == 502


def test_the_command_line_shows_what_was_run(alice, key, made):
    made.sh("echo for the logs")
    shown = e2b.Clients(alice, key).cli("sandbox", "logs", "--format", "json", made.id).text
    assert "echo for the logs" in json.loads(shown.splitlines()[-1])["command"]


def test_calls_that_only_other_clients_make(made, key):
    ids = f"{made.id},{'0' * 20}"
    status, body = send("GET", f"/sandboxes/metrics?sandbox_ids={ids}", X_API_KEY=key)
    assert (status, list(json.loads(body)["sandboxes"])) == (200, [made.id])

    times = [made.describe()["deleteAt"]]
    for duration in 60, 7200:
        assert send("POST", f"/sandboxes/{made.id}/refreshes", json.dumps({"duration": duration}),
                    X_API_KEY=key)[0] == 204
        times.append(made.describe()["deleteAt"])
    assert times[0] == times[1] < times[2]


def test_a_traffic_token_opens_no_command_or_file(made, key):
    connected = json.loads(send("POST", f"/sandboxes/{made.id}/connect", X_API_KEY=key)[1])
    for header in "E2b_Traffic_Access_Token", "X_Access_Token":
        assert send("GET", "/files?path=/etc/passwd", E2b_Sandbox_Id=made.id,
                    **{header: connected["trafficAccessToken"]})[0] == 401


def test_a_key_has_a_spelling_for_e2b(alice):
    made = alice.croft("key", "create").json
    spelt = Key(made["id"], made["e2bKey"])
    assert re.fullmatch("e2b_[0-9a-f]+", made["e2bKey"])
    assert spelt.rest("GET", "/sandboxes").status == 200
    assert Key(made["id"], made["e2bKey"] + "0").rest("GET", "/sandboxes").status == 401
    assert all("e2bKey" not in listed for listed in alice.croft("key", "list").json["keys"])
    alice.croft("key", "revoke", made["e2bKey"])
    assert spelt.rest("GET", "/sandboxes").status == 401


def test_other_sandboxes_are_out_of_reach(program, made, token, bob):
    labels = made.describe()["labels"]
    bobs = bob.call("CreateKey")
    try:
        program("foreign", made.id, key=bobs["key"])
        status, _ = send("GET", "/files?path=/etc/passwd", E2b_Sandbox_Id=made.id,
                         X_Access_Token=bobs["key"])
        assert status == 502
        made.call("Update", labels={"mine": "by hand"})
        program("foreign", made.id)
    finally:
        made.call("Update", labels=labels)
        bob.call("RevokeKey", bobs["id"])
    assert send("POST", "/v2/sandboxes", '{"templateID": "base"}', X_API_KEY=token)[0] == 403
    assert send("GET", "/files?path=/etc/passwd", E2b_Sandbox_Id=made.id)[0] == 401


def test_an_access_token_is_for_commands_and_files_alone(made, token):
    holder, at, before = Key("", token), f"/sandboxes/{made.id}", made.describe()
    assert holder.rest("POST", f"{at}/exec", {"command": "echo hi"}).json["stdout"] == "hi\n"
    for call in (("PUT", f"{at}/egress", {"egress": "none"}),
                 ("PATCH", at, {"deleteAfterSeconds": 0}),
                 ("POST", f"{at}/ports", {"port": 80}), ("POST", f"{at}/snapshots", {"name": "a"}),
                 ("GET", f"{at}/history"), ("DELETE", at)):
        assert holder.rest(*call).status == 403, call
    assert send("POST", f"{at}/timeout", '{"timeout": 99999}', X_API_KEY=token)[0] == 403
    assert send("GET", "/health", E2b_Sandbox_Id=made.id, X_Access_Token=token)[0] == 204
    assert made.describe()["deleteAt"] == before["deleteAt"]


def test_a_tagged_command_takes_sigterm(made, token, guest):
    script = "trap 'exit 9' TERM; echo ready; sleep 1000 & wait"
    start = frame({"process": {"cmd": "sh", "args": ["-c", script]}, "tag": "mine"})
    with closing(http.client.HTTPConnection(*API, timeout=120)) as connection:
        connection.request("POST", "/process.Process/Start", start,
                           {"E2b-Sandbox-Id": made.id, "X-Access-Token": token})
        response, seen = connection.getresponse(), b""
        while b"stdout" not in seen:
            seen += (more := response.read1())
            assert more, seen
        signal = json.dumps({"process": {"tag": "mine"}, "signal": "SIGNAL_SIGTERM"})
        assert guest("/process.Process/SendSignal", signal)[0] == 200
        *_, end, trailer = messages(seen + response.read())
    assert (end["event"]["end"]["exitCode"], trailer) == (9, {})
    assert guest("/process.Process/SendSignal", signal)[0] == 404


def test_bad_calls_get_connects_errors(guest):
    for body in [b"", b"\0\xff\xff\xff\xff{}", frame([]), frame({"process": {"cmd": 1}}),
                 frame({"process": {"cmd": "true", "args": ["a\0b"]}})]:
        status, stream = guest("/process.Process/Start", body)
        assert (status, next(messages(stream))["error"]["code"]) == (200, "invalid_argument")
    for path, body, headers, code in [
        ("/filesystem.Filesystem/Remove", "{}", {}, "invalid_argument"),
        ("/filesystem.Filesystem/Stat", "{}", {"Authorization": "Basic /w=="}, "invalid_argument"),
        ("/filesystem.Filesystem/Stat", "", {"Content_Type": "application/proto"}, "unimplemented"),
        ("/filesystem.Filesystem/GetWatcherEvents", "{}", {}, "invalid_argument"),
        ("/filesystem.Filesystem/Defragment", "{}", {}, "unimplemented"),
        ("/process.Process/SendInput", '{"input": {"stdin": "?"}}', {}, "invalid_argument"),
        ("/", "{}", {"E2b_Sandbox_Port": "8000"}, 501),
    ]:
        assert json.loads(guest(path, body, **headers)[1])["code"] == code, path


def test_a_broken_upload_leaves_the_old_file(made, guest):
    form = b'--b\r\nContent-Disposition: form-data; name="file"; filename="kept"\r\n\r\nnew'
    is_form = {"Content_Type": "multipart/form-data; boundary=b"}
    is_gzip = {"Content_Encoding": "gzip"}

    two_members = gzip.compress(b"o") + gzip.compress(b"ld")
    assert guest("/files?path=kept", two_members, **is_gzip)[0] == 200
    for path, body, headers in [
        ("/files", form, is_form), ("/files", b"--b--", is_form),
        ("/files?path=kept", gzip.compress(b"new")[:-1], is_gzip),
        ("/files?path=kept", b"not gzip", is_gzip), ("/files?path=kept%00x", b"new", {}),
    ]:
        assert guest(path, body, **headers)[0] == 400, body
    assert made.sh("cat kept") == "old"


def test_the_sdk_sees_exceptions_that_croft_set(alice, made, key):
    alice.croft("egress", made, "--allow", "*,!203.0.113.10")
    described = json.loads(send("GET", f"/sandboxes/{made.id}", X_API_KEY=key)[1])
    alice.croft("egress", made, "open")
    assert described["network"]["denyOut"] == ["203.0.113.10"]
