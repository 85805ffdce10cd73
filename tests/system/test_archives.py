# SPDX-License-Identifier: LGPL-2.1-or-later
"""What leaves and enters the store: archives, shared snapshots, and files of a stopped sandbox."""

import hashlib
import io
import json
import lzma
import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import archive, run, wait_for
from harness.leftovers import assert_nothing_is_left_over, units

MEMORY = {"parts": {"memory/devices": b"devices", "memory/ram": b"ram"},
          "notes": {"variable:TOKEN": "x"}, "Properties": {"format": "1"}, "Signature": "0" * 64}
TREE = r"""mkdir -p tree/empty && cd tree && seq 50000 >script && chmod 755 script &&
    ln script twin && ln -s /etc/hostname link && truncate -s 1G sparse && echo end >>sparse &&
    for name in '日本 😀' 'a+b%2F#?' x:y ./-rf "$(printf 'new\nline')" "$(printf '\377')"; do
        echo "$name" >"$name"
    done"""


def snapshots(user):
    return {each["name"]: each for each in user.croft("snapshot", "list").json["snapshots"]}


def take_in(user, data, *flags, **options):
    return user.croft("snapshot", "import", "-", *flags, input=data, **options)


def exported_parts(user, name):
    data = user.croft("snapshot", "export", name, "-").stdout
    with tarfile.open(fileobj=io.BytesIO(data)) as members:
        return {member.name.rpartition("/")[0] or member.name: members.extractfile(member).read()
                for member in members}


def link(name, kind, target):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, str(target)
    return member


def test_memory_and_disk_travel_in_one_archive(alice, bob, folder):
    source = alice.new(env={"TOKEN": "travels"})
    source.sh("echo disk >note; echo memory >/dev/shm/note")
    pid = source.exec("sleep 1000", flags=["--detach"]).json["pid"]
    alice.croft("snapshot", "save", source, "whole", "--memory", "-l", "stage=built")
    alice.croft("snapshot", "export", "whole", folder / "whole.tar")
    assert (folder / "whole.tar").stat().st_mode & 0o777 == 0o600
    alice.croft("snapshot", "rm", "whole")
    source.delete()

    with open(folder / "whole.tar", "rb") as file:
        imported = bob.croft("snapshot", "import", "-", stdin=file).json
    assert (imported["name"], imported["labels"]) == ("whole", {"stage": "built"})
    assert imported["hasMemory"] and not imported.get("memoryDropped")
    copy = bob.new(fromSnapshot="whole")
    assert copy.sh(f"cat note /dev/shm/note; kill -0 {pid} && echo $TOKEN").split() == [
        "disk", "memory", "travels"]


@pytest.mark.slow
def test_a_disk_boots_after_a_journey_through_a_pipe(alice, bob, sandbox):
    digest = sandbox.sh("head -c 20M /dev/urandom | tee data | sha256sum")
    sandbox.call("Snapshot", name="disk")
    with alice.popen("croft", "snapshot", "export", "disk", "-", stdout=subprocess.PIPE) as export:
        bob.croft("snapshot", "import", "-", "--name", "mine", stdin=export.stdout)
    assert export.returncode == 0
    assert bob.new(fromSnapshot="mine").sh("sha256sum <data") == digest


def test_an_archive_written_from_the_documents_is_taken(alice):
    assert take_in(alice, archive.snapshot()).json["name"] == "crafted"
    assert take_in(alice, archive.snapshot(), check=False).error["code"] == "name_taken"
    take_in(alice, lzma.compress(archive.snapshot()), "--name", "packed")
    parts = exported_parts(alice, "packed")
    assert {name: parts[name] for name in archive.PARTS} == archive.PARTS


def test_memory_from_another_host_is_only_for_root(alice, root):
    imported = take_in(alice, archive.snapshot(**MEMORY)).json
    assert imported["memoryDropped"] and not imported["hasMemory"]
    assert b"TOKEN" not in exported_parts(alice, "crafted")["manifest"]
    assert take_in(root, archive.snapshot(**MEMORY)).json["hasMemory"]


def test_signed_memory_cannot_be_altered(alice, root):
    take_in(root, archive.snapshot(**MEMORY))
    manifest = exported_parts(root, "crafted")["manifest"].decode()
    signed = {key: json.loads(value)
              for key, value in re.findall(r"^(Notes|Signature)=(.*)", manifest, re.MULTILINE)}
    for name, parts, kept in [("same", {}, True), ("other", {"memory/devices": b"DEVICES"}, False)]:
        again = archive.snapshot(**MEMORY | signed | {"parts": MEMORY["parts"] | parts})
        assert take_in(alice, again, "--name", name).json["hasMemory"] == kept


