# SPDX-License-Identifier: LGPL-2.1-or-later
"""What croft and the SDKs send of a folder. The host is a recorder, so nothing is built."""

import json
import os
import socket
import tarfile
from pathlib import Path

import pytest

from harness import sdk
from harness.build_recorder import build_recorder

CASES = json.loads(Path(__file__).with_name("dockerignore.json").read_text())["cases"]
DOCKERFILE = ".croft.Dockerfile"
OWN = [f"{DOCKERFILE}.dockerignore", DOCKERFILE]
PROGRAMS = {"typescript": [sdk.NODE, "contexts.mjs"], "old-node": ["node", "contexts.mjs"],
            "asyncio": [*sdk.PYTHON, "contexts.py"],
            "blocking": [*sdk.PYTHON, "contexts_blocking.py"]}
LARGE_BYTES = 400 << 20


@pytest.fixture(scope="module")
def project():
    with sdk.scenarios() as folder:
        yield folder


@pytest.fixture(params=["croft", "typescript", "blocking",
                        pytest.param("asyncio", marks=pytest.mark.slow),
                        pytest.param("old-node", marks=pytest.mark.slow)])
def client(request):
    return request.param


@pytest.fixture
def send(alice, project, client):
    """Takes builds, each with a context and perhaps a file or a dockerfile.

    Gives the tar of each, or the message of its error.
    """
    def with_croft(name, context, file=None, dockerfile=None, *, before):
        flags = ["-f", file or "-"] if file or dockerfile else []
        done = alice.run(*before, "croft", "image", "build", name, context, *flags, "--detach",
                         input=dockerfile, env=recorder.env, check=False)
        return done.error["message"] if done.status else None

    def run(*builds, before=()):
        builds = [{"name": f"n{i}", **build} for i, build in enumerate(builds)]
        errors = ([with_croft(**build, before=before) for build in builds] if client == "croft" else
                  alice.run(*before, *PROGRAMS[client], input=json.dumps(builds, default=str),
                            cwd=project, env=sdk.PYTHON_ENV | recorder.env).lines)
        arrived = {each.query["name"]: each for each in recorder.builds}
        recorder.builds.clear()
        assert [error is None for error in errors] == [each["name"] in arrived for each in builds]
        assert all(each.query["file"] == DOCKERFILE for each in arrived.values())
        return [error or tarfile.open(fileobj=arrived[build["name"]].body)
                for build, error in zip(builds, errors, strict=True)]

    with build_recorder() as recorder:
        yield run


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


def names(tar):
    """Without the two that are always last."""
    assert not isinstance(tar, str), tar
    assert tar.getnames()[-2:] == OWN
    return tar.getnames()[:-2]


def dockerfile_of(tar):
    return tar.extractfile(DOCKERFILE).read().decode()


def test_the_shared_table(send, folder):
    sent = send(*({"dockerfile": "FROM a", "context": fill(folder / str(i), {
        **dict.fromkeys(case.get("sent", []) + case.get("ignored", []), ""),
        ".dockerignore": case["ignore"]})} for i, case in enumerate(CASES)))

    for case, tar in zip(CASES, sent, strict=True):
        if "badLine" in case:
            assert ".dockerignore" in tar and f", line {case['badLine']}: " in tar
            continue
        found = set(names(tar))
        folders = {str(parent) for name in found for parent in Path(name).parents} - {"."}
        assert found >= {*case["sent"], *folders} and not found & {*case["ignored"]}, case["name"]


def test_an_ignored_folder_is_sent_only_for_what_is_in_it(send, folder):
    fill(folder, {".dockerignore": "*\n!**/keep", "a/b/keep": "", "a/c/x": "", "a/keep": "",
                  "b/x": "", "keep": ""})
    [tar] = send({"context": folder, "dockerfile": "FROM a"})
    assert names(tar) == ["a", "a/b", "a/b/keep", "a/keep", "keep"]


