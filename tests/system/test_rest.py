# SPDX-License-Identifier: LGPL-2.1-or-later
"""The REST API's routes, answers and errors, with real guests behind them."""

import base64
import datetime
import io
import json
import os
import re
import tarfile
from pathlib import Path

import pytest
import websocket

from harness import API_SOCKET, main_pid, systemctl, wait_for

GIB = 1024 ** 3
GATEWAY = "croft-gatewayd.service"
UNKNOWN_ID = "0123456789abcdef0123"


def assert_error(response, status, code, cause=""):
    body = response.json
    assert (response.status, body.get("code")) == (status, code), body
    assert response.headers["Content-Type"] == "application/json"
    assert cause in body.pop("message")
    assert body == {"ok": False, "status": status, "code": code, "retryable": False,
                    "requestId": response.headers["X-Request-Id"]}


def parse_time(text):
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", text)
    return datetime.datetime.fromisoformat(text)


def seconds_between(sandbox, first, last):
    return (parse_time(sandbox[last]) - parse_time(sandbox[first])).total_seconds()


def names(user, query=""):
    return [item["name"] for item in user.rest("GET", f"/sandboxes{query}").json["sandboxes"]]


def execute(sandbox, command, **fields):
    return sandbox.rest("POST", "/exec", {"command": command, **fields}, expect=200).json


def open_session(sandbox, **fields):
    session = websocket.create_connection(f"ws://localhost/api/v1/sandboxes/{sandbox.id}/exec",
                                          socket=sandbox.owner.connect())
    session.send(json.dumps(fields))
    return session


def read_session(session):
    """Standard output, standard error and the last message."""
    output = {1: b"", 2: b""}
    while True:
        message = session.recv()
        if isinstance(message, bytes):
            output[message[0]] += message[1:]
        elif (event := json.loads(message))["type"] != "started":
            session.close()
            return output[1], output[2], event


def read_events(response):
    assert response.headers["Content-Type"] == "text/event-stream"
    blocks = [dict(line.split(": ", 1) for line in block.splitlines())
              for block in response.body.decode().split("\n\n") if block.startswith("id")]
    return [(int(block["id"]), block["event"], json.loads(block["data"])) for block in blocks]


def test_a_sandbox_from_creation_to_deletion(alice):
    made = alice.rest("POST", "/sandboxes", {
        "name": "web", "size": "tiny", "image": "base", "isolated": True, "noEnv": True,
        "env": {"GREETING": "hello 日本"}, "labels": {"team": "a"}, "idleStopMinutes": 5,
        "ttlSeconds": 3600, "deleteAfterSeconds": "2h"}, expect=201).json
    expected = {"name": "web", "owner": "alice", "state": "running", "image": "base",
                "size": "tiny", "cpus": 1, "memory": GIB, "disk": 10 * GIB, "isolated": True,
                "noEnv": True, "labels": {"team": "a"}, "idleStopMinutes": 5}
    assert {key: made[key] for key in expected} == expected
    assert made["accelerator"] in ("kvm", "tcg")
    assert round(seconds_between(made, "createdAt", "expiresAt") / 60) == 60
    assert round(seconds_between(made, "createdAt", "deleteAt") / 60) == 120
    assert seconds_between(made, "createdAt", "lastActivityAt") >= 0

    for key in "web", made["id"]:
        assert alice.rest("GET", f"/sandboxes/{key}", expect=200).json["id"] == made["id"]
    assert execute(alice.sandbox("web"), "echo $GREETING $CROFT_NAME $CROFT_ID")["stdout"] == (
        f"hello 日本 web {made['id']}\n")
    assert_error(alice.rest("POST", "/sandboxes", {"name": "web"}), 409, "name_taken", "web")

    changed = alice.rest("PATCH", "/sandboxes/web", {
        "labels": {"team": "b"}, "idleStopMinutes": 0.5, "ttlSeconds": 0}, expect=200).json
    assert (changed["labels"], changed["idleStopMinutes"]) == ({"team": "b"}, 0.5)
    assert "expiresAt" not in changed and changed["deleteAt"] == made["deleteAt"]
    assert isinstance(alice.rest("GET", "/sandboxes/web/logs", expect=200).json["logs"], str)

    assert alice.rest("DELETE", "/sandboxes/web", expect=200).json == {"ok": True}
    for key in "web", made["id"]:
        assert_error(alice.rest("GET", f"/sandboxes/{key}"), 404, "not_found", key)
    history = alice.rest("GET", "/sandboxes/web/history", expect=200).json["history"]
    assert [entry["action"] for entry in history] == ["create", "exec", "delete"]
    older = alice.rest("GET", f"/sandboxes/web/history?limit=1&before={history[2]['id']}")
    assert older.json == {"history": history[1:2], "next": str(history[1]["id"])}


