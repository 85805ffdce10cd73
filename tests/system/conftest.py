# SPDX-License-Identifier: LGPL-2.1-or-later
"""Fixtures of the system tests, which run as root in the test host: tools/testhost test."""

import contextlib
import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import MANAGER_PATH, User, bus, host, systemctl
from harness.journal import Journal

SETTINGS_FILE = Path("/etc/croft/croft.conf.d/90-test.conf")
JOURNAL_LINES_SHOWN = 60


def pytest_collection_finish(session):
    # The other tests kill services and delete sandboxes, which nobody wants on a real host.
    if not host.is_test_host() and not all(
            item.get_closest_marker("real_host") for item in session.items):
        pytest.exit("these tests run in the test host: use tools/testhost test", returncode=2)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped in CI: {report.longrepr}"
    journal = getattr(item, "funcargs", {}).get("session_journal")
    if report.failed and report.when != "teardown" and journal:
        entries = [entry for entry in journal.entries()
                   if not entry.is_routine()][-JOURNAL_LINES_SHOWN:]
        report.sections.append(("Journal", "\n".join(map(str, entries))))


@pytest.fixture(scope="session")
def root():
    return User("root")


@pytest.fixture(scope="session")
def alice():
    return User("alice")


@pytest.fixture(scope="session")
def bob():
    return User("bob")


@pytest.fixture(scope="session")
def carol():
    """Not in the group croft."""
    return User("carol")


@pytest.fixture(scope="session", autouse=True)
def session_journal():
    return Journal()


@pytest.fixture(autouse=True)
def journal(session_journal):
    """Fails a test during which a service of Croft's crashed or warned, unless it was expected."""
    yield session_journal
    if surprises := session_journal.take_surprises():
        pytest.fail("unexpected in the journal:\n" + "\n".join(surprises), pytrace=False)


@contextlib.contextmanager
def removing_what_is_made():
    before = host.inventory() if host.is_test_host() else None
    yield
    if before is not None:
        host.remove_all_but(before)


@pytest.fixture(scope="module", autouse=True)
def module_cleanup():
    with removing_what_is_made():
        yield


@pytest.fixture(autouse=True)
def cleanup(journal):
    """Deletes the sandboxes, snapshots, images, keys, secrets and the like that the test made."""
    with removing_what_is_made():
        yield


@pytest.fixture
def sandbox(alice):
    """A fresh sandbox of alice's."""
    return alice.new()


@pytest.fixture(scope="module")
def shared_sandbox(alice):
    """A sandbox of alice's for all the tests of a file."""
    return alice.new()


@pytest.fixture
def folder(alice):
    """An empty folder of alice's on the host, which she cannot have under tmp_path."""
    path = Path(tempfile.mkdtemp(dir="/var/tmp"))
    account = pwd.getpwnam(alice.name)
    os.chown(path, account.pw_uid, account.pw_gid)
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


def restart_with_new_settings():
    systemctl("reset-failed")
    systemctl("try-restart", "croft-snapshotd.service")
    systemctl("restart", "croft-machined.service")


@pytest.fixture
def settings():
    """settings(PoolMax=0) restarts the services with those settings, until the test ends."""
    def apply(**values):
        lines = ["[Croft]", *(f"{key}={value}" for key, value in values.items())]
        SETTINGS_FILE.write_text("\n".join(lines) + "\n")
        restart_with_new_settings()

    yield apply
    if SETTINGS_FILE.exists():
        SETTINGS_FILE.unlink()
        restart_with_new_settings()


@pytest.fixture
def quota():
    """quota(running=1) sets bob's limits, until the test ends."""
    changed = set()

    def apply(**limits):
        changed.update(limits)
        bus.call("root", MANAGER_PATH, "Fleet", "SetQuota", ("bob",), limits)

    yield apply
    if changed:
        apply(**dict.fromkeys(changed, "default"))
