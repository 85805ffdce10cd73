# SPDX-License-Identifier: LGPL-2.1-or-later
"""Lists, events and usage are the cluster's, also while a host is down."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle

import pytest

from harness import wait_for

pytestmark = pytest.mark.slow
MACHINED = "croft-machined.service"


def get(user, path):
    return user.rest("GET", path, expect=200).json


def names(user, kind="sandboxes", query=""):
    return [each["name"] for each in get(user, f"/{kind}?{query}")[kind]]


def by_pages(users, kind, query=""):
    """A row at a time, each from the next host."""
    rows, cursor = [], ""
    for user in cycle(users):
        page = get(user, f"/{kind}?limit=1&{query}{cursor}")
        rows += page[kind]
        if "next" not in page:
            return rows
        cursor = f"&cursor={page['next']}"


def events(user, after):
    return get(user, f"/events?after={after}")["events"]


def last_event(user):
    return get(user, "/events?newest=true&limit=0")["last"]


def summary(found):
    return [(each["host"], each["name"], each["type"].partition(".")[2]) for each in found]


@contextmanager
def down(node):
    """Its guests and its member of etcd go on."""
    with node.kept_down(MACHINED):
        yield
    node.systemctl("start", MACHINED)


def test_lists_are_merged_filtered_and_paged_with_and_without_a_host(cluster, node1, node2):
    alice, both = node1.alice, (node1.alice, node2.alice)
    made = {name: alice.new(name, host=host, labels={"team": team}) for name, host, team in (
        ("a", "node2", "red"), ("b", "node1", "blue"), ("c", "node2", "blue"))}
    made["c"].call("Stop")
    for name in "cb":
        made[name].call("Snapshot", name=f"of-{name}", labels={"of": name})
    alice.croft("volume", "create", "y")
    node2.alice.croft("volume", "create", "x")
    only_a = alice.key(sandbox=made["a"].id)

    def check(users):
        for user in users:
            assert names(user) == ["a", "b", "c"]
            assert names(user, query="labels=team=blue&newestFirst=true") == ["c", "b"]
            assert names(user, query="state=running") == ["a", "b"]
            assert names(user, "snapshots") == ["of-c", "of-b"]
            assert names(user, "snapshots", "labels=of=c") == ["of-c"]
            assert names(user, "volumes") == ["x", "y"]
        assert [each["name"] for each in by_pages(users, "sandboxes")] == ["a", "b", "c"]
        assert [each["name"] for each in by_pages(users, "sandboxes", "newestFirst=true")] == [
            "c", "b", "a"]
        assert names(only_a) == ["a"] and names(node1.bob) == []
        assert names(node1.root, query="allOwners=true") == ["a", "b", "c"]
        assert alice.rest("GET", "/sandboxes?allOwners=true").status == 403
        assert alice.rest("GET", "/sandboxes?cursor=x").status == 400

    check(both)
    assert by_pages(both, "hosts") == [{"name": node.name, "state": "up"} for node in cluster]
    assert names(alice, query="state=unreachable") == []
    with down(node2):
        check([alice])
        assert [(each["host"], each["state"], each.get("lastState")) for each in get(
            alice, "/sandboxes")["sandboxes"]] == [
            ("node2", "unreachable", "running"), ("node1", "running", None),
            ("node2", "unreachable", "stopped")]
        assert names(alice, query="state=unreachable") == ["a", "c"]
        assert [each.get("unreachable") for each in alice.call("ListSnapshots")] == [True, None]
        cluster.wait_until_down(node2, seen_by=node1)
        assert {"name": "node2", "state": "down"} in alice.croft("hosts").json["hosts"]
        assert 'croft_cluster_hosts{state="down"} 1\n' in node1.root.rest(
            "GET", "/metrics").body.decode()

        removal = alice.croft("rm", "-l", "team=blue", check=False)
        assert [each["name"] for each in removal.json["sandboxes"]] == ["b"]
        assert removal.status != 0 and "node2" in removal.error["message"]


def test_a_cut_host_stays_in_the_list(cluster, node1, node2):
    node1.alice.new("far", host="node2")
    cluster.expect("etcd|quorum")
    cluster.cut(node2)
    [listed] = get(node1.alice, "/sandboxes")["sandboxes"]
    assert (listed["name"], listed["host"], listed["state"]) == ("far", "node2", "unreachable")


def test_a_moving_sandbox_is_listed_once_and_has_one_event(node1, node2):
    sandbox = node1.alice.new("nomad", host="node1")
    after = wait_for(lambda: [each["id"] for each in get(
        node1.alice, f"/events?sandbox={sandbox}")["events"] if each["state"] == "running"])[0]
    with ThreadPoolExecutor() as pool:
        moves = pool.submit(lambda: [node2.alice.croft("move", "nomad", host).json["host"]
                                     for host in ("node2", "node1")])
        for user in cycle((node1.alice, node2.alice)):
            assert names(user) == ["nomad"]
            if moves.done():
                break
    assert moves.result() == ["node2", "node1"]

    def moved():
        return [(each["from"], each["host"]) for each in events(node2.alice, after)
                if each["type"] == "sandbox.moved"]
    wait_for(lambda: len(moved()) >= 2, "the events of both moves")
    assert moved() == [("node1", "node2"), ("node2", "node1")]
    assert not {"sandbox.created", "sandbox.deleted"} & {
        each["type"] for each in events(node2.alice, after)}


def test_the_history_of_a_deleted_sandbox_is_the_newest_of_that_name(node1, node2):
    ids = []
    for host in "node1", "node2":
        sandbox = node1.alice.new("twice", host=host)
        sandbox.exec("true", host)
        sandbox.delete()
        ids.append(sandbox.id)

    def commands(user, name):
        return [each["command"][-1] for each in get(user, f"/sandboxes/{name}/history")["history"]
                if "command" in each]
    assert commands(node1.alice, "twice") == ["node2"]
    assert commands(node2.alice, ids[0]) == ["node1"]
    assert node1.bob.rest("GET", f"/sandboxes/{ids[1]}/history").status == 404
    with down(node2):
        assert node1.alice.rest("GET", f"/sandboxes/{ids[1]}/history").status == 503


def test_events_have_one_order_and_reach_a_host_that_was_away(cluster, node1, node2):
    alice = node1.alice
    with node2.alice.rest_stream("GET", "/events?follow=true") as stream:
        one, two = alice.new("one", host="node1"), alice.new("two", host="node2")
        followed = []
        for line in stream:
            if line.startswith(b"data: ") and (event := json.loads(line[6:])).get("sandbox") in (
                    one.id, two.id):
                followed.append(event)
            if len(followed) == 4:
                break
    assert sorted(summary(followed)) == [
        ("node1", "one", "created"), ("node1", "one", "running"),
        ("node2", "two", "created"), ("node2", "two", "running")]
    wait_for(lambda: events(alice, followed[0]["id"]) == followed[1:], "the same at node1")

    after = followed[-1]["id"]
    with down(node2):
        for count, change in enumerate(("Suspend", "Resume", "Suspend"), 1):
            one.call(change)
            wait_for(lambda: len(events(alice, after)) == count, "the event, in a batch of its own")
    wait_for(lambda: events(node2.alice, after) == events(alice, after), "node2 to catch up")
    assert [each["type"] for each in by_pages((alice, node2.alice), "events", "sandbox=one")] == [
        f"sandbox.{kind}" for kind in ("created", "running", "suspended", "running", "suspended")]
    assert events(node2.bob, after) == []


def test_events_of_a_cut_host_wait_for_it(cluster, node1, node2):
    sandbox = node2.alice.new("apart", host="node2")
    after = last_event(node1.alice)
    cluster.expect("etcd|quorum")
    sandbox.call("Update", ttlSeconds=4)
    cluster.cut(node2)
    sandbox.wait_for_state("stopped")
    stopped = ("node2", "apart", "stopped")
    assert stopped not in summary(events(node1.alice, after))
    cluster.heal()
    for user in node1.alice, node2.alice:
        wait_for(lambda: stopped in summary(events(user, after)), "the event", 120)
        assert summary(events(user, after)).count(stopped) == 1


@pytest.mark.alone
def test_a_follower_and_usage_go_on_through_a_join_and_a_leave(cluster, node1, node2):
    sandbox = node2.alice.new("early")
    after = last_event(node2.alice)
    sandbox.call("Stop")

    def seconds(user):
        return get(user, f"/usage?sandbox={sandbox}")["total"]["seconds"]
    used = seconds(node2.alice)
    cluster.join()
    found = [each for each in events(node2.alice, after) if each.get("sandbox") == sandbox.id]
    assert summary(found) == [("node2", "early", "stopping"), ("node2", "early", "stopped")]
    assert found[0]["id"] > after
    wait_for(lambda: found[1] in events(node1.alice, found[0]["id"]), "the same id at node1")
    assert seconds(node1.alice) == used > 0

    after = last_event(node2.alice)
    node2.root.croftctl("cluster", "leave")
    assert [each["type"] for each in events(node2.alice, after)] == ["events.expired"]
    assert names(node1.alice) == []
    assert seconds(node1.alice) == seconds(node2.alice) == used
    cluster.join()
    assert seconds(node1.alice) == used


def test_usage_is_added_up_and_a_down_host_is_named(node1, node2):
    made = [node1.alice.new(host=host) for host in ("node1", "node2")]
    for sandbox in made:
        sandbox.call("Update", labels={"run": made[0].id})
        sandbox.call("Stop")
    path = f"/usage?labels=run={made[0]}"
    whole = get(node2.alice, path)
    assert {row["key"] for row in whole["usage"]} == {each.id for each in made}
    assert "unreachableHosts" not in whole
    [row] = get(node1.alice, path + "&label=run")["usage"]
    assert row["seconds"] == pytest.approx(sum(each["seconds"] for each in whole["usage"]))

    wait_for(lambda: node1.query(
        "/var/lib/croft/records/machine.db",
        "SELECT count(*) = count(ended_at) AND sum(labels != '{}') FROM copied_spans"
        " WHERE sandbox = ?", [made[1].id]) == [(1,)], "node1's copy")
    with down(node2):
        partial = get(node1.alice, path)
        assert (partial["usage"], partial["unreachableHosts"]) == (whole["usage"], ["node2"])
        assert b"node2" in node1.alice.croft("usage", "--csv").stderr