def test_curl_needs_no_body_and_no_content_type(alice):
    def curl(path, *flags):
        return alice.run("curl", "-sS", "--fail-with-body", "--unix-socket", API_SOCKET, *flags,
                         f"http://localhost/api/v1{path}").json

    made = curl("/sandboxes", "-X", "POST")
    assert re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", made["name"])
    assert (made["state"], made["isolated"], made["idleStopMinutes"]) == ("running", False, 30)
    assert curl(f"/sandboxes/{made['name']}/exec", "-d", '{"command": "id -un"}')["stdout"] == (
        "user\n")
    assert "base" in [image["name"] for image in curl("/images")["images"]]


def test_a_list_has_only_what_matches_all_the_labels(alice):
    alice.new("one", labels={"team": "a", "note": "x,y=z 日本"})
    alice.new("two", labels={"team": "a", "note": ""})
    assert names(alice, "?labels=team=a") == ["one", "two"]
    assert names(alice, "?labels=team=a,note=") == ["two"]
    assert names(alice, "?labels=note=x%5C,y%3Dz+%E6%97%A5%E6%9C%AC") == ["one"]
    assert names(alice, "?labels=team=a,team=b") == []


BAD_BODIES = [
    (b'{"name": "a"', "Invalid JSON"),
    (b'{"name": "a",}', "Invalid JSON"),
    (b"{'name': 'a'}", "Invalid JSON"),
    (b'{"name": "a"} {}', "Invalid JSON"),
    (b'{"name": "\xff"}', "UTF-8"),
    (b'{"name": "\\ud800"}', "Invalid JSON"),
    (b'{"name": "a", "name": "b"}', "name"),
    (b'{"cpus": 1e999}', "Invalid JSON"),
    (b"name=a", "Invalid JSON"),
    (b"[" * 200_000, "nested"),
    (b'{"labels":' * 100_000, "nested"),
    (b"[]", "an object"),
    ({"colour": "red"}, '"colour": use name, host, size'),
    ({"caller": 0}, '"caller"'),
    ({"name": 5}, '"name" must be a string'),
    ({"name": "a\0b"}, "NUL"),
    *(({"name": name}, "not a valid sandbox name")
      for name in ("Web", "a_b", "-a", "a-", "a.b", "../a", "a b", "日本", "a" * 64, UNKNOWN_ID)),
    ({"size": "huge"}, "tiny"),
    ({"size": 1}, '"size"'),
    *(({"cpus": value}, '"cpus"') for value in (0, -1, 1.5, "two", True, 2 ** 32 + 1, 10 ** 30)),
    *(({"memory": value}, '"memory"') for value in (0, 512, -GIB, "lots", "2X", "1e9", "9999T")),
    ({"disk": "1M"}, "disk"),
    ({"isolated": "yes"}, '"isolated" must be true or false'),
    ({"labels": ["a"]}, '"labels"'),
    ({"labels": {"a": 1}}, "labels.a"),
    ({"labels": {"a b": ""}}, '"a b" is not a valid label'),
    ({"labels": {str(n): "" for n in range(10_000)}}, "labels"),
    ({"env": {"1A": ""}}, '"1A" is not a valid variable name'),
    ({"env": {"A": "a\0"}}, "env.A"),
    ({"env": {"CROFT_ID": "x"}}, "CROFT_ID"),
    ({"ttlSeconds": -1}, '"ttlSeconds"'),
    ({"ttlSeconds": 31 * 86400}, '"ttlSeconds"'),
    ({"idleStopMinutes": "soon"}, '"idleStopMinutes"'),
    ({"image": "base", "fromSnapshot": "a"}, "only one"),
]