def test_a_damaged_or_hostile_archive_is_refused_and_leaves_nothing(alice, folder):
    good = archive.snapshot()
    first, *extents, last = archive.snapshot_members()
    secret, planted = folder / "secret", folder / "planted"
    secret.write_text("the host's own")
    cases = [
        (b"", "archive"),
        (b"not an archive" * 100, "archive"),
        (good[:good.index(b"no disk") + 100], "archive"),
        (archive.tar([first, *extents]), "cut short"),
        (good.replace(b"no disk", b"No disk", 1), "checksum of disk.raw"),
        (good.replace(b'"cpus": "1"', b'"cpus": "2"'), "checksum of manifest"),
        (archive.image(), "manifest"),
        (archive.snapshot(Version=2), "ersion"),
        (archive.tar([first, *extents, extents[0], last]), "out of order"),
        (archive.tar([first, (f"../../../../..{planted}", b"x"), *extents, last]), "does not list"),
        (archive.tar([first, (str(planted), b"x"), *extents, last]), "does not list"),
        (archive.tar([first, link(extents[0][0], tarfile.SYMTYPE, secret), last]), "kernel"),
        (archive.tar([first, link(extents[0][0], tarfile.LNKTYPE, secret), last]), "kernel"),
        (archive.snapshot(**MEMORY | {"parts": {"memory/../../planted": b"x"}}), "no place"),
        (archive.snapshot(sizes={"disk.raw": 1 << 60}), "size of"),
        (archive.snapshot(sizes={"disk.raw": 10}), "out of range"),
        (archive.snapshot(notes={"cpus": "100000"}), "cpus"),
        (archive.snapshot(notes={"name": "../up"}), "name"),
        (archive.snapshot(notes={"label:a b\n": "x"}), "label"),
    ]
    for number, (data, cause) in enumerate(cases):
        answer = alice.rest("POST", "/snapshots/import", body=data).json
        assert answer.get("code") == "invalid_request" and cause in answer["message"], (number,
                                                                                        answer)
    assert not snapshots(alice) and not planted.exists()
    assert_nothing_is_left_over()


def test_a_disk_that_names_a_host_file_stays_plain_bytes(alice, folder):
    (folder / "secret").write_text("the host's own".ljust(512))
    run("qemu-img", "create", "-f", "qcow2", "-o", "cluster_size=512", "-F", "raw", "-b",
        folder / "secret", folder / "disk")
    disk = (folder / "disk").read_bytes()
    take_in(alice, archive.snapshot(parts={"disk.raw": disk}))
    assert exported_parts(alice, "crafted")["disk.raw"].rstrip(b"\0") == disk.rstrip(b"\0")


def test_an_import_runs_without_privileges_and_ends_with_its_client(alice):
    def job_status():
        found = run("pgrep", "--exact", "croft-job", check=False).text
        return found and Path(f"/proc/{found}/status").read_text()

    wait_for(lambda: not units("croft-job@*"), "earlier jobs to end")
    with alice.popen("croft", "snapshot", "import", "-", stdin=subprocess.PIPE) as client:
        try:
            client.stdin.write(archive.snapshot()[:3000])
            client.stdin.flush()
            fields = dict(line.split(":\t") for line in wait_for(job_status, "a job").splitlines())
        finally:
            client.kill()
    assert "0" not in fields["Uid"].split() and int(fields["CapBnd"], 16) == 0
    assert_nothing_is_left_over()
    assert not snapshots(alice)


def test_an_import_leaves_the_disks_reserve_alone(alice, settings):
    room = os.statvfs("/var/lib/croft")
    settings(DiskReserve=2 * room.f_blocks * room.f_frsize)
    assert take_in(alice, archive.snapshot(), check=False).error["code"] == "capacity_exceeded"


