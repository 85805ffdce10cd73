# SPDX-License-Identifier: LGPL-2.1-or-later
"""E2B's templates: its unmodified clients (clients/templates.*), and what they never send."""

import gzip
import http.client
import json
import secrets
import socket
from contextlib import closing
from pathlib import Path

import pytest

from harness import e2b, registry
from harness.leftovers import STATE, assert_nothing_is_left_over
from harness.rest import API_ADDRESS
from harness.wait import wait_for

CLIENTS = Path(__file__).parent / "clients"
IMAGE = "tiny-base"


def own_images(user):
    return {each["name"]: each for each in user.call("ListImages") if each["own"]}


@pytest.fixture(autouse=True)
def image(alice, cleanup):
    alice.croft("image", "import", IMAGE, "-", input=registry.busybox().blob)


@pytest.fixture
def key(alice):
    return alice.key().text


def send(key, method, path, body=None):
    data = json.dumps(body) if isinstance(body, dict) else body
    with closing(http.client.HTTPConnection(*API_ADDRESS, timeout=120)) as connection:
        connection.request(method, path, data, {"X-API-KEY": key} if key else {})
        response = connection.getresponse()
        return response.status, json.loads(response.read() or "null")


def prepare(key, name="raw"):
    """Returns the build's path."""
    status, made = send(key, "POST", "/v3/templates", {"name": name, "memoryMB": 256})
    assert status == 202, made
    return f"/templates/{made['templateID']}/builds/{made['buildID']}"


def start(key, command, name="raw"):
    at = prepare(key, name)
    steps = [{"type": "RUN", "args": [command]}]
    assert send(key, "POST", f"/v2{at}", {"fromImage": IMAGE, "steps": steps})[0] == 202
    return at


def status_of(key, at, offset=0):
    return send(key, "GET", f"{at}/status?logsOffset={offset}")[1]


def await_end(key, at):
    wait_for(lambda: status_of(key, at, 10**6)["status"] in ("ready", "error"), "the end", 200)
    return status_of(key, at)


def log_of(status):
    return [entry["message"] for entry in status["logEntries"]]


def link(key, files):
    status, answer = send(key, "GET", f"/templates/raw/files/{files}")
    assert status == 201, answer
    return answer["present"], answer["url"].removeprefix(e2b.URL)


def test_the_javascript_sdk_builds_starts_caches_and_tags(alice, bob, key, folder):
    e2b.Clients(alice, key, e2b.TLS_URL).node(CLIENTS / "templates.mjs", "quick", IMAGE, cwd=folder)
    made = own_images(alice)["quick__one"]
    assert (made["kind"], made["hasMemory"], made["memory"]) == ("steps", True, 256 << 20)

    bobs = bob.key().text
    build = send(key, "GET", "/templates/quick__one/tags")[1][0]["buildID"]
    assign = "POST", "/templates/tags", {"target": "quick__one", "tags": ["mine"]}
    for call in (("GET", "/templates/aliases/quick__one"), ("DELETE", "/templates/quick__one"),
                 ("GET", f"/templates/quick__one/builds/{build}/status"), assign,
                 ("POST", "/sandboxes", {"templateID": f"quick__one:{build}"})):
        assert send(bobs, *call)[0] == 404, call
    assert send(bobs, "GET", "/templates") == (200, [])

    # What was not made through E2B is neither listed, replaced nor deleted.
    alice.call("TagImage", "quick__one", name="by-hand")
    alice.call("TagImage", IMAGE, name="quick__one:mine")
    assert [each["names"] for each in send(key, "GET", "/templates")[1]] == [["quick__one"]]
    assert send(key, *assign)[0] == 409
    for name in IMAGE, "by-hand":
        assert send(key, "POST", "/v3/templates", {"name": name})[0] == 409
        assert send(key, "DELETE", f"/templates/{name}")[0] == 404
    assert send(key, "DELETE", "/templates/Quick__One")[0] == 204
    assert {IMAGE, "by-hand", "quick__one:mine"} <= own_images(alice).keys()
    assert not {"quick__one", "quick__one:_latest"} & own_images(alice).keys()


def test_an_uploads_url_is_for_one_owner_one_hash_and_a_while(alice, bob, key):
    files = secrets.token_hex(32)
    present, url = link(key, files)
    assert not present
    for forged in (url.replace(files, "0" * 64), url[:-1], url.partition("?")[0],
                   url.replace("token=", "token=1")):
        assert send(None, "PUT", forged, b"tar")[0] == 403, forged

    assert send(None, "PUT", url, gzip.compress(bytes(9999))[:-4])[0] == 400
    with socket.create_connection(API_ADDRESS) as cut:
        cut.sendall(f"PUT {url} HTTP/1.1\r\nHost: x\r\nContent-Length: 9999\r\n\r\ntar".encode())
    assert not link(key, files)[0]

    def used():
        return alice.rest("GET", "/limits").json["storage"]["used"]
    before = used()
    assert send(None, "PUT", url, gzip.compress(b"x" * (3 << 20)))[0] == 200
    assert link(key, files)[0] and not link(bob.key().text, files)[0]
    assert used() >= before + (3 << 20)
    alice.call("ClearBuildCache")
    assert not link(key, files)[0]

    revoked = alice.key()
    url = link(revoked.text, files)[1]
    alice.call("RevokeKey", revoked.id)
    assert send(None, "PUT", url, b"tar")[0] == 403
    url = link(alice.key(expiresInSeconds=3).text, files)[1]
    wait_for(lambda: send(None, "PUT", url, b"tar")[0] == 403, "the URL to expire")


