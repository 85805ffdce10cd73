# SPDX-License-Identifier: LGPL-2.1-or-later
"""Volumes and their files with no sandbox, and who may use them."""

import io
import os
import tarfile
from urllib.parse import quote

import pytest

from harness import MANAGER_PATH, BusError, bus, run, wait_for


@pytest.fixture
def volume(alice):
    return alice.croft("volume", "create", "Data_1.x", "--size", "64M").json


def files(user, method, path, rest="files", volume="Data_1.x", query="", **options):
    return user.rest(method, f"/volumes/{volume}/{rest}?path={quote(path)}{query}", **options)


def tar_of(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, kind, target in members:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            archive.addfile(entry)
    return packed.getvalue()


def test_cp_takes_a_tree_there_and_back(alice, volume, folder):
    alice.run("sh", "-ec", r"""mkdir -p tree/empty tree/in; cd tree
        head -c 700000 /dev/urandom >in/f
        ln in/f hard; ln -s in/f link; ln -s /nowhere dangling; echo >"$(printf '\377\n')"
        echo >"$(printf 'e\314\201')"; echo >"$(printf '\303\251')"; : >none; mkfifo fifo
        truncate -s 20M sparse; chmod 750 in; chmod 700 hard; touch -d 2001-02-03 in/f in""",
              cwd=folder)
    for _ in range(2):
        alice.croft("cp", folder / "tree", "@Data_1.x:")
    alice.croft("cp", "@Data_1.x:/tree", folder / "back")
    listing = "find . -mindepth 1 -printf '%p %y %m %n %l %Ts\n' | sort; " \
              "find . -type f -exec md5sum {} + | sort"
    assert run("sh", "-c", listing, cwd=folder / "back").stdout == \
        run("sh", "-c", listing, cwd=folder / "tree").stdout

    alice.croft("cp", "-", "@Data_1.x:deep/er/~", input="piped")
    assert alice.croft("cp", "@Data_1.x:deep/er/~", "-").text == "piped"
    assert alice.croft("cp", "@Data_1.x:tree/link", "-").stdout == \
        (folder / "tree/hard").read_bytes()
    assert alice.croft("cp", "@missing:x", "-", check=False).error["code"] == "not_found"


def test_files_and_folders(alice, volume):
    files(alice, "PUT", "a/b/file", query="&mode=600", body=b"first", expect=200)
    files(alice, "PUT", "/a/../a/b/file", body=b"second!", expect=200)
    entry = files(alice, "GET", "a/b/file", "files/stat").json
    assert (entry["path"], entry["size"], entry["mode"], entry["owner"]) == (
        "/a/b/file", 7, "0600", "1000")
    for existed in (False, True):
        assert alice.rest("POST", "/volumes/Data_1.x/files/mkdir",
                          {"path": "a/c"}).json["existed"] == existed
    alice.rest("POST", "/volumes/Data_1.x/files/move", {"path": "a/b", "to": "a/c/d"}, expect=200)
    assert [each["path"] for each in files(alice, "GET", "/", "files/list",
                                           query="&depth=3").json["entries"]] == [
        "/a", "/a/c", "/a/c/d"]

    for method, path, code in [
            ("GET", "a/b/file", "not_found"), ("GET", "a", "invalid_request"),
            ("PUT", "a", "invalid_request"), ("PUT", "a/c/d/file/x", "invalid_request"),
            ("PUT", "../x", "invalid_request"), ("DELETE", "a", "invalid_request"),
            ("DELETE", "/", "invalid_request"), ("PUT", "x" * 256, "invalid_request")]:
        assert files(alice, method, path).json["code"] == code, (method, path)
    files(alice, "DELETE", "a", query="&recursive=1", expect=200)
    assert alice.call("GetVolume", volume["id"])["used"] == 0


def test_an_upload_that_fails_leaves_the_old_file_and_no_space_taken(alice):
    alice.call("CreateVolume", name="Data_1.x", size="1M")
    files(alice, "PUT", "file", body=b"old", expect=200)
    used = alice.call("GetVolume", "Data_1.x")["used"]
    assert files(alice, "PUT", "file", body=os.urandom(2 << 20)).json["code"] == "disk_full"

    with alice.connect() as connection:
        connection.sendall(b"PUT /api/v1/volumes/Data_1.x/files?path=file HTTP/1.1\r\nHost: x\r\n"
                           b"Content-Length: 900000\r\n\r\n" + bytes(500000))
        wait_for(lambda: alice.call("GetVolume", "Data_1.x")["used"] > used, "the upload to begin")
    wait_for(lambda: alice.call("GetVolume", "Data_1.x")["used"] == used, "its space to be free")
    assert files(alice, "GET", "file").body == b"old"


@pytest.mark.parametrize("archive", [
    tar_of(("../out", tarfile.REGTYPE, "")),
    tar_of(("up", tarfile.SYMTYPE, ".."), ("up/out", tarfile.REGTYPE, "")),
    tar_of(("root", tarfile.SYMTYPE, "/"), ("root/out", tarfile.REGTYPE, "")),
    tar_of(("hard", tarfile.LNKTYPE, "../kept")),
    tar_of(("cut", tarfile.REGTYPE, ""))[:300],
    b"not a tar" * 100,
], ids=["dots", "link", "absolute-link", "hard-link", "cut", "text"])
def test_a_bad_archive_changes_nothing_outside_its_folder(alice, volume, archive):
    files(alice, "PUT", "kept", body=b"x", expect=200)
    assert files(alice, "PUT", "in", "archive", body=archive).json["code"] == "invalid_request"
    assert [each["name"] for each in files(alice, "GET", "/", "files/list").json["entries"]] == [
        "in", "kept"]


def test_names_and_sizes(alice, bob, volume, quota):
    for fields, code in [({"name": "Data_1.x"}, "name_taken"), ({"name": ""}, "invalid_request"),
                         ({"name": "a/b"}, "invalid_request"), ({"name": ".a"}, "invalid_request"),
                         ({"name": volume["id"]}, "invalid_request"),
                         ({"name": "a", "size": "1K"}, "invalid_request")]:
        assert alice.rest("POST", "/volumes", fields).json["code"] == code, fields

    used = bob.rest("GET", "/limits").json["storage"]["used"]
    quota(storage=str(used + (11 << 30)))
    assert bob.call("CreateVolume", name="Data_1.x")["size"] == 10 << 30
    assert bob.rest("POST", "/volumes", {"name": "more"}).json["code"] == "limit_reached"
    assert bob.rest("PATCH", "/volumes/Data_1.x", {"size": "12G"}).json["code"] == "limit_reached"
    bob.call("DeleteVolume", "Data_1.x")
    assert bob.rest("GET", "/limits").json["storage"]["used"] == used


def test_who_may_use_it(alice, bob, volume, sandbox):
    files(alice, "PUT", "file", body=b"secret", expect=200)
    alice.call("CreateVolume", name="other")
    assert bob.call("ListVolumes") == []
    for method, rest in (("GET", ""), ("DELETE", ""), ("GET", "/files?path=file")):
        assert bob.rest(method, f"/volumes/{volume['id']}{rest}").status == 404

    assert files(alice.key(scopes=["read", "manage"]), "GET", "file").status == 403
    assert files(alice.key(scopes=["exec"]), "GET", "file").body == b"secret"
    restricted = alice.key(sandbox=sandbox.id)
    assert files(restricted, "GET", "file").status == 404
    assert restricted.rest("PUT", f"/sandboxes/{sandbox.id}/volumes/Data_1.x",
                           {"path": "/data"}).status == 403
    assert sandbox.exec("croft cp @Data_1.x:file -", check=False).error["code"] == "forbidden"

    assert alice.call("ListVolumes", callerReach="own") == []
    own = alice.call("CreateVolume", name="own", callerReach="own")
    assert [each["id"] for each in alice.call("ListVolumes", callerReach="own")] == [own["id"]]
    with pytest.raises(BusError, match="There is no volume"):
        bus.call("alice", MANAGER_PATH, "Fleet", "CreateSandbox", [""],
                 {"volumes": ["other:/data"], "callerReach": "own"})
