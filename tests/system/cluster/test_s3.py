# SPDX-License-Identifier: LGPL-2.1-or-later
"""Copies in S3, and what comes back from them when a host is forgotten."""

import pytest

import s3_store as s3
from harness import host
from membership import FOLDER, join, token
from harness.wait import wait_for

pytestmark = pytest.mark.slow
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


@pytest.fixture(scope="module")
def server(cluster, tmp_path_factory):
    if not cluster.nodes[0].path("/opt/croft/supplies/slow-s3").is_symlink():
        pytest.skip("this needs Garage: CROFT_SLOW=s3 tools/testhost cluster up 2")
    store = s3.Store(cluster, tmp_path_factory.mktemp("s3"))
    yield store
    store.stop()


@pytest.fixture
def store(cluster, server):
    cluster.each(server.give_to)
    cluster.wait_until_whole()
    return server


def await_copy(describe):
    wait_for(lambda: describe().get("copy", {}).get("current"), "a current copy", 180)


def stop_and_await_copy(sandbox):
    sandbox.call("Stop", wait=True)
    await_copy(sandbox.describe)


def test_each_item_is_copied_once_and_goes_with_its_last_user(node2, store):
    first = node2.alice.new(host="node2")
    assert "copy" not in first.describe()
    stop_and_await_copy(first)
    before = store.objects()

    second = node2.alice.new(host="node2")
    stop_and_await_copy(second)
    # Its record, its own disk and its changed memory.
    assert len(store.objects() - before) == 3
    second.call("Resume")
    assert second.describe()["copy"]["current"] is False
    stop_and_await_copy(second)
    wait_for(lambda: len(store.objects() - before) == 3, "the older copy to go")

    second.delete()
    wait_for(lambda: store.objects() == before, "its copy to go")
    first.delete()
    wait_for(lambda: not store.objects(), "the image's copy to go")


def test_copies_catch_up_after_an_outage_or_a_loss(node2, store):
    sandbox = node2.alice.new(host="node2")
    store.stop()
    try:
        sandbox.call("Stop", wait=True)
        wait_for(lambda: any("S3 store are behind" in str(entry)
                             for entry in node2.journal.entries()), "a word of it", 120)
        assert "copy" not in sandbox.describe()
    finally:
        store.start()
    await_copy(sandbox.describe)

    count = len(store.objects())
    store.rclone("delete", f":s3:{s3.BUCKET}")
    node2.systemctl("restart", "croft-machined.service")
    wait_for(lambda: len(store.objects()) == count, "the copy to be made again", 180)
    sandbox.delete()
    wait_for(lambda: not store.objects(), "the copy to go")


def test_keys_that_others_can_read_are_refused(node1, store):
    assert "mode 0600" not in node1.root.croftctl("doctor", check=False).text
    node1.run("chmod", "644", "/etc/croft/s3-credentials")
    assert "mode 0600" in node1.root.croftctl("doctor", check=False).text


def test_a_forgotten_hosts_things_come_back(cluster, node1, node2, store):
    alice = node1.alice
    whole, later = (alice.new(name, host="node2", labels={"a": "b"}) for name in ("whole", "later"))
    whole.exec("sleep 9999", flags=["--detach"])
    later.sh("echo copied >/var/tmp/file")
    boot_id, address = whole.sh(BOOT_ID), whole.describe()["address"]
    later.call("Snapshot", name="kept")
    whole.call("HostPort", port=8000)
    await_copy(lambda: alice.call("DescribeSnapshot", "kept"))
    stop_and_await_copy(later)
    stop_and_await_copy(whole)
    whole.call("UnhostPort", port=8000)
    await_copy(whole.describe)
    alice.new("never", host="node2")
    # The store does not hear that it ran again.
    store.stop()
    later.call("Resume")
    later.sh("echo newer >/var/tmp/file; sync")
    node2.cut_power()
    # One of two has no quorum, and so cannot see the other's lease end.
    if len(cluster) > 2:
        cluster.wait_until_down(node2, node1)

    refused = node1.root.croftctl("host", "forget", "node2", check=False)
    store.start()
    assert refused.status != 0 and b"S3" in refused.stderr
    result = node1.root.croftctl("host", "forget", "node2", "--json", timeout=300)
    notes = result.json["notes"]
    for name, outcome in dict(whole="whole", later="only its disk", kept="whole",
                              never="lost").items():
        assert any(f'"{name}"' in line and outcome in line.split('"')[-1]
                   for line in notes), notes

    assert (whole.state, whole.describe()["address"]) == ("stopped", address)
    assert whole.call("ListPorts") == []
    assert whole.call("Resume")["memoryRestored"]
    assert whole.sh(BOOT_ID + "; pgrep -c -f '^sleep 9999'").split() == [boot_id, "1"]
    described = later.describe()
    assert (described["reason"], described["hasSavedMemory"]) == ("host_lost", False)
    assert later.call("Resume")["resumeReason"] == "host_lost"
    assert later.sh("cat /var/tmp/file") == "copied"
    assert alice.call("DescribeSnapshot", "kept")["sandbox"] == later.id
    alice.new("never").delete()
    assert not any("/node2/" in name for name in store.objects())

    # The host comes back after all, and has writes that the copy lacks.
    node2.journal.expect("has forgotten this host|croft-etcd.service.*(status=1/FAILURE|exit-code)")
    node2.boot()
    wait_for(lambda: '"forgotten":true' in node2.path(f"{FOLDER}/membership.json").read_text())
    node2.root.croftctl("cluster", "leave")
    join(node2, token(node1))
    wait_for(lambda: not host.query("SELECT 1 FROM sandboxes WHERE id IN (?, ?)", whole.id,
                                    later.id, on=node2), "its old records to go", 120)
    rescued, = (each for each in alice.call("ListSnapshots")
                if each["name"].startswith("later-rescued-"))
    assert alice.new(fromSnapshot=rescued["id"]).sh("cat /var/tmp/file") == "newer"
    assert later.sh("cat /var/tmp/file") == "copied"
