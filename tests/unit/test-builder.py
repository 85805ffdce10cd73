#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""The jq programs in builder.sh: which images a Dockerfile names, and what buildah has said."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(TOP / "tests/manual"))
import tap  # noqa: E402

PROGRAMS = dict(re.findall(r"^readonly (\w+)='\n(.*?)^'$",
                           (TOP / "src/machine/image/builder.sh").read_text(), re.M | re.S))
SEED = int(os.environ.get("CROFT_TEST_SEED", 1))
NAMES = {"base": "docker.io/library/base:latest", "python:3.12": "docker.io/library/python:3.12",
         "team/app": "docker.io/team/app:latest", "localhost/a": "localhost/a:latest",
         "index.docker.io/b": "docker.io/library/b:latest", "c:5000/d": "c:5000/d:latest",
         "e.test/f/g:1@sha256:00": "e.test/f/g:1@sha256:00"}
PIECES = ["FROM ", "ARG ", " AS ", "COPY ", "--from=", "--mount=", "from=", "$", "${", "}", ":-",
          ":+", "=", "a", "/", ":", "@", ",", "\\", "`", "#", '"', "\n", "\n", " ", "\0", "é"]


def jq(program, text, *flags):
    output = subprocess.run(["jq", "-c", *flags, program], input=text, check=True, timeout=120,
                            capture_output=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def scan(cases):
    """Each is a Dockerfile's text, and the arguments that are given."""
    return jq(PROGRAMS["SCAN"] + ".[] | . as [$text, $given] | $text | named_images($given)",
              json.dumps(cases).encode())


def follow(output, status):
    return jq(PROGRAMS["EXPLAIN"] + PROGRAMS["FOLLOW"], output + b"\n\x1eexit %d\n" % status, "-Rn")


def make_dockerfile(chance):
    """With its arguments, and the images that it names."""
    head, body, given, named, stages = [], [], {}, set(), []

    def mention():
        name, key = chance.choice([*NAMES, *stages]), f"K{len(head)}"
        named.update({name} - set(stages))
        default, value, written = chance.choice([
            ("", None, name), (f"={name}", None, f"${key}"), (f'="{name}"', None, f"${{{key}}}"),
            ("=wrong", name, f"${key}"), ("", None, f"${{{key}:-{name}}}"),
            ("=1", None, f"${{{key}:+{name}}}"), (f"={name[:2]}", None, f"${{{key}}}{name[2:]}")])
        head.append(["ARG", key + default])
        given.update({key: value} if value else {})
        return written

    for _ in range(chance.randint(1, 4)):
        stage = chance.choice(["base", "build", "x"])
        body.append(["FROM", *["--platform=$BUILDPLATFORM"] * chance.randint(0, 1), mention(),
                     chance.choice(["AS", "as"]), stage])
        stages.append(stage)
        body += [["#", "FROM", "comment"], ["COPY", "--from=0", "a", "b"]]
        body.append(chance.choice([lambda: ["COPY", "--chmod=1", f"--from={mention()}", "a", "b"],
                                   lambda: ["RUN", f"--mount=type=bind,from={mention()},ro", "a"],
                                   lambda: ["RUN", "echo", "FROM", "text"]])())
    lines = [chance.choice(["", "  "]) + chance.choice([verb, verb.lower()]) + "".join(
        chance.choice([" ", "\t"] + [" \\\n ", " \\ \n# note\n\n"] * (verb != "#")) + word
        for word in words) for verb, *words in head + body]
    return "\n".join(lines), given, named


def test_the_images_of_a_dockerfile_are_found_however_it_is_written():
    chance = random.Random(SEED)
    cases = [make_dockerfile(chance) for _ in range(100)]
    for (text, _, named), found in zip(cases, scan([case[:2] for case in cases]), strict=True):
        assert {each["written"]: each["name"] for each in found} == {
            name: NAMES[name] for name in named}, text


def test_no_text_fails_the_scan():
    chance = random.Random(SEED)
    cases = [["".join(chance.choices(PIECES, k=chance.randint(0, 30))), {}] for _ in range(1000)]
    assert len(scan(cases)) == len(cases)


def test_a_failed_step_is_named_with_the_end_of_its_own_output():
    *steps, failure = follow(
        b"[1/2] STEP 1/2: FROM a\nearlier\n[1/2] STEP 2/2: RUN \"b\"\nError: denied\n\xff"
        b'Error: building at STEP "RUN "b"": while running runtime: exit status 3', 3)
    assert [(each["done"], each["total"]) for each in steps] == [(0, 2), (1, 2)]
    assert failure == {"error": "invalid_request", "keepCache": True, "step": '[1/2] RUN "b"',
                       "message": "The step failed with exit status 3:\nError: denied\n\ufffd"}
    assert len(follow(b"STEP 1/1: RUN a\nError: only text", 0)) == 1


def test_only_a_registrys_errors_are_blamed_on_one():
    for text, code, keeps in [
            (b"initializing source docker://a:1: reading manifest 1: unauthorized", "forbidden", 1),
            (b'building at STEP "COPY a /": open a: permission denied', "invalid_request", 1),
            (b'building at STEP "ADD https://a.test /": dial tcp: refused', "invalid_request", 1),
            (b"writing blob: write /a: no space left on device", "disk_full", 0)]:
        [failure] = follow(b"Error: " + text, 125)
        assert (failure["error"], failure.get("keepCache", False)) == (code, keeps), failure


def test_the_cache_of_a_killed_buildah_is_not_kept():
    failure = follow(b"STEP 1/1: RUN a", 137)[-1]
    assert "137" in failure["message"] and "keepCache" not in failure


if shutil.which("jq"):
    tap.run(globals())
else:
    print("1..0 # SKIP jq is missing")
