# SPDX-License-Identifier: LGPL-2.1-or-later
"""The SDKs find their host and key where the command line does."""

import json
import re

import pytest

from harness.sdk import NODE, PYTHON, PYTHON_ENV, scenarios

PLAIN, SECURE = "http://127.0.0.1:7470", "https://api.croft.localhost:7443"
AUTHORITY, STRANGER = "/var/lib/croft/edge/ca.pem", "/etc/ssl/certs/ISRG_Root_X1.pem"


@pytest.fixture(scope="module")
def project():
    with scenarios() as folder:
        yield folder


@pytest.fixture
def config(folder):
    return {"XDG_CONFIG_HOME": str(folder)}


@pytest.fixture
def keys(alice, bob, root, config):
    """alice logs in with other owners' keys, so that the owner shows which way a client took."""
    keys = {"bob": bob.key().text, "root": root.key().text}
    for name, owner, *host in (("first", "root", SECURE, "--ca", AUTHORITY),
                               ("plain", "root", PLAIN),
                               ("usual", "bob", SECURE, "--ca", AUTHORITY)):
        alice.croft("login", *host, "--profile", name, input=keys[owner], env=config)
    return keys


@pytest.fixture
def check(alice, project, config):
    """Takes cases of variables, options, and a pattern for the owner or the error."""
    def run(*cases):
        lines = "".join(json.dumps([config | each[0], each[1]]) + "\n" for each in cases)
        for program in [NODE, "whoami.mjs"], [*PYTHON, "whoami.py"]:
            answers = alice.run(*program, input=lines, cwd=project, env=PYTHON_ENV).lines
            for case, answer in zip(cases, answers, strict=True):
                assert re.match(case[2], answer) and "SECRET" not in answer, (program, case)
    return run


def test_variables_choose_as_they_do_for_croft(alice, config, keys, check):
    cases = [
        ({}, "bob"),
        ({"CROFT_PROFILE": ""}, "bob"),
        ({"CROFT_PROFILE": "first"}, "root"),
        ({"CROFT_PROFILE": "local"}, "alice"),
        ({"CROFT_PROFILE": "usual", "CROFT_API_URL": PLAIN, "CROFT_TOKEN": keys["root"]}, "bob"),
        ({"CROFT_API_URL": SECURE, "CROFT_TOKEN": keys["root"]}, "root"),
        ({"CROFT_API_URL": f"{SECURE.upper()}/api/v1/"}, "bob"),
        ({"CROFT_API_URL": PLAIN}, "root"),
        ({"CROFT_CA_FILE": STRANGER}, "bob"),
        ({"XDG_CONFIG_HOME": "/root"}, "alice"),
    ]
    for variables, owner in cases:
        assert alice.croft("whoami", env=config | variables).json["owner"] == owner
    check(*((variables, {}, owner) for variables, owner in cases))


def test_options_come_first_and_a_key_goes_only_to_its_host(keys, check):
    check(({"CROFT_PROFILE": "usual"}, {"profile": "first"}, "root"),
          ({"CROFT_PROFILE": "usual"}, {"url": PLAIN}, "root"),
          ({"CROFT_PROFILE": "usual"}, {"token": keys["root"]}, "invalid_request: A key needs a"),
          ({"CROFT_TOKEN": keys["root"]}, {}, "invalid_request: A key needs a"),
          ({}, {"url": "http://localhost:7470"}, "unauthorized"),
          ({}, {"url": PLAIN, "token": ""}, "unauthorized"),
          ({}, {"caFile": STRANGER}, "unreachable"),
          ({}, {"profile": "usual", "url": PLAIN}, "invalid_request: .* alone"),
          ({}, {"profile": "missing"}, "invalid_request: There is no profile .missing"))


def test_an_edited_file_is_read_or_its_fault_is_named(folder, keys, check):
    text = (folder / "croft/profiles").read_text()
    edits = [
        ("\ufeff# mine\n" + text.replace("\nKey=", "\n  Key = ").replace("\n", "\r\n"), "bob"),
        (text.replace("CA=", "CA=Zürich\\n"), "bob"),
        (text.replace("Version=1", "Version=2"), ".* newer croft"),
        (text + "SECRET\n", ".*profiles is damaged"),
        ("", ".*profiles is damaged"),
        (text.replace("Key=", "Lost="), ".*profile .usual. is damaged"),
        (text.replace("Default=usual", "Default=gone"), ".*no profile .gone"),
        (text.replace(SECURE, "http://public.test:1"), "invalid_request: Plain HTTP"),
        (text.replace(SECURE, "http://public.test:1\nInsecureHTTP=true"), "unreachable"),
    ]
    cases = []
    for number, (content, pattern) in enumerate(edits):
        (folder / f"{number}/croft").mkdir(parents=True)
        (folder / f"{number}/croft/profiles").write_text(content)
        cases.append(({"XDG_CONFIG_HOME": f"{folder}/{number}"}, {}, pattern))
    damaged = cases[3][0]
    check(*cases, (damaged, {"profile": "local"}, "alice"),
          (damaged, {"url": PLAIN, "token": keys["bob"]}, "bob"))