def test_a_bad_request_names_its_cause_and_makes_nothing(alice):
    before, gateway = names(alice), main_pid(GATEWAY)
    for body, cause in BAD_BODIES:
        raw = body if isinstance(body, bytes) else json.dumps(body).encode()
        print(raw[:80])
        assert_error(alice.rest("POST", "/sandboxes", body=raw), 400, "invalid_request", cause)

    for body, cause in [(b" " * 17 * 1024 ** 2, "16 MiB"),
                        (iter([b" " * 1024 ** 2] * 17), "16 MiB"),
                        (b'{"labels": [' + b"0," * 1_000_000 + b"0]}", "values"),
                        (json.dumps({"env": {"A": "a" * 200_000}}), "128 KiB")]:
        assert_error(alice.rest("POST", "/sandboxes", body=body), 413, "too_large", cause)
    for fields in {"image": "nope"}, {"fromSnapshot": "nope"}, {"fromLabels": {"nope": "1"}}:
        assert_error(alice.rest("POST", "/sandboxes", fields), 404, "not_found")
    assert_error(alice.rest("GET", "/nope"), 404, "not_found", "no route")
    assert_error(alice.rest("PUT", "/sandboxes"), 405, "method_not_allowed", "POST, GET")
    assert (names(alice), main_pid(GATEWAY)) == (before, gateway)


def test_a_host_that_is_too_small_says_to_retry(alice):
    response = alice.rest("POST", "/sandboxes", {"memory": "1T"})
    assert (response.status, response.json["code"]) == (503, "capacity_exceeded"), response.json
    assert response.json["retryable"] and response.headers["Retry-After"]


def test_bad_fields_for_a_sandbox_change_nothing(shared_sandbox):
    for method, path, fields, cause in [
        ("PATCH", "", {"name": "new"}, '"name"'),
        ("PATCH", "", {"labels": {"": "a"}}, "label"),
        ("PATCH", "", {"ttlSeconds": None}, "0 means never"),
        ("DELETE", "?force=true", None, '"force"'),
        ("GET", "/history?limit=0", None, '"limit"'),
        ("POST", "/exec", {}, '"command"'),
        ("POST", "/exec", {"command": [""]}, "empty"),
        ("POST", "/exec", {"command": ["echo", 1]}, "command[1]"),
        ("POST", "/exec", {"command": "true", "timeout": 1}, "timeoutSeconds"),
        ("POST", "/exec", {"command": "true", "timeoutSeconds": -1}, '"timeoutSeconds"'),
        ("POST", "/exec", {"command": "true", "detach": "yes"}, '"detach"'),
        ("POST", "/exec", {"command": "true", "env": {"A=B": ""}}, "variable name"),
        ("GET", "/files?path=", None, '"path"'),
        ("GET", "/files?path=/etc/hostname&offset=1", None, '"offset"'),
        ("POST", "/stop", {"cold": 1}, '"cold"'),
        ("POST", "/resume", {"size": "huge"}, "huge"),
        ("POST", "/fork", {"count": 0}, '"count"'),
        ("POST", "/fork", {"count": 10 ** 6}, '"count"'),
        ("POST", "/fork", {"name": "Bad"}, "name"),
        ("POST", "/fork", {"isolated": True}, "disk only"),
        ("POST", "/snapshots", {}, '"name"'),
        ("POST", "/snapshots", {"name": "../a"}, "name"),
        ("POST", "/rollback", {}, '"snapshot"'),
    ]:
        print(method, path, fields)
        assert_error(shared_sandbox.rest(method, path, fields), 400, "invalid_request", cause)
    assert execute(shared_sandbox, "true")["exitCode"] == 0


