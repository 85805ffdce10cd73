# SPDX-License-Identifier: LGPL-2.1-or-later
"""A host brings its accounts into a cluster, and takes them along when it leaves."""

import pytest

from accounts import (add_secret, derive, fleet, limits_of_bob, logins, new_name, status,
                      stored_secrets, temporary_user)
from harness.rest import Key
from membership import init, join, refusal, token

pytestmark = [pytest.mark.slow, pytest.mark.alone]


def variables(node):
    return node.alice.call("GetVariables")["env"]


def test_a_join_merges_and_a_leave_keeps(node1, node2):
    node1.alice.call("SetVariables", env={"ONE": "1", "BOTH": "same"})
    node2.alice.call("SetVariables", env={"TWO": "2", "BOTH": "same"})
    for node in (node1, node2):
        add_secret(node.alice, "both", "the-same-value")
    add_secret(node2.alice, "two", "only-on-two")
    node2.alice.call("LoginRegistry", "registry.test", username="a", password="b")
    sandbox = node2.alice.new(secrets=["both"])
    first, second = node1.alice.key(), node2.alice.key()
    child = second.key(sandbox=sandbox.id)
    access = Key(second.id, derive(second, sandbox))
    tokens = node2.root.call("IssueTokens", second.text, "client")

    with limits_of_bob(node2) as set_limits, limits_of_bob(node1):
        set_limits(running=7)
        init(node1)
        join(node2, token(node1))
        for node in (node1, node2):
            assert variables(node) == {"ONE": "1", "TWO": "2", "BOTH": "same"}
            assert stored_secrets(node) == ["only-on-two", "the-same-value"]
            assert logins(node) == [("registry.test", "a", "b")]
            assert [status(key, node) for key in (first, second, child)] == [200] * 3
            assert access.via(node).rest("GET", f"/sandboxes/{sandbox}").status == 200
            assert node.bob.rest("GET", "/limits").json["running"]["limit"] == 7
            assert node.alice.call("ListSecrets")[0]["sandboxes"] == [sandbox.id]
        tokens = node1.root.call("RefreshTokens", tokens["refreshToken"], "client")

        node2.root.croftctl("cluster", "leave")
        assert variables(node2) == variables(node1)
        assert stored_secrets(node2) == ["only-on-two", "the-same-value"]
        assert [status(key, node2) for key in (first, second, child)] == [200] * 3
        node2.root.call("RefreshTokens", tokens["refreshToken"], "client")

        node1.alice.call("RevokeKey", first.id)
        made_alone = node2.alice.key()
        join(node2, token(node1))
        for node in (node1, node2):
            assert (status(first, node), status(made_alone, node)) == (401, 200)


def test_a_join_that_would_lose_a_value_names_it(node1, node2):
    for node in (node1, node2):
        node.alice.call("SetVariables", env={"TOKEN": node.name})
        add_secret(node.alice, "api", f"value-of-{node.name}")
        node.alice.call("LoginRegistry", "registry.test", username="a", password=node.name)
    with limits_of_bob(node1) as set_first, limits_of_bob(node2) as set_second:
        set_first(running=1)
        set_second(running=2)
        init(node1)
        message = refusal(node2, "cluster", "join", token(node1))
    for phrase in ("variable TOKEN of alice", "secret api of alice", "limit running of bob",
                   "login to registry.test of alice"):
        assert phrase in message
    assert not node2.is_member
    for node in (node1, node2):
        assert variables(node) == {"TOKEN": node.name}
        assert stored_secrets(node) == [f"value-of-{node.name}"]


def test_a_user_and_an_added_owner_of_one_name_stay_apart(node1, node2):
    name = new_name("acme")
    fleet(node1.root, "AddOwner", name)
    added = node1.root.key(owner=name)
    with temporary_user(node2, name) as user:
        own = user.key()
        renamed = f"{name}:{user.run('id', '-u').text}"
        init(node1)
        assert renamed in str(join(node2, token(node1)).stdout)
        assert [each["id"] for each in user.call("ListKeys")] == [own.id]
        assert own.via(node1).rest("GET", "/whoami").json["owner"] == renamed
        assert added.via(node2).rest("GET", "/whoami").json["owner"] == name
