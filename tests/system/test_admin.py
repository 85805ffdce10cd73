# SPDX-License-Identifier: LGPL-2.1-or-later
"""The administrator's side: croftctl, who may call what, and admission."""

import gzip
import os
import pty
import subprocess
from pathlib import Path

import pytest

from harness import (IMAGE_ARCHIVE, BusError, archive, run, status, systemctl, wait_for,
                     wait_for_pool)
from harness.leftovers import STORE, assert_nothing_is_left_over, store_items

GIB = 1 << 30
BAD_SETTINGS = Path("/etc/croft/croft.conf.d/90-bad.conf")
POLKIT_RULE = Path("/etc/polkit-1/rules.d/10-croft-test.rules")


def findings(result):
    return {finding["check"]: finding for finding in result.json["findings"]}


def images(root):
    return {image["name"]: image for image in root.croftctl("image", "list").json["images"]}


def error_of(call, *arguments, **options):
    """The last word of the name of a bus call's error, or None."""
    try:
        call(*arguments, **options)
    except BusError as error:
        return error.name.rpartition(".")[2]
    return None


def on_a_terminal(root, *arguments):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as output:
        root.croftctl(*arguments, stdout=output)
        print("END", file=open(theirs, "w", closefd=False), flush=True)
        return b"".join(iter(terminal.readline, b"END\r\n")).decode()


@pytest.fixture
def spare(root):
    """The name of an image that is removed after the test."""
    yield "spare"
    root.croftctl("image", "rm", "spare", check=False)


def test_doctor_makes_a_clone_and_gives_each_warning_its_fix(root):
    result = root.croftctl("doctor")
    checks = findings(result)
    assert result.json["ok"] and checks["clone"]["level"] == "ok"
    assert (checks["kvm"]["level"] == "ok") == (status()["accelerator"] == "kvm")
    for finding in checks.values():
        assert bool(finding.get("fix")) == (finding["level"] != "ok"), finding
    assert_nothing_is_left_over()


def test_doctor_names_what_is_wrong_with_the_host(root, settings):
    settings(DefaultImage="missing", DiskReserve="1000T", QemuUserFirst=1000)
    result = root.croftctl("doctor", check=False)
    checks = findings(result)
    assert (result.status, result.json["ok"]) == (1, False)
    assert {name for name in checks if checks[name]["level"] == "error"} == {
        "image", "capacity", "users"}
    assert checks["image"]["fix"] == "croftctl image build missing"


def test_doctor_names_the_line_that_keeps_the_service_down(root, journal):
    journal.expect(f"croft-machined.*(status=78|Failed|{BAD_SETTINGS})")
    BAD_SETTINGS.write_text("[Croft]\nPoolSize=many\n")
    try:
        results = [root.croftctl("doctor", check=False)]
        systemctl("restart", "croft-machined", check=False)
        results.append(root.croftctl("doctor", check=False))
        refusals = [root.croftctl("status", check=False), root.croft("list", check=False)]
        systemctl("stop", "croft-snapshotd")
        assert root.croftctl("image", "list").json["images"]
    finally:
        BAD_SETTINGS.unlink()
        systemctl("restart", "croft-machined")
    assert any(str(entry).startswith(f"<3> croft-machined.service: {BAD_SETTINGS}:2:")
               for entry in journal.entries())
    for result in results:
        assert result.status == 1
        assert f"{BAD_SETTINGS}:2:" in findings(result)["settings"]["message"]
    for refusal in refusals:
        assert refusal.status != 0
        assert b"mistake in the host's settings" in refusal.stdout + refusal.stderr


def test_status_counts_what_is_promised(root, alice):
    def change():
        after = root.croftctl("status").json
        return (*(after["sandboxes"][state] - before["sandboxes"][state]
                  for state in ("running", "stopped")),
                *((after[kind]["committed"] - before[kind]["committed"]) / GIB
                  for kind in ("memory", "disk")))

    before = root.croftctl("status").json
    assert before["type"] == "status" and before["fastPath"]
    sandbox = alice.new()
    assert change() == (1, 0, 1, 10)
    sandbox.call("Stop")
    assert change() == (0, 1, 0, 10)
    sandbox.delete()
    assert change() == (0, 0, 0, 0)


def test_doctor_fails_without_the_fast_path(root, settings):
    settings(FastPath="no")
    result = root.croftctl("doctor", check=False)
    [error] = [each for each in result.json["findings"] if each["level"] == "error"]
    assert (result.status, error["check"]) == (1, "clone") and "FastPath" in error["fix"]


