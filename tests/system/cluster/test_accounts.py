# SPDX-License-Identifier: LGPL-2.1-or-later
"""Owners, keys, variables, secrets and logins are the cluster's."""

import base64
import contextlib
import hashlib
import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

from accounts import (add_secret, derive, find_signer, fleet, logins, new_name, status,
                      stored_secrets, temporary_user)
from harness import host
from harness.bus import BusError
from harness.rest import API_URL, Key
from harness.wait import wait_for
from membership import etcdctl

pytestmark = pytest.mark.slow
CONTACT_SECONDS = 30


def follow_events(key, node):
    stream = key.via(node).rest_stream("GET", "/events?follow=true")
    assert stream.status == 200
    return stream


def wait_for_end(stream):
    try:
        stream.read()
    except (ConnectionError, http.client.IncompleteRead):
        pass


def test_a_key_works_everywhere_at_once_and_stops_everywhere(node1, node2):
    for _ in range(5):
        parent = node1.alice.key(name="ünï \"x\"", allSandboxes=True)
        child = parent.via(node2).key(scopes=["read"])
        assert status(child, node1) == 200
        stream = follow_events(child, node2)
        assert node1.alice.call("ListKeys") == node2.alice.call("ListKeys")
        node1.alice.call("RevokeKey", parent.id)
        assert (status(parent, node2), status(child, node2), status(child, node1)) == (401,) * 3
        wait_for_end(stream)
    assert etcdctl(node1, "get", "--prefix", "/croft/1/accounts/keys/alice/").text == ""


def test_a_key_s_last_use_is_that_on_any_host(node1, node2):
    key = node1.alice.key()
    assert "lastUsedAt" not in node1.alice.call("ListKeys")[0]
    assert status(key, node2) == 200
    assert "lastUsedAt" in node1.alice.call("ListKeys")[0]


def test_changes_through_all_hosts_at_once_are_all_kept(cluster):
    names = {f"V{number}": node for number, node in enumerate(cluster.nodes * 8)}
    with ThreadPoolExecutor(len(names)) as threads:
        list(threads.map(lambda name: names[name].alice.call("SetVariables", env={name: "x"}),
                         names))
    for node in cluster:
        assert node.alice.call("GetVariables")["env"].keys() == names.keys()


def test_variables_secrets_and_logins_reach_every_host_encrypted(node1, node2):
    value = "sk-plain-0123456789"
    big = {f"BIG{number}": "\x01é\"" * 30000 for number in range(4)}
    node1.alice.rest("PATCH", "/env", {"env": big}, expect=200)
    assert node2.alice.rest("GET", "/env").json["env"] == big
    for name in big:
        node2.alice.call("DeleteVariable", name)

    node1.alice.call("SetVariables", env={"TOKEN": value})
    node1.alice.call("LoginRegistry", "registry.test", username="alice", password=value)
    add_secret(node1.alice, "api", value)
    sandbox = node2.alice.new(host=node2.name, secrets=["api"])
    assert sandbox.sh("echo $TOKEN $CROFT_SECRET_API_URL").startswith(f"{value} http://")
    assert logins(node2) == [("registry.test", "alice", value)]
    assert stored_secrets(node2) == [value]
    assert node1.alice.call("ListSecrets")[0]["sandboxes"] == [sandbox.id]

    kept = json.loads(etcdctl(node1, "get", "--prefix", "/croft/1/accounts/", "-w", "json").text)
    for pair in kept["kvs"]:
        sealed = json.loads(base64.b64decode(pair["value"]))
        assert sealed.keys() == {"format", "sealed"}
        assert value.encode() not in base64.b64decode(sealed["sealed"])

    assert add_secret(node1.alice, "api", "newer-value", replace=True)["sandboxes"] == [sandbox.id]
    assert stored_secrets(node1) == stored_secrets(node2) == ["newer-value"]
    node1.alice.call("DeleteSecret", "api")
    node2.alice.call("LogoutRegistry", "registry.test")
    assert (stored_secrets(node2), logins(node1)) == ([], [])
    assert host.query("SELECT * FROM grants", on=node2) == []


def test_a_host_that_was_away_catches_up_before_it_takes_a_key(node1, node2):
    revoked = node1.alice.key()
    with node2.kept_down("croft-machined.service"):
        node1.alice.call("RevokeKey", revoked.id)
        made = node1.alice.key()
        add_secret(node1.alice, "api", "made-meanwhile")
    assert (status(revoked, node2), status(made, node2)) == (401, 200)
    assert stored_secrets(node2) == ["made-meanwhile"]


def test_a_restricted_key_moves_with_its_sandbox_and_dies_with_it(node1, node2):
    sandbox = node1.alice.new("far", host=node2.name)
    key = node1.alice.key(sandbox="far")
    assert node1.bob.rest("POST", "/keys", {"sandbox": sandbox.id}).status == 404
    history = sandbox.rest("GET", "/history").json["history"]
    assert key.id in [each.get("detail") for each in history]
    token = derive(key, sandbox)
    assert find_signer(node1, token) == find_signer(node1, token, sandbox=sandbox.id) == token

    sandbox.call("Move", host=node1.name)
    wait_for(lambda: not host.query("SELECT * FROM departures", on=node2), "the key's fate")
    for node in (node1, node2):
        assert Key(key.id, token, node).rest("GET", f"/sandboxes/{sandbox}").status == 200
        assert find_signer(node, token, sandbox=sandbox.id) == token
    sandbox.delete()
    wait_for(lambda: status(key, node2) == status(key, node1) == 401, "the key to go", 10)


