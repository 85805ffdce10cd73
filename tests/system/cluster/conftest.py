# SPDX-License-Identifier: LGPL-2.1-or-later
"""Fixtures of the tests of several hosts: tools/testhost cluster test."""

import contextlib
import os

import pytest

from harness.cluster import Cluster

JOURNAL_LINES_SHOWN = 40


def pytest_sessionstart():
    if "CROFT_CLUSTER" not in os.environ:
        pytest.exit("these tests need a cluster: use tools/testhost cluster test", returncode=2)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped in CI: {report.longrepr}"
    if report.failed and report.when != "teardown":
        for node in getattr(item, "funcargs", {}).get("cluster", []):
            entries = node.journal.entries() if node.pid else node.journal.seen
            shown = [str(entry) for entry in entries if not entry.is_routine()]
            report.sections.append((f"Journal of {node}", "\n".join(shown[-JOURNAL_LINES_SHOWN:])))


@pytest.fixture(scope="session")
def cluster():
    return Cluster()


@pytest.fixture(scope="session")
def node1(cluster):
    return cluster["node1"]


@pytest.fixture(scope="session")
def node2(cluster):
    return cluster["node2"]


@pytest.fixture(scope="session")
def node3(cluster):
    if len(cluster) < 3:
        pytest.skip("this needs three hosts: tools/testhost cluster up 3")
    return cluster["node3"]


@contextlib.contextmanager
def removing_what_is_made(cluster, is_alone):
    if is_alone:
        cluster.leave()
    else:
        cluster.join()
    before = cluster.inventory()
    yield
    cluster.restore()
    cluster.wait_until_whole()
    cluster.remove_all_but(before)


@pytest.fixture(scope="module", autouse=True)
def module_cleanup(cluster, request):
    with removing_what_is_made(cluster, bool(request.node.get_closest_marker("alone"))):
        yield


@pytest.fixture(autouse=True)
def journals(cluster):
    """Fails a test during which a service on any host crashed or warned, unless it was expected."""
    yield
    surprises = [f"{node}: {line}" for node in cluster for line in node.journal.take_surprises()]
    if surprises:
        pytest.fail("unexpected in the journal:\n" + "\n".join(surprises), pytrace=False)


@pytest.fixture(autouse=True)
def cleanup(cluster, journals, request):
    """Heals, boots, resets the settings, and deletes what the test made."""
    with removing_what_is_made(cluster, bool(request.node.get_closest_marker("alone"))):
        yield