def test_exec_gives_the_result_as_json(shared_sandbox):
    assert execute(shared_sandbox, "cat; echo $A $PWD $USER >&2; exit 3", stdin="in 日本",
                   env={"A": "a"}, cwd="/tmp", user="root") == {
        "exitCode": 3, "signal": None, "timedOut": False, "outOfMemory": False, "truncated": False,
        "stdout": "in 日本", "stderr": "a /tmp root\n", "encoding": "utf8"}
    assert execute(shared_sandbox, ["echo", "$HOME", "*"])["stdout"] == "$HOME *\n"
    assert execute(shared_sandbox, "cat")["stdout"] == ""
    assert execute(shared_sandbox, "stty size", terminal=True, rows=5, columns=7)["stdout"] == (
        "5 7\r\n")

    every_byte = base64.b64encode(bytes(range(256)) * 4096).decode()
    assert execute(shared_sandbox, "cat", stdin=every_byte, stdinEncoding="base64",
                   encoding="base64")["stdout"] == every_byte
    assert execute(shared_sandbox, "kill -9 $$").items() >= {"exitCode": 137, "signal": 9}.items()
    assert execute(shared_sandbox, "sleep 99", timeoutSeconds=0.2).items() >= {
        "exitCode": 124, "timedOut": True}.items()


def test_a_websocket_carries_input_signals_and_errors(shared_sandbox):
    session = open_session(shared_sandbox, command="cat; echo done >&2")
    session.send_binary(b"a\0\xff")
    session.send('{"type": "eof"}')
    stdout, stderr, end = read_session(session)
    assert (stdout, stderr, end["type"], end["exitCode"]) == (b"a\0\xff", b"done\n", "exit", 0)

    session = open_session(shared_sandbox, command=["sleep", "99"])
    assert json.loads(session.recv())["type"] == "started"
    session.send('{"type": "signal", "signal": "TERM"}')
    assert read_session(session)[2].items() >= {"exitCode": 143, "signal": 15}.items()

    end = read_session(open_session(shared_sandbox, command="true", detach=True))[2]
    assert (end["type"], end["code"]) == ("error", "invalid_request") and "detach" in end["message"]


def test_a_detached_command_has_a_status_and_events(shared_sandbox):
    pid = execute(shared_sandbox, "printf one; exec sleep 99", detach=True)["pid"]
    process = f"/processes/{pid}"
    wait_for(lambda: shared_sandbox.rest("GET", process).json["outputBytes"] == 3)
    listed, = [item for item in shared_sandbox.rest("GET", "/processes").json["processes"]
               if item["pid"] == pid]
    assert (listed["running"], listed["exitCode"]) == (True, None)
    assert parse_time(listed["startedAt"]) and "exec sleep 99" in listed["command"][-1]

    shared_sandbox.rest("DELETE", f"{process}?signal=KILL", expect=200)
    result = {"exitCode": 137, "signal": 9, "timedOut": False, "outOfMemory": False}
    assert read_events(shared_sandbox.rest("GET", f"{process}/output?offset=1")) == [
        (3, "stdout", {"offset": 1, "data": "ne"}), (3, "exit", result)]
    assert read_events(shared_sandbox.rest("GET", f"{process}/output",
                                           headers={"Last-Event-ID": "3"})) == [(3, "exit", result)]
    assert shared_sandbox.rest("GET", process).json.items() >= {"running": False, **result}.items()
    for path in "/processes/99999", "/processes/99999/output":
        assert_error(shared_sandbox.rest("GET", path), 404, "not_found")


def test_an_upload_is_asked_for_or_refused_before_it_is_sent(alice, shared_sandbox):
    for name, status in (shared_sandbox.id, b"100"), ("nope", b"404"):
        with alice.connect() as connection:
            connection.sendall(f"PUT /api/v1/sandboxes/{name}/files?path=a HTTP/1.1\r\nHost: a\r\n"
                               "Expect: 100-continue\r\nContent-Length: 1\r\n\r\n".encode())
            assert connection.recv(4096).split()[1] == status


