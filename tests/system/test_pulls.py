# SPDX-License-Identifier: LGPL-2.1-or-later
"""Pulling images from registry.test, which also stands for Docker Hub."""

import os
import signal
import subprocess

import pytest

from harness import main_pid, registry, wait_for
from harness.builds import Build, Traces, log_in, pull
from harness.client import Laptop
from harness.disk import leave_free, small_filesystem
from harness.network import network_settings

MIB = 1 << 20


@pytest.fixture
def layer():
    return registry.unique_layer(2 * MIB)


@pytest.fixture
def image(layer):
    return registry.push(registry.unique_name(), layer)


def wait_until_halfway(build):
    build.wait_until(lambda each: each.get("unit") == "bytes" and each["done"] > MIB // 2,
                     "half of the download")


def test_a_create_pulls_a_short_name_and_the_next_image_shares_its_base(alice):
    base, name = registry.unique_layer(4 * MIB), registry.unique_name("library")
    short = name.rpartition("/")[2]
    first = registry.push(f"{name}:1", base, platforms=["arm64", "amd64/v3", "amd64"],
                          config={"Env": ["WORD=it's"]})
    fetches = registry.Fetches()
    assert alice.croft("run", "--image", f"{short}:1", "--",
                       'echo "$(cat /platform) $WORD"').text == "amd64 it's"
    assert alice.croft("image", "show", f"{short}:1").json["digest"] == first.digest
    assert base in fetches

    own = registry.unique_layer()
    second = registry.push(f"{name}:2", base, own, docker=True)
    fetches = registry.Fetches()
    assert alice.croft("image", "pull", second, "second").json["digest"] == second.digest
    assert own in fetches and base not in fetches and registry.busybox() not in fetches


def test_a_private_image_needs_the_login_which_stays_nowhere(alice, bob):
    image = registry.push(registry.unique_name("team"), {"private": "only-in-this-image"})
    key, traces = alice.key(), Traces()
    with Laptop() as laptop:
        laptop.login(key)
        refusal = laptop.croft("image", "pull", image, check=False).error
        assert refusal["code"] == "forbidden" and "croft registry login" in refusal["message"]
        laptop.croft("registry", "login", registry.HOST, "-u", registry.USER, "--password-stdin",
                     input=registry.PASSWORD + "\n")
        pulled = laptop.croft("image", "pull", image).json
    assert pulled["digest"] == image.digest and traces.have("only-in-this-image")
    traces.assert_lack_the_login(Build(key, {"id": pulled["build"], "name": image.reference}))
    pull(bob, image).assert_fails("forbidden", "needs a login")


@pytest.mark.parametrize("kind, words", [
    ("corrupt", "wrong digest"), pytest.param("cut", "connection was cut", marks=pytest.mark.slow)])
def test_a_bad_download_leaves_nothing(alice, image, layer, kind, words):
    with registry.fault(kind, layer):
        build = pull(alice.key(), image)
        build.assert_fails("unavailable", words, image.reference)
    build.assert_left_nothing()


def test_a_pull_shows_its_bytes_outlives_its_client_and_can_be_cancelled(alice, image, layer):
    def find():
        return [each for each in alice.call("ListBuilds") if each["name"] == image.reference]

    with registry.fault("stall", layer):
        with alice.popen("croft", "image", "pull", image, stderr=subprocess.DEVNULL) as client:
            try:
                wait_for(find, "the pull")
            finally:
                client.kill()
        build = Build(alice, *find())
        wait_until_halfway(build)
        assert build.describe()["total"] == len(layer.blob) + len(registry.busybox().blob)
        assert alice.croft("image", "cancel", build.id).json["state"] == "cancelled"
    build.assert_left_nothing()


@pytest.mark.slow
def test_a_tag_is_resolved_once_and_a_digest_names_one_image(alice, image, layer):
    with registry.fault("stall", layer):
        build = pull(alice, image)
        build.wait_until(lambda _: any(image.digest in line for line in build.lines()), "a digest")
        moved = registry.push(image.reference, {"moved": "1"})
    assert build.image()["digest"] == image.digest
    assert pull(alice, image).image()["digest"] == moved.digest

    pinned = f"{image}:latest@{image.digest}"
    assert pull(alice, pinned).image()["digest"] == image.digest
    assert alice.new(image=pinned).exec("ls /unique /moved", check=False).text == "/unique"


