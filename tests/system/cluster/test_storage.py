# SPDX-License-Identifier: LGPL-2.1-or-later
"""Images, snapshots and volumes, used on hosts that did not make them."""

import gzip
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BusError, archive, builds, e2b, host, registry, wait_for

pytestmark = pytest.mark.slow
STORE = "/var/lib/croft/store"


def refusal(call, *arguments, **options):
    with pytest.raises(BusError) as caught:
        call(*arguments, **options)
    return f"{caught.value.name.rpartition('.')[2]}: {caught.value.message}"


def has_item(node, item):
    return node.path(f"{STORE}/{item}").exists()


def shared_images(node):
    return {each["name"]: each["id"] for each in node.root.croftctl("image", "list").json["images"]}


def add_shared(node, name):
    return node.root.croftctl("image", "import", name, "-", input=archive.image()).json["id"]


def add_own(user, name, text):
    files = {"bin": None, "bin/busybox": user.on.path("/usr/bin/busybox").read_bytes(),
             "bin/sh": ("link", "busybox"), "bin/cat": ("link", "busybox"), "text": text}
    return user.croft("image", "import", name, "-", input=registry.Layer(files).blob).json


def image_bytes(node):
    return host.query("SELECT sum(images) FROM accounts", on=node)[0][0]


@pytest.fixture
def spare(cluster, node1):
    """A name for one of the administrator's images."""
    yield "spare"
    cluster.restore()
    cluster.join()
    for name in shared_images(node1):
        if name.startswith("spare"):
            node1.root.croftctl("image", "rm", name)


def test_the_administrators_names_mean_one_image_everywhere(node1, node2, spare):
    first = add_shared(node1, spare)
    assert shared_images(node2) == shared_images(node1) and shared_images(node2)[spare] == first
    assert not has_item(node2, first)

    second = add_shared(node2, spare)
    assert node1.alice.call("DescribeImage", spare)["id"] == second
    wait_for(lambda: not has_item(node1, first), "the replaced image to go")

    node1.root.croftctl("image", "rm", spare)
    assert spare not in [each["name"] for each in node2.alice.call("ListImages")]
    assert node2.root.croftctl("image", "rm", spare, check=False).status == 3
    wait_for(lambda: not has_item(node2, second), "the removed image to go")


@pytest.mark.alone
def test_no_image_is_lost_by_a_join_or_a_leave(cluster, node1, node2, spare):
    ours, theirs = add_shared(node1, spare), add_shared(node2, spare)
    own = [add_own(node.alice, "app", node.name)["id"] for node in (node1, node2)]
    cluster.join()
    for node in (node1, node2):
        assert shared_images(node).items() >= {spare: ours, "spare-node2": theirs}.items()
        assert [each["id"] for each in node.alice.call("ListImages") if each["own"]] == own

    node2.root.croftctl("cluster", "leave")
    for node in (node1, node2):
        assert shared_images(node)["spare-node2"] == theirs and has_item(node, theirs)
        assert node.alice.call("DescribeImage", "app-node2")["id"] == own[1]
        assert has_item(node, own[1])
    assert "base" in shared_images(node2)


def test_an_owners_image_is_fetched_once_and_counted_once(cluster, node1, node2):
    image = add_own(node1.alice, "app", "first")
    counted = image_bytes(node1)
    assert node2.alice.call("DescribeImage", "app") == node1.alice.call("DescribeImage", "app")
    assert refusal(node2.bob.new, image="app", host="node2").startswith("NotFound")
    with ThreadPoolExecutor() as pool:
        made = list(pool.map(lambda _: node2.alice.new(image="app", host="node2"), range(2)))
    assert [each.sh("cat /text") for each in made] == ["first"] * 2
    assert node2.alice.call("TagImage", "app", name="again")["id"] == image["id"]
    assert (image_bytes(node1), image_bytes(node2)) == (counted, 0) and counted > 0

    for name in ("app", "again"):
        node2.alice.call("DeleteImage", name)
    assert image_bytes(node1) == 0
    assert made[0].sh("cat /text") == "first"
    for each in made:
        each.delete()
    wait_for(lambda: not has_item(node1, image["id"]) and not has_item(node2, image["id"]),
             "its files to go")