def test_where_the_dockerfile_and_its_rules_come_from(send, folder):
    app = fill(folder / "app", {"Dockerfile": "FROM usual", ".dockerignore": "a\n*ocker*", "a": "",
                                "b": "", DOCKERFILE: "FROM stray"})
    fill(folder, {"ci/test": "FROM outside", "ci/test.dockerignore": "*\n!a".encode("utf-16"),
                  "ci/plain": "FROM plain", "pod/Containerfile": "FROM pod", "none/a": ""})
    (folder / "link").symlink_to("app")
    *tars, no_file, no_folder, no_dockerfile, no_path = send(
        {"context": app}, {"context": folder / "link"}, {"context": app, "dockerfile": "FROM é"},
        {"context": app, "file": folder / "ci/test"}, {"context": app, "file": folder / "ci/plain"},
        {"context": folder / "pod"}, {"context": app, "file": folder / "missing"},
        {"context": folder / "gone", "dockerfile": "FROM a"}, {"context": folder / "none"},
        {"context": "", "dockerfile": "FROM a"})

    assert [(dockerfile_of(tar), names(tar)) for tar in tars] == [
        ("FROM usual", ["b"]), ("FROM usual", ["b"]), ("FROM é", ["b"]), ("FROM outside", ["a"]),
        ("FROM plain", ["b"]), ("FROM pod", ["Containerfile"])]
    assert sorted(tars[0].extractfile(OWN[0]).read().decode().split()) == sorted(OWN)
    assert "missing" in no_file and "gone" in no_folder and "no Dockerfile" in no_dockerfile
    assert "Cannot read" in no_path


def test_entries_keep_their_kind_and_become_roots(send, folder, client):
    long_name, data = "é" * 100 + "/" + "n" * 200, os.urandom(700_001)
    fill(folder, {"run": "#!/bin/sh", long_name: data, "a b\n日": ""})
    os.chown(folder / "run", 1234, 1234)
    (folder / "run").chmod(0o4755)
    os.utime(folder / "run", (0, 1_000_000_000))
    os.link(folder / long_name, folder / "hard")
    (folder / "empty").mkdir()
    (folder / "out").symlink_to("/etc")
    (folder / "broken").symlink_to("x" * 150)
    os.mkfifo(folder / "pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
    [tar] = send({"context": folder, "dockerfile": "FROM a"})

    assert names(tar) == ["a b\n日", "broken", "empty", "hard", "out", "pipe", "run", "é" * 100,
                          long_name]
    assert {(each.uid, each.gid) for each in tar} == {(0, 0)}
    assert {each.uname for each in tar} <= {"", "root"}
    entry = tar.getmember
    assert (entry("run").mode, entry("run").mtime) == (0o4755, 1_000_000_000)
    assert entry("empty").isdir() and entry("pipe").isfifo() and entry("out").issym()
    assert (entry("out").linkname, entry("broken").linkname) == ("/etc", "x" * 150)
    assert tar.extractfile(long_name).read() == tar.extractfile("hard").read() == data

    fill(folder, {os.fsdecode(b"caf\xe9"): "x"})
    [tar] = send({"context": folder, "dockerfile": "FROM a"})
    if client in ("typescript", "old-node"):
        assert "Cannot read" in tar
    else:
        assert os.fsdecode(b"caf\xe9") in names(tar)


def test_what_cannot_be_read_is_an_error_unless_it_is_ignored(send, folder):
    def context(name, rules, locked):
        top = fill(folder / name, {"a": os.urandom(1 << 20), "key": "k", "private/a": "",
                                   ".dockerignore": rules})
        (top / locked).chmod(0o700)
        return {"context": top, "dockerfile": "FROM a"}

    broken = context("broken", "", "a")
    (broken["context"] / ".dockerignore").unlink()
    (broken["context"] / ".dockerignore").symlink_to("elsewhere")
    *ignored, file, inner, rules, link, latin, huge = send(
        context("1", "key", "key"), context("2", "private\n!**/x", "private"),
        context("3", "", "key"), context("4", "", "private"), context("5", "", ".dockerignore"),
        broken, context("6", b"cl\xe9", "a"), context("7", "a\n" * (1 << 20), "a"))

    assert [len(names(tar)) for tar in ignored] == [4, 3]
    for message, part in ((file, "3/key"), (inner, "4/private"), (rules, "5/.dockerignore"),
                          (link, "broken/.dockerignore"), (latin, "UTF-8"), (huge, "more than")):
        assert part in message


@pytest.mark.slow
def test_a_large_context_is_sent_in_flat_memory(send, folder):
    (folder / "context").mkdir()
    with open(folder / "context/large", "wb") as file:
        file.truncate(LARGE_BYTES)
    measure = ("import resource as r, subprocess as s, sys; s.run(sys.argv[2:], check=True);"
               "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], 'w'))")
    [tar] = send({"context": folder / "context", "dockerfile": "FROM a"},
                 before=["python3", "-c", measure, folder / "peak"])
    assert tar.getmember("large").size == LARGE_BYTES
    assert int((folder / "peak").read_text()) * 1024 < LARGE_BYTES / 2
