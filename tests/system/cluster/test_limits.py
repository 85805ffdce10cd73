# SPDX-License-Identifier: LGPL-2.1-or-later
"""An owner's limits, budget and idempotency keys are the cluster's."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts import fleet, limits_of_bob, new_name
from harness import host
from harness.wait import wait_for
from membership import etcdctl

pytestmark = pytest.mark.slow
GIB = 1 << 30


@pytest.fixture
def quota(node1):
    with limits_of_bob(node1) as set_limits:
        yield set_limits


def used(user, name):
    return user.rest("GET", "/limits", expect=200).json[name]["used"]


def create(user, on, key=None, **fields):
    return user.rest("POST", "/sandboxes", {"host": on.name, **fields},
                     headers={"Idempotency-Key": key} if key else {})


def get_revision(node, key):
    found = json.loads(etcdctl(node, "get", f"/croft/1/{key}", "-w", "json").text)
    return found["kvs"][0]["mod_revision"]


def test_a_limit_is_used_whole_and_never_passed(cluster, node1, node2, quota):
    quota(storage=(used(node1.bob, "storage") // GIB + 24) * GIB)

    def make(number):
        user = cluster.nodes[number % len(cluster)].bob
        return user.rest("POST", "/volumes", {"name": f"v{number}", "size": GIB})

    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(make, range(32)))
    assert sorted(reply.status for reply in replies) == [201] * 24 + [429] * 8
    assert used(node2.bob, "storage") == 24 * GIB


def test_a_host_gets_what_another_has_left_idle(node1, node2, quota):
    first = node1.bob.new(host=node1.name)
    limit = quota(running=2)["running"]
    assert (limit["used"], limit["free"]) == (1, 1)
    second = node1.bob.new(host=node2.name)
    refusal = create(node1.bob, node2).json
    assert refusal["code"] == "limit_reached"
    assert "3 sandboxes running, and your limit is 2" in refusal["message"]
    listed, = [each for each in fleet(node2.root, "ListOwners") if each["name"] == "bob"]
    assert (listed["sandboxes"], listed["limits"]["running"]["used"]) == (2, 2)

    assert second.call("Move", host=node1.name)["state"] == "running"
    assert create(node1.bob, node2).json["code"] == "limit_reached"
    first.delete()
    assert create(node1.bob, node2).status == 201


def test_a_create_within_the_slice_leaves_the_ledger_alone(node1, node2, quota):
    quota(running=1000, startsPerMinute=1000)
    node2.bob.new(host=node2.name).delete()
    revision = get_revision(node1, "quotas/bob")
    node2.bob.new(host=node2.name)
    assert get_revision(node1, "quotas/bob") == revision


def test_starts_are_counted_on_all_hosts(node1, node2):
    name = new_name("hasty")
    fleet(node1.root, "AddOwner", name, startsPerMinute=1)
    key = node1.root.key(owner=name)
    assert create(key, node1).status == 201
    refusal = create(key, node2)
    assert refusal.json["code"] == "rate_limited"
    assert 0 < int(refusal.headers["Retry-After"]) <= 60


def test_a_budget_is_spent_together_and_announced_once(cluster, node1, node2, quota):
    cluster.each(lambda node: node.apply_settings(PriceTiny=3600))
    cluster.wait_until_whole()
    sandboxes = [node1.bob.new(host=node.name) for node in (node1, node2)]
    budget = round(used(node1.bob, "budget") + 12)
    quota(budget=budget)
    for sandbox in sandboxes:
        sandbox.wait_for_state("stopped")
    assert create(node2.bob, node2).json["code"] == "budget_exhausted"
    assert used(node2.bob, "budget") == pytest.approx(used(node1.bob, "budget"))

    def list_events():
        return sorted(row for node in cluster for row in host.query(
            "SELECT type FROM events WHERE budget = ? AND time > ?", budget, began, on=node))

    began = host.query("SELECT min(created_at) FROM sandboxes", on=node1)[0][0]
    wait_for(lambda: all(host.query("SELECT max(announced) FROM accounts", on=node) == [(2,)]
                         for node in cluster), "every host to have its say")
    assert list_events() == [("budget.exhausted",), ("budget.warning",)]


def test_a_create_is_made_once_through_any_host(node1, node2):
    key = secrets.token_hex()

    def send(node, **fields):
        return node.bob.rest("POST", "/sandboxes", fields, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor(6) as threads:
        replies = list(threads.map(send, [node1, node2] * 3))
    made, = {reply.json["id"] for reply in replies}
    assert len(node1.bob.rest("GET", "/sandboxes").json["sandboxes"]) == 1
    for node in (node1, node2):
        assert send(node, host=node.name).json["code"] == "idempotency_conflict"
    node1.bob.sandbox(made).delete()
    assert send(node1).json["id"] == send(node2).json["id"] == made


def test_a_refused_create_lets_go_of_its_key(node1, node2, quota):
    key = secrets.token_hex()
    quota(running=0)
    assert create(node1.bob, node1, key).json["code"] == "limit_reached"
    quota(running=1)
    with node1.kept_down("croft-machined.service"):
        assert create(node2.bob, node2, key).status == 201


def test_commands_and_snapshots_are_made_once_through_a_move_and_a_deletion(node1, node2):
    sandbox = node1.bob.new("far", host=node2.name)
    key = secrets.token_hex()

    def run(node, script="sleep 2; echo x >>ran; wc -l <ran"):
        return node.bob.rest("POST", "/sandboxes/far/exec", {"command": script},
                             headers={"Idempotency-Key": key}).json

    def snapshot(node):
        return sandbox.via(node).rest("POST", "/snapshots", {"name": "once", "memory": False},
                                      headers={"Idempotency-Key": f"{key}s"}).json["id"]

    with ThreadPoolExecutor(4) as threads:
        assert [each["stdout"] for each in threads.map(run, [node1, node2] * 2)] == ["1\n"] * 4
    assert run(node1, "true")["code"] == "idempotency_conflict"
    made = snapshot(node1)

    sandbox.call("Move", host=node1.name)
    for node in (node1, node2):
        assert (run(node)["stdout"], snapshot(node)) == ("1\n", made)
    sandbox.delete()
    for node in (node1, node2):
        assert (run(node)["exitCode"], snapshot(node)) == (0, made)
