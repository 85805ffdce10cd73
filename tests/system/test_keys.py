# SPDX-License-Identifier: LGPL-2.1-or-later
"""Keys, an owner's variables, and what a sandbox may do from inside."""

import contextlib
import http.client
import json
import shlex
from pathlib import Path

import pytest

from harness import Key, Sandbox, run, systemctl, wait_for

AWKWARD = "a b\n'\"$(x)\\%h"


def refusal(response):
    return response.status, response.json["code"]


def from_inside(sandbox, method, path, fields=None):
    """Calls the API from the guest, and returns the status and the reply."""
    body = f"-d {shlex.quote(json.dumps(fields))}" if fields is not None else ""
    text = sandbox.sh(f"curl -sS -X {method} {body} -w '\\n%{{http_code}}' "
                      f"\"$CROFT_API_URL/api/v1{path}\"")
    reply, _, status = text.rpartition("\n")
    return int(status), json.loads(reply)


def variable(sandbox, name):
    return sandbox.exec("printenv", name, check=False).stdout.decode()[:-1]


def test_a_key_is_shown_once_and_is_nowhere_on_the_host(alice, shared_sandbox):
    key = alice.key(name="laptop")
    assert key.rest("GET", f"/sandboxes/{shared_sandbox}", expect=200).json["owner"] == "alice"

    [listed] = key.rest("GET", "/keys").json["keys"]
    assert (listed["id"], listed["name"]) == (key.id, "laptop") and "lastUsedAt" in listed
    secret = key.text.rpartition("_")[2]
    assert secret not in json.dumps(listed)
    assert secret not in run("journalctl", "--since=-1min", "--output=export").stdout.decode(
        errors="replace")
    assert not any(secret.encode() in path.read_bytes()
                   for path in Path("/var/lib/croft/records").glob("machine.db*"))


def test_without_a_good_key_there_is_nothing(alice, bob, root, shared_sandbox):
    key = alice.key()
    for headers in ({"Authorization": ""}, {"Authorization": f"Bearer {key.text}0"},
                    {"Authorization": "", "Cookie": f"__Host-croft_auth={key.text}"}):
        assert refusal(key.rest("GET", "/sandboxes", headers=headers)) == (401, "unauthorized")
    for stranger in (bob.key(), root.key()):
        assert stranger.rest("GET", f"/sandboxes/{shared_sandbox}").status == 404
        assert stranger.rest("DELETE", f"/keys/{key.id}").status == 404


def test_a_members_keys_end_with_their_place_in_the_group(root, bob):
    own = bob.key()
    keys = own, own.key()
    run("gpasswd", "--delete", "bob", "croft")
    try:
        wait_for(lambda: own.rest("GET", "/whoami").status == 401, "the key to be refused")
        for key in keys:
            assert "group croft" in key.rest("GET", "/whoami", expect=401).json["message"]
        given = root.key(owner="bob")
        assert given.rest("GET", "/whoami", expect=200).json["owner"] == "bob"
    finally:
        run("gpasswd", "--add", "bob", "croft")
    for key in (*keys, given):
        key.rest("GET", "/whoami", expect=200)


def test_each_scope_opens_its_own_doors_alone(alice, shared_sandbox):
    at = f"/sandboxes/{shared_sandbox}"
    calls = {
        "exec": ("POST", f"{at}/exec", {"command": ["true"]}),
        "manage": ("PATCH", at, {"labels": {}}),
        "ports": ("POST", f"{at}/ports", {"port": 81}),
        "env": ("GET", "/env", None),
        "keys": ("GET", "/keys", None),
    }
    for scope in ("read", "ssh", *calls):
        key = alice.key(scopes=[scope])
        key.rest("GET", at, expect=200)
        opened = {name for name, call in calls.items() if key.rest(*call).status != 403}
        assert opened == {scope} & calls.keys()

    assert "token" in alice.key(scopes=["ports"]).rest("GET", f"{at}/ports").json["ports"][0]
    assert b"token" not in alice.key(scopes=["exec"]).rest("GET", f"{at}/ports", expect=200).body
    shared_sandbox.call("UnhostPort", port=81)


def test_a_restricted_key_sees_one_sandbox_and_an_isolating_one_isolates(alice, shared_sandbox):
    made = alice.key(isolated=True).rest("POST", "/sandboxes", {"isolated": False}, expect=201).json
    assert made["isolated"]
    Sandbox(alice, made["id"]).call("Snapshot", name="theirs")

    key = alice.key(sandbox=shared_sandbox.name)
    assert [each["id"] for each in key.rest("GET", "/sandboxes").json["sandboxes"]] == [
        shared_sandbox.id]
    assert key.rest("GET", "/snapshots").json["snapshots"] == []
    for call in (("GET", f"/sandboxes/{made['id']}"), ("GET", f"/sandboxes/{made['name']}/history"),
                 ("GET", f"/sandboxes/{made['name']}/metrics"), ("GET", "/snapshots/theirs/export"),
                 ("POST", f"/sandboxes/{shared_sandbox}/rollback", {"snapshot": "theirs"}),
                 ("POST", "/keys", {"sandbox": made["id"]})):
        assert key.rest(*call).status == 404, call
    for call in (("POST", "/sandboxes", {}), ("POST", f"/sandboxes/{shared_sandbox}/fork", {}),
                 ("GET", "/env")):
        assert key.rest(*call).status == 403, call
    for path in ("/events", "/usage"):
        assert made["id"].encode() not in key.rest("GET", path, expect=200).body
    assert key.key().rest("GET", "/whoami").json["sandbox"] == shared_sandbox.id

    forked = alice.key(isolated=True).rest("POST", f"/sandboxes/{shared_sandbox}/fork", {})
    assert refusal(forked) == (400, "invalid_request")