@pytest.mark.slow
def test_a_layer_that_comes_twice_is_fetched_for_its_second_place(alice, image, layer):
    pull(alice, image).image()
    twice = registry.push(f"{image}:twice", layer, {"unique": "replaced"}, layer)
    pull(alice, twice).image()
    assert alice.new(image=twice.reference).exec("wc -c </unique").text == str(2 * MIB)


@pytest.mark.slow
def test_refusals_name_their_cause(alice):
    foreign = registry.push(registry.unique_name(), platforms=["arm64", "riscv64"])
    pull(alice, foreign).assert_fails("invalid_request", "linux/amd64")
    pull(alice, f"{foreign}:absent").assert_fails("not_found", "has no image")
    pull(alice, "absent.test/app").assert_fails("unavailable", "cannot be reached")
    pull(alice, "public.test/app").assert_fails("unavailable", "certificate")
    log_in(alice, "wrong")
    build = pull(alice, registry.unique_name("team"))
    build.assert_fails("forbidden", "refused the login")
    build.assert_left_nothing()


@pytest.mark.slow
def test_a_pull_is_under_its_owners_egress(alice, image):
    fetches = registry.Fetches()
    pull(alice, "private.test/app").assert_fails("unavailable", "cannot be reached", "refused")
    for egress in "none", ["other.test"]:
        pull(alice, image, egress=egress).assert_fails("unavailable", "egress")
    assert fetches.paths() == []
    pull(alice, image, egress=[registry.HOST]).image()


@pytest.mark.slow
def test_a_pull_goes_through_the_guests_proxy(alice, image):
    fetches = registry.Fetches()
    with network_settings(GuestProxy="http://other.test:3128"):
        pull(alice, image).image()
    assert set(fetches.paths("CONNECT")) == {"registry.test:443"}


@pytest.mark.slow
def test_a_pull_that_takes_too_long_leaves_nothing(alice, image, layer):
    with registry.fault("stall", layer):
        build = pull(alice, image, timeoutSeconds=20)
        assert "longer timeout" in build.end("failed")["message"]
    build.assert_left_nothing()


@pytest.mark.slow
def test_a_pull_whose_machined_is_killed_leaves_nothing(alice, image, layer, journal):
    with registry.fault("stall", layer):
        build = pull(alice, image)
        wait_until_halfway(build)
        journal.kill("croft-machined.service")
        build.assert_fails("interrupted")
    build.assert_left_nothing()
    pull(alice, image).image()


@pytest.mark.slow
def test_a_pull_whose_snapshotd_is_killed_leaves_nothing(alice, image, layer, journal):
    with registry.fault("stall", layer):
        build = pull(alice, image)
        wait_until_halfway(build)
        # It stays stopped from when it is given the archive.
        alice.call("ListImages")
        os.kill(main_pid("croft-snapshotd.service"), signal.SIGSTOP)
    try:
        build.wait_until(lambda each: "Unpacking" in each["step"], "the unpacking")
    finally:
        journal.kill("croft-snapshotd.service")
    build.end("failed")
    build.assert_left_nothing()
    pull(alice, image).image()


@pytest.mark.slow
def test_a_pull_that_fills_the_hosts_disk_leaves_nothing(alice, settings):
    layer = registry.unique_layer(24 * MIB)
    image = registry.push(registry.unique_name(), layer)
    settings(DiskReserve=0, PoolMax=0)
    with small_filesystem(1024 * MIB):
        with registry.fault("stall", layer):
            build = pull(alice, image)
            wait_until_halfway(build)
            leave_free(8 * MIB)
        assert build.end("failed")["error"] in ("capacity_exceeded", "disk_full")
        leave_free(None)
        build.assert_left_nothing()
