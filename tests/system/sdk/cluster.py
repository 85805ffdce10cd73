# SPDX-License-Identifier: LGPL-2.1-or-later
"""Makes a sandbox on node1, and moves it. cluster/test_doors.py runs this at node2."""

import croft as sdk

client = sdk.Croft()
assert [(host.name, host.state) for host in client.hosts()][:2] == [
    ("node1", "up"), ("node2", "up")]
with client.create(host="node1", labels={"sdk": "python"}) as sandbox:
    sandbox.files.write("/dev/shm/note", "in memory")
    assert [each.info.host for each in client.list(labels={"sdk": "python"})] == ["node1"]
    moved = sandbox.move("node2", allow_cold_boot=False)
    assert (moved.host, moved.memory_restored) == ("node2", True)
    assert sandbox.exec("cat /dev/shm/note").stdout == "in memory"
    event = next(each for each in client.follow_events(after=0, sandbox=sandbox.id)
                 if each.type == "sandbox.moved")
    assert (event.from_, event.host) == ("node1", "node2")