def read_to_the_cut(reply):
    """Reads a stream that must not end well."""
    with contextlib.suppress(ConnectionError, http.client.IncompleteRead):
        assert b"event: exit" not in reply.read()


@pytest.mark.parametrize("how", ["revoked", "parent revoked", "expired"])
def test_a_key_that_ends_takes_its_streams_with_it(alice, shared_sandbox, how):
    at = f"/sandboxes/{shared_sandbox}"
    pid = shared_sandbox.rest("POST", "/exec", {"command": "echo up; sleep 600",
                                                "detach": True}).json["pid"]
    parent = alice.key()
    key = parent.key(**({"expiresInSeconds": 3} if how == "expired" else {}))
    with key.rest_stream("GET", f"{at}/processes/{pid}/output", timeout=30) as reply:
        assert reply.status == 200 and reply.readline()
        if how != "expired":
            alice.call("RevokeKey", key.id if how == "revoked" else parent.id)
            assert refusal(key.rest("GET", at)) == (401, "unauthorized")
        read_to_the_cut(reply)
    assert refusal(key.rest("GET", at)) == (401, "unauthorized")
    shared_sandbox.rest("DELETE", f"/processes/{pid}", expect=200)


def test_an_owners_variables_reach_new_ordinary_sandboxes(alice, bob, shared_sandbox):
    alice.rest("PATCH", "/env", {"env": {"SHARED": AWKWARD, "BOTH": "owner"}}, expect=200)
    assert bob.rest("GET", "/env").json == {"env": {}}
    ordinary = alice.new(env={"BOTH": "own"})
    assert (variable(ordinary, "SHARED"), variable(ordinary, "BOTH")) == (AWKWARD, "own")

    alice.rest("PATCH", "/env", {"env": {"SHARED": "later"}}, expect=200)
    assert variable(ordinary.fork()[0], "SHARED") == AWKWARD
    isolated = alice.new(isolated=True)
    for without in (shared_sandbox, alice.new(noEnv=True), isolated):
        assert variable(without, "SHARED") == ""
    assert isolated.sh("echo $CROFT_API_URL$CROFT_TOKEN; command -v croft; "
                       "curl -s 127.0.0.74:7470 || echo closed") == "closed"

    alice.rest("DELETE", "/env/SHARED", expect=200)
    assert alice.rest("GET", "/env").json == {"env": {"BOTH": "owner"}}
    assert alice.rest("DELETE", "/env/SHARED").status == 404
    assert alice.rest("PATCH", "/env", {"env": {"CROFT_ID": "x"}}).status == 400


def test_command_lines_need_the_scope_exec_and_keep_no_password(alice, shared_sandbox):
    shared_sandbox.exec("echo git clone https://u:hidden@a.test/r")
    for scope, command in ("read", None), ("exec", ["echo git clone https://u:***@a.test/r"]):
        *_, entry = alice.key(scopes=[scope]).rest(
            "GET", f"/sandboxes/{shared_sandbox}/history").json["history"]
        assert (entry["action"], entry.get("command")) == ("exec", command)


def test_a_sandbox_may_only_mind_itself(alice, shared_sandbox):
    sandbox = alice.new(egress="none")
    sandbox.call("HostPort", port=80)
    at = f"/sandboxes/{sandbox}"
    [listed] = json.loads(sandbox.sh("croft list"))["sandboxes"]
    assert listed["id"] == sandbox.id
    status, reply = from_inside(sandbox, "GET", f"{at}/ports")
    assert status == 200 and reply["ports"][0]["port"] == 80 and "token" not in json.dumps(reply)
    assert from_inside(sandbox, "GET", f"/sandboxes/{shared_sandbox}")[0] == 404
    for call in (("POST", f"{at}/ports", {"port": 80, "public": True}), ("POST", f"{at}/fork", {}),
                 ("PUT", f"{at}/egress", {"egress": "open"}), ("PATCH", at, {"ttlSeconds": 0}),
                 ("POST", "/keys", {}), ("POST", "/sandboxes", {}), ("GET", "/env")):
        assert from_inside(sandbox, *call)[0] == 403, call

    token = Key("", variable(sandbox, "CROFT_TOKEN"))
    assert token.text and token.rest("GET", at).status == 401

    [copy] = sandbox.fork()
    assert from_inside(copy, "GET", "/whoami")[1]["sandbox"] == copy.id
    assert copy.call("ListPorts") == []
    assert from_inside(copy, "POST", f"/sandboxes/{copy}/snapshots", {"name": "mine"})[0] == 201
    copy.exec('croft stop "$CROFT_ID"', check=False)
    copy.wait_for_state("stopped")
    copy.call("Resume")
    assert from_inside(copy, "GET", "/whoami")[1]["sandbox"] == copy.id


def test_a_sandbox_with_its_owners_rights(alice, shared_sandbox, journal):
    for limit in ({"isolated": True}, {"egress": "none"}):
        assert alice.rest("POST", "/sandboxes", {"access": "owner", **limit}).status == 400
    sandbox = alice.new(access="owner")
    assert sandbox.rest("PUT", "/egress", {"egress": "none"}).status == 400
    assert sandbox.sh(f"croft exec {shared_sandbox} -- 'echo $CROFT_ID'") == shared_sandbox.id

    link = f"croft-link@{sandbox.describe()['machine']}.service"
    journal.kill(link)
    systemctl("restart", "croft-machined.service")
    wait_for(lambda: sandbox.exec("croft list", check=False).status == 0, "the API to be back")
