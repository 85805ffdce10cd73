# SPDX-License-Identifier: LGPL-2.1-or-later
"""The short test that CI runs: two hosts, which the fixtures have joined, are one service."""

import pytest

from harness import BusError, host

CUT_OFF = r"^<4> croft-(machined|clusterd)\.service: .*(etcd|node[12])"


def test_a_sandbox_is_reached_through_either_host_and_moves_with_its_memory(cluster, node1, node2):
    key = node1.alice.key()
    made = key.rest("POST", "/sandboxes", {"name": "far", "host": "node2"}, expect=201).json
    assert made["host"] == "node2"
    assert host.query("SELECT name FROM sandboxes WHERE machine NOT NULL", on=node2) == [("far",)]
    sandbox = node1.alice.sandbox("far")
    sandbox.exec("echo on disk >note; echo in memory >/dev/shm/note")
    sandbox.exec("sleep", "1d", flags=["--detach"])
    probe = "cat note /dev/shm/note; pgrep -x sleep"
    before = sandbox.exec(probe).text
    assert before.startswith("on disk\nin memory\n")

    for node in cluster:
        assert node.carol.croft("exec", "far", "--", probe, env=key.env).text == before
        listed = key.via(node).rest("GET", "/sandboxes", expect=200).json["sandboxes"]
        assert [(each["id"], each["host"]) for each in listed] == [(made["id"], "node2")]
        assert node.bob.rest("GET", f"/sandboxes/{made['id']}").status == 404
        assert node.alice.rest("POST", "/sandboxes", {"name": "far"}).json["code"] == "name_taken"

    node2.alice.croft("key", "revoke", key.id)
    assert {key.via(node).rest("GET", "/sandboxes").status for node in cluster} == {401}

    node2.alice.croft("move", "far", "node1")
    moved = sandbox.via(node2).describe()
    assert (moved["host"], moved["address"]) == ("node1", made["address"])
    assert sandbox.via(node2).exec(probe).text == before
    assert host.query("SELECT name FROM sandboxes WHERE machine NOT NULL", on=node2) == []

    cluster.expect(CUT_OFF)
    cluster.cut(node1)
    assert sandbox.exec(probe).text == before
    with pytest.raises(BusError, match="Unavailable|Interrupted"):
        sandbox.via(node2).sh("true")
    assert node1.alice.rest("POST", "/sandboxes").json["code"] == "unavailable"

    cluster.heal()
    cluster.wait_until_whole()
    assert sandbox.via(node2).exec(probe).text == before