@pytest.mark.slow
def test_a_shared_disk_arrives_without_variables_and_outlives_its_source(alice, bob):
    source = alice.new(env={"TOKEN": "stays"})
    source.sh("echo shared >note")
    source.call("Snapshot", name="gift")
    share = alice.croft("snapshot", "share", "gift").json
    assert "disk" in share["warning"] and snapshots(alice)["gift"]["shared"]
    assert not snapshots(bob)

    assert not bob.croft("snapshot", "accept", share["code"], "--name", "mine").json["shared"]
    alice.croft("snapshot", "rm", "gift")
    source.delete()
    assert bob.croft("snapshot", "accept", share["code"], check=False).status == 3
    assert bob.new(fromSnapshot="mine").sh("cat note; echo ${TOKEN-none}").split() == [
        "shared", "none"]


def test_a_code_can_be_replaced_and_revoked(alice, bob):
    def accept(code, name):
        return bob.croft("snapshot", "accept", code, "--name", name, check=False).status

    take_in(alice, archive.snapshot())
    for verb in ("share", "unshare", "rm"):
        assert bob.croft("snapshot", verb, snapshots(alice)["crafted"]["id"],
                         check=False).status == 3
    old, new = (alice.croft("snapshot", "share", "crafted").json["code"] for _ in range(2))
    assert (accept(old, "a"), accept(new, "b"), accept(new, "b")) == (3, 0, 4)
    alice.croft("snapshot", "unshare", "crafted")
    assert (accept(new, "c"), accept("", "d")) == (3, 3)
    assert exported_parts(bob, "b")["disk.raw"] == archive.PARTS["disk.raw"]


def test_memory_is_not_shared(root):
    take_in(root, archive.snapshot(**MEMORY))
    refusal = root.croft("snapshot", "share", "crafted", check=False).error
    assert refusal["code"] == "invalid_request" and "memory" in refusal["message"]


def test_files_come_out_of_a_stopped_sandbox_as_out_of_a_running_one(alice, bob, sandbox, folder):
    def listing(name):
        return sorted(run("find", ".", "-mindepth", "1", "-printf", r"%p %y %m %n %l\0",
                          cwd=folder / name).stdout.split(b"\0"))

    sandbox.sh(TREE)
    alice.croft("cp", f"{sandbox}:tree", folder / "running")
    sandbox.sh("echo unsynced >last; ln -s /etc/passwd absolute")
    passwd = sandbox.sh("cat /etc/passwd")
    stopped = sandbox.call("Stop")

    alice.croft("cp", f"{sandbox}:tree", folder / "stopped")
    run("diff", "--recursive", "--no-dereference", folder / "running", folder / "stopped")
    assert listing("stopped") == listing("running")
    assert (folder / "stopped/sparse").stat().st_blocks < 10000
    assert alice.croft("cp", f"{sandbox}:last", "-").text == "unsynced"
    assert alice.croft("cp", f"{sandbox}:absolute", "-").text == passwd
    alice.croft("cp", f"{sandbox}:tree/sparse", folder / "sparse")
    assert (folder / "sparse").stat().st_size == (1 << 30) + 4
    assert (folder / "sparse").stat().st_blocks < 10000

    assert alice.croft("cp", f"{sandbox}:missing", folder / "missing", check=False).status == 3
    assert alice.croft("cp", "/etc/hostname", f"{sandbox}:new", check=False).status == 4
    assert bob.croft("cp", f"{sandbox}:last", "-", check=False).status == 3
    assert sandbox.describe() == stopped
    assert sandbox.call("Resume")["memoryRestored"]


def test_a_long_copy_is_of_the_disk_as_it_was_when_stopped(sandbox):
    sandbox.sh("yes 0123456 | head -c 48M >large")
    sandbox.call("Stop")
    with sandbox.owner.rest_stream("GET", f"/sandboxes/{sandbox}/files?path=large") as download:
        digest = hashlib.sha256(download.read(1024))
        sandbox.call("Resume")
        sandbox.sh("dd if=/dev/zero of=large bs=1M count=48 conv=notrunc,fsync")
        digest.update(download.read())
    assert digest.digest() == hashlib.sha256(b"0123456\n" * (6 << 20)).digest()


def test_files_are_rescued_from_a_sandbox_that_crashed(alice, sandbox):
    # After fsync the file's name is in the filesystem's journal alone.
    sandbox.sh("mkdir work; echo saved | dd of=work/note conv=fsync")
    os.kill(sandbox.qemu_pid(), 9)
    sandbox.wait_for_state("failed")
    assert alice.croft("cp", f"{sandbox}:work/note", "-").text == "saved"
    assert sandbox.state == "failed"
