# SPDX-License-Identifier: LGPL-2.1-or-later
"""Files and folders, into a real guest and out again."""

import io
import os
import random
import shutil
import tarfile
from pathlib import Path
from urllib.parse import quote

import pytest

from harness import wait_for
from harness.memory import flat_memory

MIB = 1024 * 1024
NAMES = ["日本 😀", "a+b%2F#?", "x:y", "-rf", "new\nline", os.fsdecode(b"not-utf8-\xff")]
# What must be the same on both sides.
LISTING = ("find . -mindepth 1 -printf '%p %y %m %l\\n' | LC_ALL=C sort; "
           "find . -type f -exec cksum {} + | LC_ALL=C sort")


@pytest.fixture
def box(shared_sandbox):
    return shared_sandbox


def cp(sandbox, source, destination, *flags, **options):
    """A path that starts with a colon is the sandbox's."""
    paths = [f"{sandbox}{path}" if str(path)[0] == ":" else path for path in (source, destination)]
    return sandbox.owner.croft("cp", *flags, *paths, **options)


def query(path):
    return "?path=" + quote(os.fsencode(path), safe="")


def put(sandbox, path, body, route="/files", **options):
    return sandbox.rest("PUT", route + query(path), body=body, **options)


def get(sandbox, path):
    return sandbox.rest("GET", "/files" + query(path), expect=200).body


def check_round_trip(sandbox, folder):
    """Copies folder/in to the guest and back."""
    def listing(name):
        return sandbox.owner.run("sh", "-c", LISTING, cwd=folder / name).stdout

    cp(sandbox, folder / "in", f":{folder.name}")
    assert sandbox.exec(LISTING, flags=["--cwd", folder.name]).stdout == listing("in")
    cp(sandbox, f":{folder.name}", folder / "out")
    assert listing("out") == listing("in")


