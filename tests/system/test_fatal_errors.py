# SPDX-License-Identifier: LGPL-2.1-or-later
"""Why a service ends is in the journal as an error, so that "journalctl -p err" finds it."""

import socket
import uuid

import pytest

from harness import run, systemctl, wait_for

ERROR, NOTICE = 3, 5
NO_BUS = "DBUS_SYSTEM_BUS_ADDRESS=unix:path=/nonexistent"


def entries_of(tag):
    return wait_for(lambda: run("journalctl", "--quiet", "--output=json",
                                f"--identifier={tag}").lines, "its message")


@pytest.mark.parametrize("command, cause", [
    ("croft-machined", "croft.conf:2:"),
    ("croft-networkd", "croft.conf:2:"),
    ("croft-edge prepare", "croft.conf:2:"),
    ("croft-edge renew", "croft.conf:2:"),
    ("croft-snapshotd", "No such file"),
    ("croft-gatewayd", "No such file"),
    ("croft-proxyd", "No such file"),
    ("croft-resolver", "croft-resolver.socket"),
    ("croft-job", "No request came"),
    ("croftctl gc unwanted", "croftctl: "),
])
def test_a_program_says_why_it_ends(command, cause, tmp_path, journal):
    (tmp_path / "run/croft/edge").mkdir(parents=True)
    (tmp_path / "etc/croft").mkdir(parents=True)
    (tmp_path / "etc/croft/croft.conf").write_text("[Croft]\nPoolSize=many\n")
    tag = uuid.uuid4().hex

    result = run("systemd-cat", f"--identifier={tag}", "env", "PATH=/usr/libexec/croft:/usr/bin",
                 f"CROFT_ROOT={tmp_path}", NO_BUS, *command.split(), check=False)

    assert result.status != 0
    entries = entries_of(tag)
    assert {int(entry["PRIORITY"]) for entry in entries} == {ERROR}
    assert cause in entries[0]["MESSAGE"]


def ending(*command, stdin):
    result = run(*command, stdin=stdin, check=False)
    return result.status, result.stderr.decode()


@pytest.mark.parametrize("sent", [b"", b"\x10\0\0\0half"])
def test_a_job_whose_caller_dies_before_its_request_ends_quietly(sent):
    caller, job = socket.socketpair()
    with caller:
        caller.sendall(sent)
    with job:
        assert ending("/usr/libexec/croft/croft-job", stdin=job) == (0, "")


def resolver_ending(path, *messages):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(path))
        listener.listen()
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as caller:
            caller.connect(str(path))
            for message in messages:
                caller.send(message)
        return ending("sh", "-c", "LISTEN_PID=$$ LISTEN_FDS=1 exec $0 3<&0",
                      "/usr/libexec/croft/croft-resolver", stdin=listener)


def test_a_resolver_tells_a_caller_that_died_from_one_of_another_version(tmp_path):
    assert resolver_ending(tmp_path / "died") == (0, "")
    status, cause = resolver_ending(tmp_path / "other", b"\xff" * 4)
    assert status == 1 and "another version" in cause


def test_a_collection_that_finds_the_services_away_logs_no_error():
    tag = uuid.uuid4().hex
    result = run("systemd-cat", f"--identifier={tag}", "env", NO_BUS, "croftctl", "gc", check=False)

    assert str(result.status) == systemctl("show", "-P", "SuccessExitStatus", "croft-gc.service")
    [entry] = entries_of(tag)
    assert int(entry["PRIORITY"]) == NOTICE and "No answer" in entry["MESSAGE"]


@pytest.mark.parametrize("unit", ["croft-link@any.service", "croft-namespace.service"])
def test_a_unit_whose_program_prints_only_failures_has_them_logged_as_errors(unit):
    assert systemctl("show", "-P", "SyslogLevel", unit) == str(ERROR)


def test_a_budget_without_prices_is_refused_but_the_host_starts(root, settings, journal):
    refusal = root.croftctl("owner", "quota", "bob", "--budget", "5", check=False)
    assert refusal.error["code"] == "invalid_request" and "no prices" in refusal.error["message"]

    journal.expect("OwnerBudget")
    settings(OwnerBudget=5)
    report = root.croftctl("doctor", check=False).json
    [finding] = [each for each in report["findings"] if each["level"] == "error"]
    assert finding["check"] == "budgets" and "no prices" in finding["message"]
    [entry] = [each for each in journal.entries() if "OwnerBudget" in each.message]
    assert entry.priority == ERROR