def test_the_pool_has_the_size_that_was_set(root, settings):
    settings(PoolSize=1)
    wait_for_pool()
    pool, = root.croftctl("pool").json["pools"]
    assert [pool[field] for field in ("image", "size", "state", "ready", "target")] == [
        "base", "tiny", "ready", 1, 1]
    assert on_a_terminal(root, "pool").split()[:10] == (
        "IMAGE SIZE STATE READY BLANK TARGET base tiny ready 1".split())
    assert "Fast path: on" in on_a_terminal(root, "status")


def test_gc_removes_only_what_nothing_refers_to(root, shared_sandbox):
    assert systemctl("is-active", "croft-gc.timer") == "active"
    for collect in (lambda: root.croftctl("gc"), lambda: run("systemctl", "start", "croft-gc")):
        rubbish = STORE / ("0" * len(shared_sandbox.id))
        rubbish.mkdir()
        (rubbish / "disk.qcow2").write_bytes(b"left by a crash")
        collect()
        assert not rubbish.exists()
    assert root.croftctl("gc").json.keys() == {"type", "items", "bytes"}
    assert_nothing_is_left_over()
    assert shared_sandbox.sh("echo here") == "here"


def test_an_image_is_imported_replaced_and_removed(root, alice, spare, folder):
    def offered():
        return {image["name"]: image["id"] for image in alice.rest("GET", "/images").json["images"]}

    (folder / "image.tar").write_bytes(archive.image())
    first = root.croftctl("image", "import", spare, folder / "image.tar").json
    assert images(root)[spare]["id"] == first["id"]
    wait_for(lambda: offered().get(spare) == first["id"], "the image to be offered")

    second = root.croftctl("image", "import", spare, "-", input=gzip.compress(archive.image())).json
    wait_for(lambda: offered()[spare] == second["id"] != first["id"], "its replacement")

    root.croftctl("image", "rm", spare)
    wait_for(lambda: spare not in offered(), "its withdrawal")
    assert root.croftctl("image", "rm", spare, check=False).status == 3
    assert alice.croft("new", "--image", spare, check=False).error["code"] == "not_found"
    wait_for(lambda: not store_items() & {first["id"], second["id"]}, "its files to go")


def test_a_bad_archive_leaves_the_old_image(root, spare):
    old = root.croftctl("image", "import", spare, "-", input=archive.image()).json
    for bad, cause in [(b"text", "archive"), (archive.image()[:4000], "archive"),
                       (archive.image(manifest=b"[Image]\nVersion=2\n"), "ersion"),
                       (archive.image(extra=b""), "extra")]:
        result = root.croftctl("image", "import", spare, "-", input=bad, check=False)
        assert result.status == 2 and cause in result.error["message"]
    assert images(root)[spare]["id"] == old["id"]


def test_image_build_adds_what_the_builder_wrote(root, spare, folder):
    # The real builder needs a mirror, which this host cannot reach.
    builder = folder / "croft-build-image"
    builder.write_text('#!/bin/sh\ncp "$1" "$2"\n')
    builder.chmod(0o755)
    (folder / "recipe").write_bytes(archive.image())
    (folder / "tmp").mkdir()
    environment = {"PATH": f"{folder}:{os.environ['PATH']}", "TMPDIR": str(folder / "tmp")}
    built = root.croftctl("image", "build", spare, folder / "recipe", env=environment).json
    assert images(root)[spare]["id"] == built["id"]

    failed = root.croftctl("image", "build", spare, "no-such-recipe", check=False,
                           env={"TMPDIR": environment["TMPDIR"]})
    assert failed.status == 1 and b"no-such-recipe" in failed.stderr
    assert images(root)[spare]["id"] == built["id"] and not any((folder / "tmp").iterdir())


def test_image_build_without_a_name_builds_the_default_image_and_the_builder(root, spare, folder):
    # It fails the second time, so that the host keeps its builder.
    builder = folder / "croft-build-image"
    builder.write_text(f'#!/bin/sh\necho "$@" >>{folder}/calls\ncp {folder}/image "$4"\n')
    builder.chmod(0o755)
    (folder / "image").write_bytes(archive.image())
    BAD_SETTINGS.write_text(f"DefaultImage={spare}\n")
    try:
        root.croftctl("image", "build", "--distribution", "debian-12", check=False,
                      env={"PATH": f"{folder}:{os.environ['PATH']}"})
    finally:
        BAD_SETTINGS.unlink()
    assert spare in images(root)
    assert [line.split()[:-1] for line in (folder / "calls").read_text().splitlines()] == [
        ["--distribution", "debian-12", spare], ["builder"]]