def test_a_copy_serves_while_the_first_host_is_down(cluster, node1, node2):
    used, unused = (add_own(node2.alice, name, name) for name in ("used", "unused"))
    build = node2.alice.call("PrepareSteps", "made", names=["made"])["id"]
    node1.alice.new(image="used", host="node1").delete()
    with node2.kept_down("croft-machined.service"):
        cluster.wait_until_down(node2, node1)
        assert node1.alice.new(image="used").sh("cat /text") == "used"
        assert "Every host that has image" in refusal(node1.alice.new, image="unused", host="node1")
        assert refusal(node1.alice.call, "DescribeBuild", build).startswith("Unavailable")
        node1.alice.call("DeleteImage", "unused")
    node2.systemctl("start", "croft-machined.service")
    wait_for(lambda: not has_item(node2, unused["id"]), "the deletion to reach its host")
    assert has_item(node2, used["id"])


def test_builds_and_their_uploads_are_reached_through_any_host(node1, node2):
    build = node1.alice.call("PrepareSteps", "made", names=["made"])["id"]
    assert node2.alice.call("DescribeBuild", build)["state"] == "waiting"
    assert build in [each["id"] for each in node2.alice.call("ListBuilds")]
    assert refusal(node2.bob.call, "DescribeBuild", build).startswith("NotFound")

    token = node1.alice.call("SignUpload", "0" * 64)["token"]
    assert node2.root.call("DescribeUpload", token) == {"owner": "alice"}
    assert refusal(node2.root.call, "DescribeUpload", "9" + token).startswith("Forbidden")

    assert node2.alice.call("CancelBuild", build)["state"] == "cancelled"
    assert node2.alice.call("GetBuildLog", build)["done"] is True


def test_a_dockerfile_is_built_where_neither_its_base_nor_the_builder_was(node1, node2):
    if "builder" not in shared_images(node1):
        pytest.skip("this needs CROFT_EXTRAS=builder")
    add_own(node1.alice, "mine", "first")
    context = archive.tar([("Dockerfile", b"FROM mine\nCOPY more /more\n"), ("more", b" second")])
    build = builds.build(node2.alice, context, "both")
    build.who = node1.alice
    build.end("ready")
    assert node2.alice.new(image="both", host="node1").sh("cat /text /more") == "first second"


def test_each_request_of_a_template_may_go_to_another_host(node1, node2):
    key, files = node1.alice.key().text, "a" * 64

    def send(node, method, path, body=None):
        reply = node.fetch(e2b.URL + path, method, json.dumps(body) if isinstance(body, dict)
                           else body, {"X-API-KEY": key})
        assert reply.status < 300, reply.body
        return json.loads(reply.body or "null")

    made = send(node1, "POST", "/v3/templates", {"name": "spread"})
    build = f"/templates/{made['templateID']}/builds/{made['buildID']}"
    link = send(node2, "GET", f"/templates/{made['templateID']}/files/{files}")["url"]
    send(node1, "PUT", link.removeprefix(e2b.URL), gzip.compress(archive.tar([("note", b"sent")])))
    send(node2, "POST", f"/v2{build}", {"fromTemplate": "base", "steps": [
        {"type": "COPY", "args": ["note", "/note", "", ""], "filesHash": files}]})
    wait_for(lambda: send(node2, "GET", f"{build}/status")["status"] in ("ready", "error"),
             "the build's end", 200)
    assert send(node2, "GET", f"{build}/status")["status"] == "ready"
    assert node1.alice.new(image="spread", host="node2").sh("cat /note") == "sent"


