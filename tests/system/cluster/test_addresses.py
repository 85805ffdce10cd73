# SPDX-License-Identifier: LGPL-2.1-or-later
"""Addresses as hosts join and leave."""

import pytest

from harness import wait_for
from harness.network import MANAGER, check, serve, wait_until
from membership import init, join, token

pytestmark = [pytest.mark.slow, pytest.mark.alone]


def index_of(sandbox):
    third, fourth = map(int, sandbox.describe()["address"].split(".")[2:])
    return third * 256 + fourth


def has_link(node):
    return "wg-croft" in node.run("ip", "-n", "croft", "link").text


def test_a_join_gives_new_addresses_only_where_they_clash(cluster, node1, node2):
    resident = node1.alice.new("resident")
    before = index_of(resident)
    init(node1)
    assert index_of(resident) == before
    newer = node1.alice.new("newer")

    running, saved, lucky = (node2.alice.new(name) for name in ("running", "saved", "lucky"))
    spare = next(index for index in (1000, 2000, 3000, 4000, 5000)
                 if all(abs(index - index_of(each)) > 128
                        for each in (resident, newer, running, saved)))
    wanted = {running: index_of(resident), saved: index_of(newer), lucky: spare}
    for sandbox in wanted:
        serve(sandbox, sandbox.name)
        sandbox.call("Stop")
    with node2.kept_down("croft-machined.service"):
        for sandbox, index in wanted.items():
            node2.run("sqlite3", "/var/lib/croft/records/machine.db",
                      f"UPDATE sandboxes SET place = {index} WHERE id = '{sandbox.id}'")
    running.call("Resume")

    said = " ".join(join(node2, token(node1)).json["notes"])
    assert ['"running"' in said, '"saved"' in said, '"lucky"' in said] == [True, True, False], said
    assert len({index_of(each) for each in (resident, newer, *wanted)}) == 5
    assert index_of(lucky) == spare
    cluster.wait_until_whole()
    saved.call("Resume")
    serve(resident, "resident")
    wait_until(resident, {"running.croft": "running", "saved.croft": "saved"})
    check(running, {"resident.croft": "resident"})

    node2.root.croftctl("cluster", "leave")
    wait_for(lambda: not has_link(node1) and not has_link(node2), "the links to go")
    assert node2.root.busctl("call", *MANAGER, "ListRemotes") == [[]]
    wait_until(resident, {"running.croft": "unresolved", running.describe()["address"]: "refused"})
    check(running, {"saved.croft": "saved", "resident.croft": "unresolved"})
