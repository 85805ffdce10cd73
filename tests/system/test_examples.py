# SPDX-License-Identifier: LGPL-2.1-or-later
"""The programs in examples/, run as their README says."""

import contextlib
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import wait_for
from harness.browser import chromium
from harness.sdk import PYTHON_ENV, make_project


@pytest.fixture
def project(folder):
    return make_project(Path(__file__).parents[2] / "examples", folder)


def names(user, example):
    found = user.rest("GET", f"/sandboxes?labels=example={example}").json["sandboxes"]
    return [sandbox["name"] for sandbox in found]


@pytest.mark.parametrize("arguments, count",
                         [(["2"], 2), pytest.param([], 15, marks=pytest.mark.slow)])
def test_isolated_sandboxes_share_a_job(alice, project, arguments, count):
    *shares, total = alice.run("node", "isolated-fleet.mjs", *arguments,
                               cwd=project).text.splitlines()
    assert total == "239 primes below 1500"
    assert len({share.split()[0] for share in shares if "(isolated)" in share}) == count
    assert names(alice, "fleet") == []


@pytest.mark.parametrize("arguments, winner",
                         [(["2"], "gzip -1"), pytest.param([], "gzip -9", marks=pytest.mark.slow)])
def test_the_best_fork_is_kept(alice, project, arguments, winner):
    *scores, verdict = alice.run("python3", "best_of_n.py", *arguments, cwd=project,
                                 env=PYTHON_ENV).text.splitlines()
    assert verdict.startswith(f"{winner} wins")
    assert any(line.endswith("no-such-packer: inf") for line in scores)
    assert names(alice, "best-of-n") == [kept := verdict.split()[-1]]
    assert alice.sandbox(kept).sh("zcat <data | wc -l") == "5000"


def test_output_reaches_a_browser_across_a_restart_of_the_relay(alice, project, sandbox):
    command = (r"echo ran >>runs; printf '<b>one</b>\n\360\237'; "
               r"until [ -e go ]; do sleep 0.1; done; printf '\230\200\n'; cat runs; exit 3")

    @contextlib.contextmanager
    def relay(port):
        with alice.popen("node", "browser-relay/server.mjs", sandbox.id, command, port,
                         cwd=project, stdout=subprocess.PIPE) as server:
            try:
                yield server.stdout.readline().decode().strip()
            finally:
                server.kill()

    with chromium() as browser:
        def shown():
            return browser.text.split()

        with relay(0) as url:
            browser.get(url)
            wait_for(lambda: shown() == ["Running", "<b>one</b>"], "the first line")
        wait_for(lambda: shown()[0] == "Reconnecting", "the page to notice")
        sandbox.sh("touch go")
        with relay(urlsplit(url).port):
            wait_for(lambda: shown()[0] == "Exited", "the end")
        assert shown() == ["Exited", "with", "3", "<b>one</b>", "😀", "ran"]
    assert sandbox.sh("cat runs") == "ran"