def test_files_and_archives(shared_sandbox):
    data = os.urandom(700_000)
    written = shared_sandbox.rest("PUT", "/files?path=a/b%2B+c&mode=750", body=data, expect=200)
    assert written.json == {"ok": True, "size": len(data)}
    read = shared_sandbox.rest("GET", "/files?path=/home/user/a/b%2B%20c", expect=200)
    assert (read.body == data, read.headers["Croft-File-Mode"]) == (True, "0750")
    assert shared_sandbox.rest("GET", "/files/stat?path=a/b%2B+c").json.items() >= {
        "type": "file", "size": len(data), "mode": "0750"}.items()

    archive = shared_sandbox.rest("GET", "/archive?path=a", expect=200).body
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert [tar.extractfile(member).read() for member in tar if member.isfile()] == [data]
    shared_sandbox.rest("PUT", "/archive?path=copy", body=iter([archive]), expect=200)
    shared_sandbox.sh("cmp 'a/b+ c' 'copy/b+ c'")

    assert_error(shared_sandbox.rest("PUT", "/archive?path=copy", body=b"not a tar" * 999),
                 400, "invalid_request")
    assert_error(shared_sandbox.rest("GET", "/files?path=a"), 400, "invalid_request")
    assert_error(shared_sandbox.rest("GET", "/files?path=/etc/shadow"), 403, "forbidden")
    assert b"root:" in shared_sandbox.rest("GET", "/files?path=/etc/shadow&user=root").body
    assert not shared_sandbox.rest("DELETE", "/files?path=a").json["ok"]
    shared_sandbox.rest("DELETE", "/files?path=a&recursive=true", expect=200)
    for route in "files", "files/stat", "archive":
        assert_error(shared_sandbox.rest("GET", f"/{route}?path=a"), 404, "not_found")


def test_suspend_stop_resume_and_fork(sandbox):
    def post(verb, status=200, **fields):
        return sandbox.rest("POST", f"/{verb}", fields, expect=status).json

    restored = {"id": sandbox.id, "state": "running", "memoryRestored": True, "resumeReason": None}
    assert post("suspend")["state"] == "suspended"
    assert post("resume").items() >= restored.items()
    assert_error(sandbox.rest("POST", "/resume", {"size": "small"}), 409, "wrong_state", "stop it")
    assert post("stop").items() >= {"state": "stopped", "hasSavedMemory": True}.items()
    assert_error(sandbox.rest("POST", "/exec", {"command": "true"}), 409, "wrong_state", "resume")
    assert post("resume").items() >= restored.items()

    copies = post("fork", 201, name="copy", count=2)["sandboxes"]
    assert [(copy["name"], copy["state"], copy["lineage"][0]["id"]) for copy in copies] == [
        ("copy-1", "running", sandbox.id), ("copy-2", "running", sandbox.id)]
    assert post("stop", noWait=True)["state"] in ("stopping", "stopped")
    sandbox.wait_for_state("stopped")