def test_tokens_are_refreshed_at_any_host(node1, node2):
    key = node1.alice.key(audience="mcp")
    first = node1.root.call("IssueTokens", key.text, "client")
    second = node2.root.call("RefreshTokens", first["refreshToken"], "client")
    assert node1.root.call("DescribeCaller", callerKey=second["accessToken"],
                           callerAudience="mcp")["key"] == key.id
    assert host.query("SELECT refreshes FROM keys", on=node1) == [(1,)]


def test_a_key_follows_the_group_on_the_host_that_made_it(node1, node2):
    name = new_name("dora")
    with temporary_user(node1, name) as user:
        key = user.key()
        child = key.via(node2).key()
        assert key.via(node2).rest("GET", "/whoami", expect=200).json["owner"] == name
        node1.run("gpasswd", "--delete", name, "croft")
        wait_for(lambda: status(key, node2) == status(child, node2) == 401, "the refusal", 15)
        node1.run("gpasswd", "--add", name, "croft")
        wait_for(lambda: status(child, node2) == 200, "the key to work again", 15)


def test_no_user_becomes_an_owner_that_was_added(node1, node2):
    name = new_name("acme")
    fleet(node1.root, "AddOwner", name, running=3)
    with pytest.raises(BusError, match="NameTaken"):
        fleet(node2.root, "AddOwner", name)
    key = node2.root.key(owner=name).via(node1)
    assert key.rest("GET", "/limits").json["running"]["limit"] == 3

    with temporary_user(node2, name) as user:
        assert user.call("ListKeys") == []
        assert user.call("DescribeCaller")["owner"] == f"{name}:{user.run('id', '-u').text}"


def test_keys_go_on_while_no_host_has_a_quorum(cluster, node1, node2):
    cluster.expect("etcd|quorum")
    key = node1.alice.key()
    stream = follow_events(key, node2)
    try:
        for node in cluster:
            node.systemctl("stop", "croft-etcd.service")
        time.sleep(CONTACT_SECONDS + 3)
        assert (status(key, node1), status(key, node2)) == (200, 200)
        assert key.via(node2).rest("DELETE", f"/keys/{key.id}").status == 503
        assert node1.alice.rest("PATCH", "/env", {"env": {"A": "b"}}).status == 503
        stream.fp.raw._sock.settimeout(1)
        with pytest.raises(TimeoutError):
            stream.read()
    finally:
        cluster.each(lambda node: node.systemctl("start", "--no-block", "croft-etcd.service",
                                                 check=False))


@contextlib.contextmanager
def cut_off(cluster, node):
    if len(cluster) < 3:
        # A cut would end the quorum of two, so its member of etcd stays.
        with node.kept_down("croft-clusterd.service"):
            yield
        node.systemctl("start", "croft-clusterd.service")
    else:
        cluster.cut(node)
        yield
        cluster.heal()


def test_a_host_that_is_cut_off_stops_taking_keys(cluster, node1):
    cluster.expect("etcd|quorum|lease")
    far = cluster.nodes[-1]
    revoked, other = node1.alice.key(), node1.alice.key()
    stream = follow_events(revoked, far)
    with cut_off(cluster, far):
        cut_at = time.monotonic()
        wait_for(lambda: node1.alice.rest("DELETE", f"/keys/{revoked.id}").status in (200, 404),
                 "the revocation")
        assert status(other, far) == 200
        wait_for_end(stream)
        assert time.monotonic() - cut_at < CONTACT_SECONDS + 2
        assert (status(revoked, far), status(other, far)) == (503, 503)
        assert far.alice.rest("GET", "/whoami").status == 200

    wait_for(lambda: status(revoked, far) != 503, "the host to be back")
    assert (status(revoked, far), status(other, far)) == (401, 200)


def test_an_oauth_code_is_exchanged_at_another_host_and_only_once(node1, node2):
    def post(node, path, body):
        return node.fetch(f"{API_URL}/oauth/{path}", "POST", body,
                          {"Content-Type": "application/x-www-form-urlencoded"})

    registration = json.dumps({"redirect_uris": ["https://app.example/"]})
    client = json.loads(post(node2, "register", registration).body)["client_id"]
    verifier = "v" * 43
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    allowed = post(node1, "authorize", urlencode({
        "client_id": client, "response_type": "code", "code_challenge_method": "S256",
        "code_challenge": challenge, "key": node1.alice.key().text}))
    code, = parse_qs(urlsplit(allowed.headers["Location"]).query)["code"]

    exchange = urlencode({"grant_type": "authorization_code", "client_id": client, "code": code,
                          "code_verifier": verifier})
    assert "access_token" in json.loads(post(node2, "token", exchange).body)
    assert len(node1.alice.call("ListKeys")) == 2
    assert json.loads(post(node1, "token", exchange).body)["error"] == "invalid_grant"
    assert len(node2.alice.call("ListKeys")) == 1