def test_a_snapshot_with_memory_works_on_another_host(node1, node2):
    source = node1.alice.new(host="node1", env={"WORD": "kept"})
    source.sh("echo memory >/dev/shm/note; echo disk >note")
    source.call("Snapshot", name="old", labels={"kind": "warm"})
    source.sh("echo newer >>note")
    saved = node2.alice.croft("snapshot", "save", source.id, "warm", "--memory", "-l",
                              "kind=warm").json
    source.delete()
    assert node2.alice.call("DescribeSnapshot", "warm")["host"] == "node1"
    assert refusal(node2.bob.new, fromSnapshot=saved["id"], host="node2").startswith("NotFound")

    look = "cat /dev/shm/note note; echo $WORD"
    copy = node2.alice.new(fromLabels={"kind": "warm"}, host="node2")
    assert copy.sh(look).split() == ["memory", "disk", "newer", "kept"]
    assert refusal(copy.call, "Snapshot", name="warm").startswith("NameTaken")
    copy.sh("rm note /dev/shm/note")
    copy.call("Rollback", snapshot="warm")
    assert copy.sh(look).split() == ["memory", "disk", "newer", "kept"]

    (disk,), = host.query("SELECT disk_item FROM snapshots WHERE name = 'warm'", on=node1)
    copy.delete()
    assert has_item(node2, disk)
    node2.alice.call("DeleteSnapshot", "warm")
    assert refusal(node2.alice.new, fromSnapshot="warm", host="node2").startswith("NotFound")
    wait_for(lambda: not has_item(node1, disk) and not has_item(node2, disk), "its files to go")


def test_a_snapshot_is_shared_exported_and_imported_through_any_host(node1, node2):
    source = node1.alice.new(host="node1")
    source.call("Snapshot", name="plain")
    code = node2.alice.call("ShareSnapshot", "plain")["code"]
    assert node2.bob.call("AcceptSnapshot", code, name="mine")["name"] == "mine"
    node2.alice.call("UnshareSnapshot", "plain")
    assert refusal(node2.bob.call, "AcceptSnapshot", code).startswith("NotFound")

    node1.alice.croft("snapshot", "save", source.id, "warm", "--memory")
    with node2.alice.popen("croft", "snapshot", "export", "warm", "-", stdout=-1) as export, \
            node1.alice.popen("croft", "snapshot", "import", "-", "back", stdin=export.stdout,
                              stdout=-1) as load:
        assert (load.wait(300), export.wait(300)) == (0, 0)
    assert node2.alice.call("DescribeSnapshot", "back")["hasMemory"] is True


def test_a_guests_snapshot_never_stands_in_for_its_owners(node1, node2):
    owners, guests = node1.alice.new(host="node1"), node2.alice.new(host="node2")
    key = node2.alice.key(sandbox=guests.id)
    # A former name outlives the test.
    name = f"ready-{os.urandom(4).hex()}"

    def save():
        return key.rest("POST", f"/sandboxes/{guests.id}/snapshots", {"name": name})

    theirs = save().json
    assert theirs["madeBy"] == "key"
    ours = owners.call("Snapshot", name=name)
    assert node2.alice.call("DescribeSnapshot", name)["id"] == ours["id"]
    assert node1.alice.call("DescribeSnapshot", theirs["id"])["name"].startswith(f"{name}-")
    assert key.rest("POST", f"/sandboxes/{guests.id}/rollback", {"snapshot": name}).status == 404

    assert save().status == 409
    node1.alice.call("DeleteSnapshot", name)
    assert "has had" in save().json["message"]


def test_a_volume_is_used_through_any_host(node1, node2):
    volume = node1.alice.call("CreateVolume", name="data", size="100M")
    assert refusal(node2.alice.call, "CreateVolume", name="data").startswith("NameTaken")
    large = os.urandom(3 << 20)
    node2.alice.rest("PUT", "/volumes/data/files?path=large", body=large, expect=200)
    assert node2.alice.rest("GET", f"/volumes/{volume['id']}/files?path=large").body == large
    assert node2.bob.rest("GET", f"/volumes/{volume['id']}/files?path=large").status == 404
    assert refusal(node2.bob.new, volumes=[f"{volume['id']}:/data"], host="node2").startswith(
        "NotFound")
    assert node2.alice.call("ResizeVolume", "data", size="200M")["host"] == "node1"

    reader = node2.alice.new(host="node2")
    reader.call("AttachVolume", name="data", path="/data", readOnly=True)
    assert reader.sh("wc -c </data/large; ! touch /data/new") == str(len(large))
    fork, = reader.fork()
    assert {each["id"] for each in node1.alice.call("GetVolume", "data")["sandboxes"]} == {
        reader.id, fork.id}
    reader.call("DetachVolume", name="data")
    fork.call("Stop")
    assert fork.name in refusal(node1.alice.call, "DeleteVolume", "data")
    fork.delete()
    node2.alice.call("DeleteVolume", "data")
    assert node2.alice.call("CreateVolume", name="data")["host"] == "node2"


