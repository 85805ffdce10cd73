# SPDX-License-Identifier: LGPL-2.1-or-later
"""Whose an image is, what it counts against, and how sandboxes start from it."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlencode

import pytest

from harness import host, registry, wait_for

MIB = 1 << 20
SERVER = {"User": "4321", "WorkingDir": "/tmp", "Env": ["WORD=it's"],
          "Entrypoint": ["/bin/sh", "-c"], "Cmd": ['echo "$WORD $(id -u)" >started; sleep 1h']}


def add(who, name, *layers, expect=201, **options):
    return who.rest("POST", f"/images/import?{urlencode({'name': name})}",
                    body=registry.archive(*layers, **options), expect=expect).json


def path(name):
    return f"/images/{quote(name, safe='')}"


def listed(who):
    return {each["name"]: each for each in who.rest("GET", "/images", expect=200).json["images"]}


def storage(who):
    return who.rest("GET", "/limits", expect=200).json["storage"]["used"]


def test_an_owners_images_are_theirs_and_the_administrators_are_everyones(alice, bob, sandbox):
    shared = listed(bob)
    own = add(alice, "docker.io/library/mine:latest")
    assert own["own"] and not shared["base"]["own"]
    assert alice.rest("GET", path("mine"), expect=200).json == own
    assert listed(alice.key(scopes=["read"])) == {**shared, own["name"]: own}
    assert listed(bob) == listed(alice.key(sandbox=sandbox.id)) == shared
    for method in "GET", "DELETE":
        bob.rest(method, path("mine"), expect=404)
    refusal = bob.rest("POST", "/sandboxes", {"image": "mine"}, expect=404).json
    assert "mine:latest" in refusal["message"]
    assert "mine" not in [each["name"] for each in bob.call("ListBuilds")]
    alice.rest("DELETE", path("base"), expect=403)
    alice.key(scopes=["read", "exec"]).rest("DELETE", path("mine"), expect=403)

    alice.rest("POST", path("mine") + "/tag", {"name": "base"}, expect=201)
    assert listed(alice)["base"]["id"] == own["id"] and listed(bob) == shared
    assert alice.new().describe()["lineage"][0]["id"] == shared["base"]["id"]
    alice.rest("DELETE", path("base"), expect=200)
    assert listed(alice)["base"] == shared["base"]


def test_images_count_as_storage_and_shared_layers_once(bob, quota):
    before, common = storage(bob), registry.unique_layer(20 * MIB)
    add(bob, "one", common, {"own": "1"})
    one = storage(bob) - before
    add(bob, "two", common, {"own": "2"})
    assert 20 * MIB < one < storage(bob) - before < one + 2 * MIB

    full = storage(bob)
    quota(storage=full + 5 * MIB)
    refusal = add(bob, "two", registry.unique_layer(10 * MIB), expect=429)
    assert refusal["code"] == "limit_reached" and storage(bob) == full
    bob.rest("POST", path("two") + "/tag", {"name": "three"}, expect=201)
    for name in "one", "two", "three":
        assert storage(bob) > before + 20 * MIB
        bob.rest("DELETE", path(name), expect=200)
    assert storage(bob) == before


def test_the_entrypoint_starts_when_asked_and_a_sandbox_outlives_its_image(alice):
    name = "example.test/team/server:1"
    assert add(alice, name, config=SERVER)["entrypoint"] == SERVER["Entrypoint"] + SERVER["Cmd"]
    serving, plain = alice.new(image=name, entrypoint=True), alice.new(image=name)
    alice.rest("DELETE", path(name), expect=200)
    wait_for(lambda: serving.exec("cat /tmp/started", check=False).text == "it's 4321", "its start")
    assert [each["running"] for each in serving.rest("GET", "/processes").json["processes"]] == [
        True]
    assert plain.rest("GET", "/processes").json["processes"] == []
    assert serving.describe()["image"] == name

    add(alice, "silent")
    refusal = alice.rest("POST", "/sandboxes", {"image": "silent", "entrypoint": True}, expect=400)
    assert "no ENTRYPOINT" in refusal.json["message"]


@pytest.mark.slow
def test_an_entrypoint_that_cannot_start_says_so_as_any_detached_command(alice):
    add(alice, "broken", config={"Cmd": ["/missing"]})
    sandbox = alice.new(image="broken", entrypoint=True)
    [process] = sandbox.rest("GET", "/processes").json["processes"]
    attached = alice.croft("exec", sandbox, "--attach", process["pid"], check=False)
    assert attached.status == 127 and b"cannot run /missing" in attached.stderr


@pytest.mark.slow
def test_a_snapshot_of_such_an_image_can_be_moved(alice, bob):
    name = "example.test/team/moved:1"
    add(alice, name, {"lower": "1"}, {"upper": "2"})
    alice.new(image=name).call("Snapshot", name="moved")
    exported = alice.rest("GET", "/snapshots/moved/export", expect=200).body
    bob.rest("POST", "/snapshots/import", body=exported, expect=201)
    copy = bob.new(fromSnapshot="moved")
    assert (copy.exec("cat /lower /upper").text, copy.describe()["image"]) == ("12", name)


@pytest.mark.slow
def test_creates_share_one_pull_whose_sandbox_nobody_finds(alice):
    layer = registry.unique_layer()
    name = registry.push(registry.unique_name(), layer).reference
    alice.rest("POST", "/sandboxes", {"image": name, "pull": False}, expect=404)
    fetches, key = registry.Fetches(), alice.key()
    with ThreadPoolExecutor(3) as threads:
        with registry.fault("stall", layer):
            made = [threads.submit(alice.new, image=name) for _ in range(3)]
            wait_for(lambda: layer in fetches, "the download", 120)
            [build] = [each for each in alice.call("ListBuilds") if each["name"] == name]
            assert host.query("SELECT state FROM sandboxes WHERE id = ?", build["id"]) == [
                ("running",)]
            assert alice.call("ListSandboxes") == []
            for each in build["id"], f"build-{build['id']}":
                key.rest("POST", f"/sandboxes/{each}/exec", {"command": "true"}, expect=404)
        assert len({each.result().exec("sha256sum /unique").text for each in made}) == 1
    assert host.query("SELECT type FROM events WHERE sandbox = ?", build["id"]) == []


@pytest.mark.slow
def test_builds_wait_for_each_other_within_the_owners_limit(bob, quota):
    quota(running=1)
    names = [registry.push(registry.unique_name(), {"n": str(n)}).reference for n in range(3)]
    builds = [bob.call("PullImage", name)["id"] for name in names]
    assert bob.call("CancelBuild", builds[2])["state"] == "cancelled"
    wait_for(lambda: all("endedAt" in bob.call("DescribeBuild", each) for each in builds),
             "the pulls", 240)
    assert set(names) & set(listed(bob)) == set(names[:2])


@pytest.mark.slow
def test_templates_stay_within_their_bound_and_the_newest_pools_are_warm(alice, settings):
    settings(TemplateSpace="1M", PoolSize=1, PoolMax=4)
    made = []
    for name in "first", "second":
        made.append(add(alice, name, {"name": name})["id"])
        alice.new(image=name).delete()
    sources = {source for [source] in host.query("SELECT source_item FROM templates")}
    assert sources == {listed(alice)["base"]["id"], made[1]}

    settings(PoolSize=1, PoolMax=4)
    for name, image in zip(("first", "second"), made):
        assert alice.new(image=name).exec("cat /name").text == name
        host.wait_for_pool(f"image {image}")
    host.wait_for_pool()
