# SPDX-License-Identifier: LGPL-2.1-or-later
"""Calls reach a sandbox's host through any other, names are one, and creates find room."""

import hashlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import host
from harness.bus import BusError
from harness.wait import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def far(node1, node2):
    """A sandbox on node2, as node1 reaches it."""
    return node1.alice.new("far", host=node2.name)


def refusal(call, *arguments, **options):
    with pytest.raises(BusError) as raised:
        call(*arguments, **options)
    return raised.value.name.removeprefix("org.croft.Error."), raised.value.message


def test_a_sandbox_is_used_through_another_host(far, node1, node2):
    assert far.describe()["host"] == "node2"
    assert node1.alice.sandbox("far").id == far.id
    assert node1.alice.run("busctl", "get-property", "org.croft.Machine1", far.path,
                           "org.croft.Machine1.Sandbox", "Name").text == 's "far"'
    data = random.Random(1).randbytes(3 << 20)
    echoed = node1.alice.croft("exec", "-i", "far", "--", "cat", input=data).stdout
    assert hashlib.sha256(echoed).digest() == hashlib.sha256(data).digest()
    assert far.exec("exit 7", check=False).status == 7

    far.sh("echo kept >/dev/shm/note")
    far.call("Stop")
    assert far.call("Resume")["memoryRestored"]
    copy, = far.fork(name="copy")
    assert (copy.describe()["host"], copy.sh("cat /dev/shm/note")) == ("node2", "kept")
    far.delete()
    assert refusal(far.describe)[0] == refusal(far.via(node2).describe)[0] == "NotFound"


def test_rights_hold_through_another_host(far, node1):
    assert node1.bob.rest("GET", f"/sandboxes/{far.id}").status == 404
    assert node1.root.rest("GET", f"/sandboxes/{far.id}").status == 200
    reader = node1.alice.key(scopes=["read"])
    assert reader.rest("GET", f"/sandboxes/{far.id}").status == 200
    assert reader.rest("POST", f"/sandboxes/{far.id}/exec", {"command": "true"}).status == 403
    assert node1.alice.rest("GET", f"/sandboxes/{far.id}",
                            headers={"Croft-Reach": "own"}).status == 404


def test_a_client_that_leaves_ends_its_command(far, node1):
    with node1.alice.popen("croft", "exec", "far", "--", "sleep", "4321") as client:
        wait_for(lambda: far.sh("pgrep -x sleep || true"), "the command")
        client.terminate()
    wait_for(lambda: not far.sh("pgrep -x sleep || true"), "the command's end")


def test_a_stream_outlives_both_managers(cluster, far, node1):
    script = "touch began; until [ -e go ]; do sleep 0.1; done; echo whole"
    with ThreadPoolExecutor() as threads:
        running = threads.submit(far.exec, script)
        wait_for(lambda: far.sh("ls began || true"), "the command")
        for node in cluster:
            node.systemctl("restart", "croft-machined.service")
        wait_for(lambda: far.exec("touch go", check=False).status == 0, "the hosts")
        assert running.result().text == "whole"


def test_a_name_is_given_once_and_is_free_again_at_once(cluster):
    def create(node):
        return node.alice.rest("POST", "/sandboxes", {"name": "only", "host": node.name}).status

    for node in cluster:
        assert sorted(cluster.each(create)) == [201] + [409] * (len(cluster) - 1)
        node.alice.croft("rm", "-y", "only")


def test_a_full_or_drained_host_passes_the_create_on(node1, node2):
    node1.root.croftctl("drain")
    try:
        assert node1.alice.new().describe()["host"] != "node1"
        assert refusal(node2.alice.new, host="node1")[0] == "Unavailable"
    finally:
        node1.root.croftctl("drain", "--undo")
    node1.apply_settings(MemoryOvercommit=0.01)
    assert node1.alice.new("passed").describe()["host"] != "node1"
    code, message = refusal(node1.alice.new, "huge", memory="256G")
    assert (code, "No host could" in message) == ("CapacityExceeded", True)
    assert refusal(node1.alice.new, host="nowhere")[1].count("nowhere") == 1


def test_a_warm_pool_is_preferred(cluster, node1, node2):
    node1.apply_settings(PoolMax=0)
    node2.wait_for_pool()

    def is_placed_elsewhere():
        sandbox = node1.alice.new()
        place = sandbox.describe()["host"]
        sandbox.delete()
        return place != "node1"

    wait_for(is_placed_elsewhere, "the statuses")


def test_a_host_that_is_cut_off_is_named(cluster, far, node1, node2, node3):
    near = node3.alice.new(host="node1")
    with ThreadPoolExecutor() as threads:
        running = threads.submit(far.exec, "touch began; sleep 600", check=False)
        wait_for(lambda: far.sh("ls began || true"), "the command")
        cluster.cut(node2)
        assert running.result().status != 0
    cluster.wait_until_down(node2, node1)

    code, message = refusal(far.sh, "true")
    assert (code, '"node2" is down' in message) == ("Unavailable", True)
    assert node1.bob.rest("GET", f"/sandboxes/{far.id}").status == 404
    assert refusal(node1.alice.new, "far")[0] == "NameTaken"
    assert near.sh("echo on") == "on"
    assert node3.alice.new().describe()["host"] != "node2"

    assert far.via(node2).sh("echo on") == "on"
    assert refusal(far.via(node2).delete)[0] == refusal(node2.alice.new)[0] == "Unavailable"
    cluster.heal()
    cluster.wait_until_whole()
    assert far.sh("ls began") == "began"


def test_without_quorum_commands_go_on_and_changes_are_refused(cluster, far, node1, node2):
    doomed = node2.alice.new("doomed", host="node2", deleteAfterSeconds=8)
    unseen = node2.alice.new("unseen", host="node2")
    others = [node for node in cluster if node is not node1]
    for node in others:
        node.systemctl("kill", "--signal=STOP", "croft-etcd.service")
    try:
        wait_for(lambda: node1.alice.rest("PATCH", "/sandboxes/far", {}).status == 503, "refusals")
        assert far.exec("echo on").text == "on"
        assert node1.alice.sandbox("unseen").id == unseen.id
        code, message = refusal(node1.alice.new)
        assert (code, "quorum" in message) == ("Unavailable", True)
        assert refusal(far.call, "Stop")[0] == "Unavailable"
        wait_for(lambda: not host.query("SELECT id FROM sandboxes WHERE id = ?", doomed.id,
                                        on=node2),
                 "the deadline")
    finally:
        for node in others:
            node.systemctl("kill", "--signal=CONT", "croft-etcd.service")
    wait_for(lambda: node1.alice.rest("POST", "/sandboxes", {"name": "doomed"}).status == 201,
             "the name to be free")