def test_locks_and_writes_outlast_a_partition_and_restarts(cluster, node1, node2):
    volume = node1.alice.call("CreateVolume", name="data", size="100M")["id"]
    near, far = (node.alice.new(volumes=["data:/data"], host=node.name) for node in (node1, node2))
    far.exec("flock /data/lock sh -c 'touch /tmp/held; for n in $(seq 9999); do echo $n; "
             "sleep 0.2; done >>/data/log'", flags=["--detach"])
    far.sh("until [ -e /tmp/held ]; do sleep 0.1; done")

    def assert_goes_on():
        before = int(near.sh("wc -l </data/log"))
        wait_for(lambda: int(near.sh("wc -l </data/log")) > before + 2, "the writer")
        lines = near.sh("! flock -n /data/lock true && cat /data/log").split()
        assert lines == [str(number) for number in range(1, len(lines) + 1)]

    assert_goes_on()
    cluster.cut(node2)
    # Longer than the relay's patience, and then the grace of a stream that has ended.
    near.sh("! flock -w 25 /data/lock true")
    assert far.sh("echo alive") == "alive"
    assert refusal(node1.alice.call, "DeleteVolume", "data").startswith("Unavailable")
    cluster.heal()
    assert_goes_on()
    for node, unit in ((node1, f"croft-volume@{volume}.service"), (node1, "croft-clusterd.service"),
                       (node2, "croft-machined.service")):
        node.kill(unit)
        cluster.wait_until_whole()
        assert_goes_on()

    far.call("Stop")
    near.sh("! flock -w 6 /data/lock true")
    # Its host hears of the deletion only later.
    with node1.kept_down("croft-machined.service"):
        far.delete()
    node1.systemctl("start", "croft-machined.service")
    near.sh("flock -w 30 /data/lock true")


def test_a_host_that_leaves_gives_up_its_locks(cluster, node1, node2):
    node1.alice.call("CreateVolume", name="data", size="100M")
    near, far = (node.alice.new(volumes=["data:/data"], host=node.name) for node in (node1, node2))
    far.exec("flock /data/lock sh -c 'touch /tmp/held; sleep 1h'", flags=["--detach"])
    far.sh("until [ -e /tmp/held ]; do sleep 0.1; done")
    near.sh("! flock -n /data/lock true")
    node2.root.croftctl("cluster", "leave")
    near.sh("flock -w 30 /data/lock true")
    wait_for(lambda: far.describe().get("lacksVolumes"), "it to miss the volume")
    assert not far.call("DetachVolume", name="data").get("volumes")
    cluster.join()


def test_a_drain_moves_volumes_with_their_times_and_locks(node1, node2):
    volume = node2.alice.call("CreateVolume", name="data", size="100M")["id"]
    node2.alice.call("CreateVolume", name="empty")
    holder, rival = (node.alice.new(volumes=["data:/data"], host=node.name)
                     for node in (node2, node1))
    holder.sh("cd /data; mkdir in; head -c 3M /dev/urandom >in/large; truncate -s 9M sparse; "
              "touch -d 2020-01-02T03:04:05.678 in/large")
    look = "cd /data; stat -c '%n %i %s %y' in/large sparse; cat in/large sparse | cksum"
    before = rival.sh(look)
    holder.exec("flock /data/lock sh -c 'touch /tmp/held; until [ -e /tmp/go ]; do sleep 0.2; "
                "done; echo last' >>/data/log", flags=["--detach"])
    holder.sh("until [ -e /tmp/held ]; do sleep 0.1; done")
    try:
        node2.root.croftctl("drain", "--move")
        assert node2.alice.call("CreateVolume", name="later")["host"] == "node1"
        assert {each["host"] for each in node2.alice.call("ListVolumes")} == {"node1"}
        wait_for(lambda: not node2.path(f"/var/lib/croft/volumes/{volume}").exists(), "its files")
        assert rival.sh(f"! flock -w 6 /data/lock true && {{ {look}; }}") == before
        assert "attached" in refusal(node2.alice.call, "DeleteVolume", "data")
        holder.sh("touch /tmp/go")
        assert rival.sh("flock -w 30 /data/lock cat /data/log") == "last"
    finally:
        node2.root.croftctl("drain", "--undo")