def test_snapshots(sandbox, alice, bob):
    sandbox.sh("echo old >/dev/shm/state")
    saved = sandbox.rest("POST", "/snapshots", {"name": "warm", "memory": True,
                                                "labels": {"v": "1"}}, expect=201).json
    assert saved.items() >= {"name": "warm", "hasMemory": True, "sandbox": sandbox.id}.items()
    assert_error(sandbox.rest("POST", "/snapshots", {"name": "warm"}), 409, "name_taken", "warm")
    sandbox.rest("POST", "/snapshots", {"name": "disk"}, expect=201)
    assert [item["id"] for item in alice.rest("GET", "/snapshots?labels=v=1").json["snapshots"]
            ] == [saved["id"]]

    sandbox.sh("echo new >/dev/shm/state")
    assert sandbox.rest("POST", "/rollback", {"snapshot": "warm"}).json["state"] == "running"
    made = alice.rest("POST", "/sandboxes", {"fromLabels": {"v": "1"}}, expect=201).json
    assert [item.sh("cat /dev/shm/state") for item in (sandbox, alice.sandbox(made["id"]))] == [
        "old", "old"]

    for method, path in [("GET", ""), ("DELETE", ""), ("GET", "/export"), ("POST", "/share")]:
        assert_error(bob.rest(method, f"/snapshots/{saved['id']}{path}"), 404, "not_found")
    assert_error(bob.rest("POST", "/sandboxes", {"fromSnapshot": saved["id"]}), 404, "not_found")
    assert "memory" in alice.rest("POST", "/snapshots/warm/share").json["message"]
    code = alice.rest("POST", "/snapshots/disk/share", expect=200).json["code"]
    assert bob.rest("POST", "/snapshots/accept", {"code": code, "name": "gift"},
                    expect=201).json["name"] == "gift"
    alice.rest("DELETE", "/snapshots/disk/share", expect=200)
    assert_error(bob.rest("POST", "/snapshots/accept", {"code": code}), 404, "not_found")

    assert_error(alice.rest("POST", "/snapshots/import", body=b"not an archive" * 100_000),
                 400, "invalid_request", "archive")
    alice.rest("DELETE", "/snapshots/warm", expect=200)
    assert_error(alice.rest("GET", "/snapshots/warm"), 404, "not_found", "warm")


SANDBOX_ROUTES = [
    ("GET", "", None), ("PATCH", "", {"labels": {}}), ("DELETE", "", None),
    ("POST", "/exec", {"command": "true"}), ("POST", "/snapshots", {"name": "a"}),
    ("POST", "/rollback", {"snapshot": "a"}), ("DELETE", "/processes/1", None),
    *(("GET", path, None) for path in ("/logs", "/history", "/processes", "/processes/1",
                                       "/processes/1/output", "/files/stat?path=a",
                                       "/files/list?path=a", "/files/watch?path=a", "/ports",
                                       "/metrics")),
    ("POST", "/ports", {"port": 80}), ("DELETE", "/ports/80", None),
    ("POST", "/files/mkdir", {"path": "a"}), ("POST", "/files/move", {"path": "a", "to": "b"}),
    ("POST", "/processes/1/input", None), ("POST", "/processes/1/resize", {"rows": 1}),
    ("PUT", "/secrets/a", None), ("DELETE", "/secrets/a", None),
    *((method, "/files?path=a", None) for method in ("GET", "PUT", "DELETE")),
    *((method, "/archive?path=a", None) for method in ("GET", "PUT")),
    *(("POST", f"/{verb}", None) for verb in ("suspend", "stop", "resume", "reboot", "fork")),
]


def test_to_another_owner_a_sandbox_is_like_one_that_never_was(alice, bob, root):
    # Bob keeps the history of his own sandbox of that name, from an earlier run.
    name = f"hers-{os.urandom(4).hex()}"
    hers = alice.new(name, labels={"a": "1"})
    for method, path, fields in SANDBOX_ROUTES:
        for key, unknown in (hers.id, UNKNOWN_ID), (name, "never"):
            never = bob.rest(method, f"/sandboxes/{unknown}{path}", fields).json["message"]
            assert_error(bob.rest(method, f"/sandboxes/{key}{path}", fields), 404, "not_found",
                         never.replace(unknown, key))
    assert names(bob) == names(bob, "?labels=a=1") == []
    assert_error(bob.rest("GET", "/sandboxes?allOwners=true"), 403, "forbidden")
    assert name in names(root, "?allOwners=true") and name not in names(root)

    his = bob.rest("POST", "/sandboxes", {"name": name}, expect=201).json
    assert (his["owner"], bob.rest("GET", f"/sandboxes/{name}").json["id"]) == ("bob", his["id"])
    assert hers.describe().items() >= {"state": "running", "labels": {"a": "1"}}.items()