def archive_of(*entries):
    """Entries are (name, link's target or None)."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, target in entries:
            entry = tarfile.TarInfo(name)
            if target:
                entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return buffer.getvalue()


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_an_awkward_name_goes_in_and_out(box, folder, name):
    content = os.fsencode(name) + b"\0\xff"
    (folder / name).write_bytes(content)
    cp(box, folder / name, ":names/")
    assert box.exec("cat", f"names/{name}").stdout == content
    assert get(box, f"names/{name}") == content

    put(box, name, content * 2, expect=200)
    cp(box, f":{name}", f"{folder}/out/")
    assert (folder / "out" / name).read_bytes() == content * 2
    box.rest("DELETE", "/files" + query(name), expect=200)
    assert box.rest("GET", "/files" + query(name)).status == 404


def test_a_folder_of_awkward_things_goes_in_and_out(box, folder):
    for name in NAMES:
        (folder / "in" / name).mkdir(parents=True)
        (folder / "in" / name / name).write_bytes(os.fsencode(name))
        (folder / "in" / name / name).chmod(0o755)
        (folder / "in" / name / "link").symlink_to(name)
    (folder / "in" / "empty").mkdir()
    (folder / "in" / ("long" * 60)).touch()
    check_round_trip(box, folder)


@pytest.mark.parametrize("count", [500, pytest.param(20_000, marks=pytest.mark.slow)])
def test_many_small_files(box, folder, count):
    numbers = random.Random(count)
    for n in range(count):
        path = folder / "in" / str(n // 200) / str(n)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(numbers.randbytes(numbers.randrange(2000)))
    with flat_memory(box):
        check_round_trip(box, folder)


@pytest.mark.parametrize("mib", [64, pytest.param(1024, marks=pytest.mark.slow)])
def test_a_large_file(box, folder, mib):
    numbers = random.Random(mib)
    with open(folder / "in", "wb") as file:
        for size in [MIB] * mib + [777]:
            file.write(numbers.randbytes(size))
    with flat_memory(box):
        cp(box, folder / "in", ":large")
        cp(box, ":large", folder / "out")
    box.owner.run("cmp", folder / "in", folder / "out")
    box.sh("rm large")


@pytest.mark.parametrize("mib", [64, pytest.param(4096, marks=pytest.mark.slow)])
def test_a_sparse_file_stays_sparse(box, folder, mib):
    with open(folder / "in", "wb") as file:
        for offset in (5, mib * MIB // 2 - 1, mib * MIB - 5000):
            file.seek(offset)
            file.write(b"island")
        file.truncate(mib * MIB)
    with flat_memory(box):
        cp(box, folder / "in", f":sparse{mib}")
        cp(box, f":sparse{mib}", folder / "out")
    assert box.sh(f"cksum <sparse{mib}") == box.owner.run("sh", "-c", "cksum <in", cwd=folder).text
    box.owner.run("cmp", folder / "in", folder / "out")
    assert int(box.sh(f"stat -c %b sparse{mib}")) < 2048
    assert (folder / "out").stat().st_blocks < 2048


def test_an_upload_that_is_cut_off_leaves_the_old_file(box):
    def agents():
        return int(box.sh("pgrep -cx croft-agent"))

    put(box, "cut/file", b"old", expect=200)
    with box.owner.connect() as connection:
        connection.sendall(f"PUT /api/v1/sandboxes/{box}/files?path=cut/file HTTP/1.1\r\n"
                           f"Host: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
                           f"{4 * MIB:x}\r\n".encode() + b"x" * 4 * MIB + b"\r\n")
        wait_for(lambda: agents() == 2, "the upload to start")
        assert get(box, "cut/file") == b"old"
    wait_for(lambda: agents() == 1, "the upload to end")
    assert box.sh("ls -A cut; cat cut/file") == "file\nold"


def test_an_upload_that_meets_a_full_disk_leaves_the_old_file(sandbox, folder):
    put(sandbox, "full/file", b"old", expect=200)
    sandbox.fill_disk()
    (folder / "file").write_bytes(b"x" * 8 * MIB)

    assert put(sandbox, "full/file", b"new").json["code"] == "disk_full"
    assert cp(sandbox, folder / "file", ":full/file", check=False).error["code"] == "disk_full"
    assert cp(sandbox, f"{folder}/.", ":full", check=False).error["code"] == "disk_full"
    assert sandbox.sh("ls -A full; cat full/file") == "file\nold"


def test_a_script_keeps_its_mode_and_new_folders_are_the_users(box, folder):
    describe = "stat -c '%a %U' new new/deep new/deep/script; new/deep/script"
    script = folder / "script"
    script.write_text("#!/bin/sh\necho one\n")
    script.chmod(0o755)
    cp(box, script, ":new/deep/script")
    assert box.sh(describe).splitlines() == ["755 user"] * 3 + ["one"]
    put(box, "new/deep/script", b"#!/bin/sh\necho two\n", expect=200)
    assert box.sh(describe).splitlines() == ["755 user"] * 3 + ["two"]


def test_files_are_reached_with_the_users_rights(box, folder):
    assert box.rest("GET", "/files?path=/etc/shadow").status == 403
    assert put(box, "/etc/passwd", b"").status == 403
    assert b"root:" in cp(box, ":/etc/shadow", "-", "--user", "root").stdout

    put(box, "mine", b"old", expect=200)
    cp(box, "-", ":/home/user/mine", "--user", "root", input="new")
    assert box.sh("stat -c %U mine; cat mine") == "user\nnew"


@pytest.mark.parametrize("entries", [
    [("../escaped", None)], [("link", ".."), ("link/escaped", None)],
    [("link", "/home/user"), ("link/escaped", None)],
], ids=["dots", "relative-link", "absolute-link"])
def test_an_archive_cannot_leave_its_folder_in_the_guest(box, entries):
    response = put(box, "target", archive_of(*entries), "/archive", expect=400)
    assert "outside" in response.json["message"]
    box.sh("test ! -e escaped")


def test_a_guests_links_lead_no_write_out_of_the_folder_on_the_host(box, folder):
    (folder / "outside").mkdir(mode=0o777)
    (folder / "outside").chmod(0o777)
    box.sh(f"mkdir trap && ln -s {folder}/outside trap/dir && ln -s ../outside/file trap/file")
    cp(box, ":trap/.", folder / "target", check=False)
    # The same names, now as things that would be written through those links.
    box.sh("rm trap/* && mkdir trap/dir && echo x >trap/dir/file && echo x >trap/file")
    cp(box, ":trap/.", folder / "target", check=False)
    assert (folder / "target").is_dir() and not list((folder / "outside").iterdir())


@pytest.mark.parametrize("source, name", [("/proc/sys/kernel/random", "poolsize"),
                                          ("/sys/class/net/lo/statistics", "collisions")])
def test_a_folder_of_the_clients_kernel_arrives_as_cat_gives_it(box, folder, source, name):
    cp(box, source, f":{folder.name}")
    assert get(box, f"{folder.name}/{name}") == Path(source, name).read_bytes() != b""


@pytest.mark.parametrize("folder_mode, owner", [(0o755, "alice"), (0o1777, "root")])
def test_a_download_goes_wherever_a_redirection_does(box, folder, folder_mode, owner):
    target = folder / "roots/file"
    target.parent.mkdir()
    target.parent.chmod(folder_mode)
    target.write_text("longer than the new one")
    shutil.chown(target, owner)
    target.chmod(0o666)
    put(box, "short", b"new")

    assert cp(box, ":missing", target, check=False).status == 3
    assert target.read_text() == "longer than the new one"
    cp(box, ":short", target)
    assert (target.read_text(), target.owner()) == ("new", owner)
    assert not [*target.parent.glob(".croft-*"), *Path("/var/tmp").glob(".croft-*")]