def test_bad_requests_are_refused_at_once(alice, bob, key):
    for body, status, part in (({"name": "a b"}, 400, '"a b"'), ({"name": "base"}, 400, "base"),
                               ({"name": "a", "tags": ["b/c"]}, 400, '"b/c"'),
                               ({"name": "a", "memoryMB": 1}, 400, "memoryMB"),
                               ({"name": "a", "minFreeDiskMb": 9}, 501, "minFreeDiskMb")):
        answer = send(key, "POST", "/v3/templates", body)
        assert answer[0] == status and part in answer[1]["message"], answer
    assert send(alice.key(scopes=["manage"]).text, "POST", "/v3/templates", {"name": "a"})[0] == 403

    at, source = prepare(key), {"fromImage": IMAGE}
    copy = {"type": "COPY", "args": ["a", "b"], "filesHash": "0" * 64}
    login = {"type": "registry", "username": "a:b", "password": "c"}
    for body, status, part in (({}, 400, "fromImage"), ({"fromTemplate": "none"}, 404, "none"),
                               (source | {"fromImageRegistry": login}, 400, "colon"),
                               (source | {"fromImageRegistry": login | {"username": ""}}, 400,
                                "user name"),
                               (source | {"fromImageRegistry": {"type": "aws"}}, 501, "aws"),
                               (source | {"steps": [{"type": "ADD"}]}, 400, 'Step 1: "ADD"'),
                               (source | {"steps": [5]}, 400, "type"),
                               (source | {"steps": [copy]}, 400, "not uploaded")):
        answer = send(key, "POST", f"/v2{at}", body)
        assert answer[0] == status and part in answer[1]["message"], answer
    assert send(bob.key().text, "POST", f"/v2{at}", source)[0] == 404
    assert status_of(key, at)["status"] == "waiting"
    assert send(key, "PATCH", "/v2/templates/raw", {"public": True})[0] == 501
    assert send(key, "DELETE", "/templates/raw")[0] == 204
    assert status_of(key, at)["status"] == "error"

    # A name that is no template is not taken for a registry's.
    builds = len(alice.call("ListBuilds"))
    assert send(key, "POST", "/sandboxes", {"templateID": "python:3.12"})[0] == 404
    assert len(alice.call("ListBuilds")) == builds


@pytest.mark.slow
@pytest.mark.parametrize("case", ["copying", "cache", "starting", "base"])
def test_the_javascript_sdk_at_length(alice, key, folder, case):
    e2b.Clients(alice, key).node(CLIENTS / "templates.mjs", case, IMAGE, cwd=folder, timeout=600)


@pytest.mark.slow
def test_a_private_image_takes_a_login_that_is_kept_nowhere(alice, key, folder):
    pushed = registry.push(registry.unique_name("private"), config={"Env": ["FOO=from the image"]})
    e2b.Clients(alice, key).node(CLIENTS / "templates.mjs", "login", pushed, registry.USER,
                                 registry.PASSWORD, cwd=folder, timeout=600)
    assert not alice.call("ListRegistries")
    for records in STATE.glob("records/*"):
        assert registry.PASSWORD.encode() not in records.read_bytes()


@pytest.mark.slow
def test_the_python_sdk(alice, key, folder):
    e2b.Clients(alice, key).python(CLIENTS / "templates.py", IMAGE, cwd=folder, timeout=600)


@pytest.mark.slow
def test_the_command_line(alice, key, folder):
    def template(*arguments, **options):
        return e2b.Clients(alice, key).cli("template", *arguments, cwd=folder, **options)

    (folder / "Dockerfile").write_text(f"FROM {IMAGE}\nCOPY . /app\nRUN ls /app\n")
    template("create", "by-cli", "--memory-mb", 256, "--cpu-count", 1, "--cmd", "sleep 9999",
             "--ready-cmd", "test -f /app/Dockerfile")
    [listed] = template("list", "--format", "json").json
    assert (listed["aliases"], listed["cpuCount"], listed["memoryMB"]) == (["by-cli"], 1, 256)
    assert "by-cli" in template("list").text
    assert alice.new(image="by-cli").exec("pidof sleep").text
    assert b"public templates" in template("publish", "-y", "by-cli", check=False).stderr
    template("unpublish", "-y", "by-cli")
    template("delete", "-y", listed["templateID"])
    assert template("list", "--format", "json").json == []


@pytest.mark.slow
def test_an_isolated_key_builds_without_the_owners_variables_or_api(alice):
    alice.croft("env", "set", "OWNERS=secret")
    key = alice.key(isolated=True).text
    ended = await_end(key, start(key, 'echo "<$OWNERS>"; nc -w 1 127.0.0.74 7470 || echo refused'))
    assert ended["status"] == "ready" and {"<>", "refused"} <= set(log_of(ended))


@pytest.mark.slow
def test_offsets_count_the_lines_that_a_long_log_has_dropped(key):
    at = start(key, "seq 21000")
    assert set(log_of(await_end(key, at))) == {"..."}
    earlier, later = (log_of(status_of(key, at, offset)) for offset in (20000, 20100))
    assert len(earlier) == 100 and int(earlier[-1]) + 1 == int(later[0])


@pytest.mark.slow
@pytest.mark.parametrize("how", ["cancelled", "killed"])
def test_a_build_that_is_ended_leaves_nothing(alice, key, journal, how):
    at = start(key, "echo begun; sleep 9999")
    wait_for(lambda: "begun" in log_of(status_of(key, at)), "the step", 200)
    if how == "cancelled":
        alice.croft("image", "cancel", alice.call("ListBuilds")[-1]["id"])
    else:
        journal.kill("croft-machined.service")
    ended = await_end(key, at)
    assert (ended["status"], ended["reason"]["step"]) == ("error", "1")
    assert "raw" not in own_images(alice)
    assert_nothing_is_left_over()