def test_a_user_outside_the_group_cannot_connect(carol):
    with pytest.raises(PermissionError):
        carol.connect()


def test_a_killed_gateway_comes_back_and_has_lost_nothing(shared_sandbox, journal):
    pid = execute(shared_sandbox, ["sleep", "99"], detach=True)["pid"]
    journal.kill(GATEWAY)
    assert shared_sandbox.rest("GET", f"/processes/{pid}", expect=200).json["running"]


def test_requests_leave_nothing_behind_in_the_gateway(shared_sandbox, alice):
    def exercise(rounds):
        for number in range(rounds):
            shared_sandbox.rest("GET", expect=200)
            alice.rest("GET", "/sandboxes/nope/logs", expect=404)
            alice.rest("POST", "/sandboxes", body=b"{", expect=400)
            alice.rest("GET", "/nope", expect=404)
            alice.connect().close()
            if number % 20 == 0:
                execute(shared_sandbox, ["true"])
                read_session(open_session(shared_sandbox, command=["true"]))
                shared_sandbox.rest("PUT", "/files?path=small", body=b"a", expect=200)
                shared_sandbox.rest("GET", "/files?path=small", expect=200)
                alice.rest_stream("GET", f"/sandboxes/{shared_sandbox}/files?path=/bin/sh").close()

    def descriptors():
        return len(os.listdir(process / "fd"))

    def heap_kib():
        return int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1])

    systemctl("restart", GATEWAY)
    process = Path(f"/proc/{main_pid(GATEWAY)}")
    at_rest = descriptors()
    exercise(100)
    warm = heap_kib()
    exercise(400)
    wait_for(lambda: descriptors() <= at_rest + 2, "the gateway to close its descriptors")
    # Each thread's heap keeps its largest buffers, so this allows 4 KiB for each request.
    assert heap_kib() - warm < 8 * 1024


def test_networks_and_egress(alice, bob):
    made = alice.rest("POST", "/sandboxes", {"networks": ["jobs"], "egress": ["Public.Test."]},
                      expect=201).json
    assert made.items() >= {"networks": ["jobs"], "egress": "allow",
                            "allow": ["public.test"]}.items()
    sandbox = alice.sandbox(made["id"])
    assert made["address"] in sandbox.sh("hostname -I").split()

    for path, fields, expected in [
        ("/networks", {"networks": ["a", "b"]}, {"networks": ["a", "b"], "default": True}),
        ("/networks", {"networks": []}, {"networks": [], "default": True}),
        ("/egress", {"egress": ["*.public.test"]}, {"egress": "allow", "allow": ["*.public.test"]}),
        ("/egress", {"egress": "none"}, {"egress": "none"}),
    ]:
        assert sandbox.rest("PUT", path, fields, expect=200).json.items() >= expected.items()
        assert sandbox.rest("GET", path, expect=200).json.items() >= expected.items()
        for method, body in ("GET", None), ("PUT", fields):
            assert_error(bob.rest(method, f"/sandboxes/{sandbox}{path}", body), 404, "not_found")

    for field, value, cause in [
        ("networks", "jobs", "networks"), ("networks", ["Jobs!"], "Jobs!"),
        ("networks", [f"n{number}" for number in range(1000)], "networks"),
        ("egress", "closed", "none"), ("egress", True, "egress"), ("egress", [5], "egress[0]"),
        ("egress", ["a b"], "a b"), ("egress", ["203.0.113.0/33"], "203.0.113.0/33"),
    ]:
        print(field, value)
        for response in (sandbox.rest("PUT", f"/{field}", {field: value}),
                         alice.rest("POST", "/sandboxes", {field: value})):
            assert_error(response, 400, "invalid_request", cause)
    for field in "networks", "egress":
        assert_error(sandbox.rest("PUT", f"/{field}"), 400, "invalid_request", field)
    assert sandbox.describe().items() >= {"networks": [], "egress": "none"}.items()
