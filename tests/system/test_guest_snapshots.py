# SPDX-License-Identifier: LGPL-2.1-or-later
"""The snapshots that a sandbox makes of itself."""

import json

from harness.web import fetch
from harness import API_URL


def save_itself(sandbox, *arguments):
    return sandbox.exec("croft", "snapshot", "save", sandbox.id, *arguments, check=False)


def test_a_guests_snapshots_are_limited_and_choose_nothing(alice, settings):
    settings(GuestSnapshots=2)
    sandbox = alice.new()
    sandbox.sh("echo good >/dev/shm/note")
    sandbox.call("Snapshot", name="good", memory=True, labels={"role": "base"})
    sandbox.sh("echo bad >/dev/shm/note")
    for name in "its-own", "python":
        made = save_itself(sandbox, name, "-l", "role=base", "-l", "e2b.format=1",
                           "-l", "e2b.template=python")
        assert made.json["madeBy"] == "guest"
    assert save_itself(sandbox, "third").error["code"] == "limit_reached"

    assert alice.new(fromLabels={"role": "base"}).sh("cat /dev/shm/note") == "good"
    refusal = fetch(f"{API_URL}/sandboxes", "POST", json.dumps({"templateID": "python"}).encode(),
                    {"X-API-KEY": alice.key().text})
    assert refusal.status == 404 and "image" in refusal.json["message"]

    assert sandbox.call("Snapshot", name="its-own")["madeBy"] == "owner"
    restricted = alice.key(sandbox=sandbox.id)
    assert restricted.rest("POST", f"/sandboxes/{sandbox}/snapshots", {"name": "by-key"},
                           expect=201).json["madeBy"] == "key"
    limits = alice.rest("GET", "/limits").json
    assert limits["snapshots"] == {"used": 5, "limit": 10000, "free": 9995}