@pytest.mark.slow
def test_a_sandbox_outlives_its_image(root, alice, spare):
    image = root.croftctl("image", "import", spare, IMAGE_ARCHIVE).json
    sandbox = alice.new(image=spare)
    sandbox.sh("echo kept >note")
    root.croftctl("image", "rm", spare)
    root.croftctl("gc")
    sandbox.call("Reboot")
    assert sandbox.sh("cat note") == "kept"
    sandbox.delete()
    wait_for(lambda: root.croftctl("gc") and image["id"] not in store_items(), "its files", 120)


@pytest.mark.parametrize("words", ["doctor", "status", "pool", "gc", "image list", "image rm base",
                                   "image build base", "image import base /dev/null"])
def test_croftctl_is_for_the_administrator(alice, carol, words):
    for user in (alice, carol):
        result = user.croftctl(*words.split(), check=False)
        assert (result.status, result.error["code"]) == (5, "forbidden")


def test_the_bus_lets_only_the_right_users_knock(alice, carol):
    assert error_of(carol.call, "ListSandboxes") == "AccessDenied"
    assert error_of(alice.busctl, "call", "org.croft.Snapshot1", "/org/croft/Snapshot1",
                    "org.croft.Snapshot1.Manager", "ListImages") == "AccessDenied"
    for name in ("org.croft.Machine1", "org.croft.Snapshot1"):
        assert error_of(alice.busctl, "call", "org.freedesktop.DBus", "/org/freedesktop/DBus",
                        "org.freedesktop.DBus", "RequestName", "su", name, 4) == "AccessDenied"


def test_an_owner_cannot_act_for_others(alice):
    for method in ("SaveAll", "Drain", "Undrain"):
        assert error_of(alice.call, method) == "Forbidden"
    assert error_of(alice.call, "ListSandboxes", allOwners=True) == "Forbidden"
    assert error_of(alice.busctl, "call", "org.croft.Machine1", "/org/croft/Machine1",
                    "org.croft.Machine1.Manager", "ListSandboxes", "a{sv}",
                    1, "caller", "(uu)", 0, 1) == "Forbidden"


def test_a_polkit_rule_gives_and_takes_at_every_door(alice, bob):
    def bob_may_manage():
        return error_of(bob.call, "DeleteSnapshot", "none") == "NotFound"

    POLKIT_RULE.write_text("""polkit.addRule(function (action, subject) {
        if (action.id == "org.croft.administer" && subject.user == "alice") return "yes";
        if (action.id == "org.croft.manage-sandboxes" && subject.user == "bob") return "no";
    });""")
    try:
        wait_for(lambda: alice.croftctl("status", check=False).status == 0, "the rule to count")
        wait_for(lambda: not bob_may_manage(), "bob to be refused")
        assert bob.rest("POST", "/sandboxes", {}, expect=403).json["code"] == "forbidden"
        assert bob.croft("list").json["sandboxes"] == []
    finally:
        POLKIT_RULE.unlink()
    wait_for(bob_may_manage, "the rule to go")


@pytest.mark.parametrize("setting, value", [
    ("MemoryOvercommit", "0.0001"), ("MemoryReserve", "1000T"),
    ("DiskOvercommit", "0.0001"), ("DiskReserve", "1000T")])
def test_a_host_that_is_short_refuses_and_harms_nothing(alice, shared_sandbox, settings, setting,
                                                        value):
    stopped, = shared_sandbox.fork()
    stopped.call("Stop")
    before = alice.croft("list").json["sandboxes"]
    settings(**{setting: value})

    refused = [alice.rest("POST", "/sandboxes", {}), shared_sandbox.rest("POST", "/fork", {})]
    if setting != "DiskOvercommit":
        refused.append(stopped.rest("POST", "/resume", {}))
    for response in refused:
        assert (response.status, response.json["code"]) == (503, "capacity_exceeded")
        assert setting in response.json["message"] and response.json["retryable"]
    assert alice.croft("run", "--", "true", check=False).error["code"] == "capacity_exceeded"

    assert [(each["id"], each["state"], each["hasSavedMemory"]) for each in before] == [
        (each["id"], each["state"], each["hasSavedMemory"])
        for each in alice.croft("list").json["sandboxes"]]
    assert shared_sandbox.sh("echo here") == "here"


def test_creates_at_once_do_not_pass_the_limit(alice, settings):
    memory = status()["memory"]
    settings(MemoryOvercommit=(memory["committed"] + 2.5 * GIB) / memory["total"])
    creates = [alice.popen("croft", "new", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
               for _ in range(5)]
    assert sorted(create.wait() for create in creates) == [0, 0, 6, 6, 6]


def test_no_sandbox_may_have_more_memory_than_the_host(alice):
    size = (status()["memory"]["total"] // GIB + 1) * GIB
    assert error_of(alice.new, memory=size) == "CapacityExceeded"
