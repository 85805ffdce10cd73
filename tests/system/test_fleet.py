# SPDX-License-Identifier: LGPL-2.1-or-later
"""Idempotency keys, owners' limits, usage, events and figures, through REST."""

import json
import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from harness import MANAGER_PATH, Sandbox, bus, host, run, wait_for

QUOTAS = ["running", "startsPerMinute", "memory", "storage", "snapshots", "budget"]
GIB = 1 << 30


def fleet(method, *arguments, **options):
    return bus.call("root", MANAGER_PATH, "Fleet", method, arguments, options)


def unique():
    return "t" + uuid.uuid4().hex[:12]


def post(who, path, fields, key, **options):
    return who.rest("POST", path, fields, headers={"Idempotency-Key": key}, **options)


def at_once(count, work):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda _: work(), range(count)))


def assert_one_result(replies):
    assert all(reply.status < 300 and reply.json == replies[0].json for reply in replies), replies
    assert sum("Idempotency-Replayed" not in reply.headers for reply in replies) == 1


def assert_refused(reply, status, code, words=""):
    assert (reply.status, reply.json.get("code")) == (status, code), reply.body
    assert words in reply.json["message"]


def labelled(who, tag):
    return who.rest("GET", f"/sandboxes?labels=tag={tag}", expect=200).json["sandboxes"]


def events(who, query):
    return who.rest("GET", f"/events?{query}", expect=200).json["events"]


def last_event(who):
    return who.rest("GET", "/events?newest=true&limit=1", expect=200).json["last"]


def usage(who, query):
    return who.rest("GET", f"/usage?{query}", expect=200).json


def used(who, limit):
    return who.rest("GET", "/limits", expect=200).json[limit]["used"]


def seconds_of(event):
    return datetime.fromisoformat(event["time"]).timestamp()


def test_a_workflow_that_is_run_again_makes_nothing_twice(alice, journal):
    tag = unique()
    steps = [("/sandboxes", {"name": tag, "labels": {"tag": tag}}),
             (f"/sandboxes/{tag}/exec", {"command": "echo x >>runs; wc -l <runs; exit 3"}),
             (f"/sandboxes/{tag}/fork", {}),
             (f"/sandboxes/{tag}/snapshots", {"name": tag})]
    results = []
    for path, fields in steps:
        replies = at_once(4, lambda: post(alice, path, fields, path + tag))
        assert_one_result(replies)
        results.append(replies[0].json)
    assert (results[1]["stdout"], results[1]["exitCode"]) == ("1\n", 3)
    assert len(labelled(alice, tag)) == 2
    assert alice.sandbox(tag).sh("wc -l <runs") == "1"
    for path, fields in steps:
        other = {**fields, "cwd": "/"} if "command" in fields else {**fields, "name": unique()}
        assert_refused(post(alice, path, other, path + tag), 409, "idempotency_conflict")

    # The orchestrator comes back with a new key, after a crash and after it had cleaned up.
    alice.sandbox(tag).delete()
    journal.kill("croft-machined.service")
    key = alice.key()
    results[1] |= {"stdout": "", "truncated": True}
    for (path, fields), result in zip(steps, results):
        reply = post(key, path, dict(reversed(fields.items())), path + tag)
        assert (reply.json, reply.headers["Idempotency-Replayed"]) == (result, "true")
    assert len(labelled(alice, tag)) == 1

    reader = alice.key(scopes=["read"])
    for path, fields in steps:
        assert post(reader, path, fields, path + tag).status in (403, 404)
    assert_refused(post(alice.key(isolated=True), *steps[0], "/sandboxes" + tag), 409,
                   "idempotency_conflict")


@pytest.mark.parametrize("kind, started", [
    ("fork", 1),
    *(pytest.param(*case, marks=pytest.mark.slow)
      for case in [("create", 0), ("create", 1), ("fork", 0), ("fork", 2)])])
def test_a_retry_after_a_kill_in_the_middle_makes_nothing_twice(alice, shared_sandbox, journal,
                                                                kind, started):
    tag = unique()
    path, fields, count = {
        "create": ("/sandboxes", {"labels": {"tag": tag}}, 1),
        "fork": (f"/sandboxes/{shared_sandbox}/fork", {"count": 2}, 2)}[kind]
    shared_sandbox.rest("PATCH", "", {"labels": {"tag": tag}}, expect=200)

    def has_come_so_far():
        [[recorded, with_disk]] = host.query(
            "SELECT count(*), count(disk_item) FROM sandboxes WHERE batch = "
            "(SELECT made FROM requests WHERE key = ?)", tag)
        return recorded > 0 and with_disk >= started

    pid = host.main_pid("croft-machined.service")
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(post, alice, path, fields, tag)
        while not has_come_so_far() and not first.done():
            time.sleep(0.002)
        run("kill", "-STOP", pid)
        journal.kill("croft-machined.service")
        first = first.result()
    again = post(alice, path, fields, tag, expect=201).json
    ids = [made["id"] for made in again.get("sandboxes", [again])]
    assert first.status >= 500 or first.json == again
    assert len(ids) == count
    assert {each["id"] for each in labelled(alice, tag)} == {shared_sandbox.id, *ids}
    assert [Sandbox(alice, each).sh("echo $CROFT_ID") for each in ids] == ids


def test_every_way_of_starting_meets_the_limits(bob, quota):
    quota(running=used(bob, "running") + 1)
    replies = at_once(5, lambda: bob.rest("POST", "/sandboxes", {}))
    assert sorted(reply.status for reply in replies) == [201, 429, 429, 429, 429]
    [sandbox] = [Sandbox(bob, reply.json["id"]) for reply in replies if reply.status == 201]
    assert bob.rest("GET", "/limits").json["running"]["free"] == 0
    assert_refused(sandbox.rest("POST", "/fork", {}), 429, "limit_reached", "running")
    name = unique()
    sandbox.rest("POST", "/snapshots", {"name": name}, expect=201)
    sandbox.rest("PATCH", "", {"idleStopMinutes": 0.005}, expect=200)
    sandbox.wait_for_state("stopped")
    sandbox.rest("PATCH", "", {"idleStopMinutes": 0}, expect=200)

    ways = [("/resume", {}), ("/exec", {"command": "true"}), ("/fork", {}),
            ("/rollback", {"snapshot": name})]
    for limits, status, code, words in [
            ({"running": 0}, 429, "limit_reached", "running"),
            ({"memory": "512M"}, 429, "limit_reached", "memory"),
            ({"startsPerMinute": 0}, 429, "limit_reached", "a minute"),
            ({"budget": 0}, 402, "budget_exhausted", "budget")]:
        quota(**{**dict.fromkeys(QUOTAS, "default"), **limits})
        assert_refused(bob.rest("POST", "/sandboxes", {}), status, code, words)
        for path, fields in ways:
            assert_refused(sandbox.rest("POST", path, fields), status, code, words)

    quota(budget="default", storage=used(bob, "storage"))
    for path, fields in [("/fork", {}), ("/resume", {"disk": "11G"}),
                         ("/snapshots", {"name": unique()})]:
        assert_refused(sandbox.rest("POST", path, fields), 429, "limit_reached", "storage")
    assert sandbox.rest("POST", "/resume", {}, expect=200).json["memoryRestored"]

    quota(storage="default", snapshots=used(bob, "snapshots"))
    assert_refused(sandbox.rest("POST", "/snapshots", {"name": unique()}), 429, "limit_reached",
                   "snapshots")

    quota(startsPerMinute=1)
    reply = bob.rest("POST", "/sandboxes", {})
    assert_refused(reply, 429, "rate_limited")
    assert 1 <= int(reply.headers["Retry-After"]) <= 60 and reply.json["retryable"]
    assert f"in {reply.headers['Retry-After']} s" in reply.json["message"]


@pytest.mark.slow
def test_a_retry_after_the_stated_wait_is_admitted(bob, quota):
    bob.new()
    quota(startsPerMinute=1)
    time.sleep(int(bob.rest("POST", "/sandboxes", {}, expect=429).headers["Retry-After"]))
    bob.rest("POST", "/sandboxes", {}, expect=201)


@pytest.mark.slow
def test_a_rollback_to_a_larger_disk_needs_the_storage(bob, quota):
    sandbox, larger = bob.new(), bob.new(disk="11G")
    larger.call("Snapshot", name=(name := unique()), memory=True)
    quota(storage=used(bob, "storage"))
    assert_refused(sandbox.rest("POST", "/rollback", {"snapshot": name}), 429, "limit_reached")
    before = used(bob, "storage")
    quota(storage=before + GIB)
    assert sandbox.rest("POST", "/rollback", {"snapshot": name}).json["disk"] == 11 * GIB
    assert used(bob, "storage") == before + GIB


def test_a_spent_budget_stops_sandboxes_and_loses_nothing(bob, settings, quota):
    settings(PriceTiny=3600, Currency="EUR")
    sandbox = bob.new()
    sandbox.sh("echo kept >/dev/shm/note")
    after = last_event(bob)
    quota(budget=used(bob, "budget") + 1.5)
    sandbox.wait_for_state("stopped")
    assert [(event["type"], event.get("reason")) for event in events(bob, f"after={after}")] == [
        ("budget.warning", None), ("budget.exhausted", None),
        ("sandbox.stopping", "budget"), ("sandbox.stopped", "budget")]
    assert_refused(sandbox.rest("POST", "/exec", {"command": "true"}), 402, "budget_exhausted",
                   "EUR")
    bill = usage(bob, f"sandbox={sandbox}")
    assert bill["currency"] == "EUR"
    assert bill["total"]["cost"] == pytest.approx(bill["total"]["seconds"])
    assert used(bob, "budget") == pytest.approx(usage(bob, "")["total"]["cost"], abs=0.001)

    quota(budget="off")
    assert sandbox.rest("POST", "/resume", {}, expect=200).json["memoryRestored"]
    assert sandbox.sh("cat /dev/shm/note") == "kept"


def test_events_and_usage_tell_the_same_life(alice, bob):
    tag, after = unique(), last_event(alice)
    sandbox = alice.new(labels={"tag": tag, "team": "red"})
    sandbox.call("Suspend")
    sandbox.call("Resume")
    sandbox.call("Update", labels={"tag": tag, "team": "blue"})
    sandbox.call("Stop")
    stopped = usage(alice, f"sandbox={sandbox}")["total"]
    figures = sandbox.rest("GET", "/metrics", expect=200).json
    assert (figures["state"], figures["memoryUsed"], figures["cpuSeconds"]) == ("stopped", 0, 0)
    assert figures["diskUsed"] > 0
    sandbox.call("Update", deleteAfterSeconds=0.001)
    wait_for(lambda: not labelled(alice, tag), "its deletion")

    life = events(alice, f"after={after}&sandbox={sandbox}")
    assert [event["type"].removeprefix("sandbox.") for event in life] == [
        "created", "running", "suspended", "running", "stopping", "stopped", "deleted"]
    assert life[-1]["reason"] == "expired"
    assert events(alice, f"after={life[3]['id']}&sandbox={sandbox}") == life[4:]
    assert bob.rest("GET", f"/events?sandbox={sandbox}").status == 404
    assert usage(bob, f"sandbox={sandbox}")["usage"] == []

    by_team = usage(alice, f"by=label&label=team&labels=tag={tag}")
    assert [row["key"] for row in by_team["usage"]] == ["blue", "red"]
    assert by_team["total"] == stopped
    times = [seconds_of(event) for event in life]
    assert stopped["seconds"] == pytest.approx(times[4] - times[1], abs=0.002)
    assert stopped["cpuSeconds"] == pytest.approx(stopped["seconds"] - (times[3] - times[2]),
                                                  abs=0.002)


def test_figures_follow_what_the_guest_does(root, alice, shared_sandbox):
    before = shared_sandbox.rest("GET", "/metrics", expect=200).json
    shared_sandbox.sh("head -c 16M /dev/urandom | tee /dev/shm/more >more; sync")
    activity = shared_sandbox.describe()["lastActivityAt"]
    after = shared_sandbox.rest("GET", "/metrics", expect=200).json
    assert after["cpuSeconds"] > before["cpuSeconds"]
    assert after["memoryUsed"] >= before["memoryUsed"] + (8 << 20)
    assert after["diskUsed"] >= before["diskUsed"] + (8 << 20)
    assert shared_sandbox.describe()["lastActivityAt"] == activity

    text = root.rest("GET", "/metrics", expect=200).body.decode()
    samples = [line for line in text.splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r'croft_\w+(\{\w+="[^"]*"(,\w+="[^"]*")*\})? [\d.e+-]+', line)
               for line in samples), text
    assert len({line.rpartition(" ")[0] for line in samples}) == len(samples)
    assert f'croft_sandbox_memory_bytes{{sandbox="{shared_sandbox}",owner="alice"}}' in text
    assert 'croft_owner_limit{owner="alice",quota="running"}' in text
    root.key(scopes=["read"]).rest("GET", "/metrics", expect=200)
    alice.rest("GET", "/metrics", expect=403)
    assert alice.rest("GET", "/health", expect=200).json["ok"]


def test_a_request_id_finds_the_story_and_history_the_key(alice, shared_sandbox):
    key = alice.key()
    key.rest("PUT", f"/sandboxes/{shared_sandbox}/files?path=copied", body=b"text")
    entry = shared_sandbox.rest("GET", "/history", expect=200).json["history"][-1]
    assert (entry["action"], entry["detail"], entry["key"]) == ("upload", "copied", key.id)

    key.rest("POST", f"/sandboxes/{shared_sandbox}/exec", {"command": "true"}, expect=200)
    assert shared_sandbox.rest("GET", "/history").json["history"][-1]["key"] == key.id

    # The stop is finished behind the reply, on another thread.
    key.rest("POST", f"/sandboxes/{shared_sandbox}/stop", {"noWait": True})
    shared_sandbox.call("Resume")
    entry = shared_sandbox.rest("GET", "/history", expect=200).json["history"][-2]
    assert (entry["action"], entry["key"]) == ("stop", key.id)
    run("journalctl", "--sync")
    story = run("journalctl", "--output=json", f"CROFT_REQUEST_ID={entry['requestId']}").lines
    assert {line["_SYSTEMD_UNIT"] for line in story} == {"croft-gatewayd@edge.service",
                                                         "croft-machined.service"}
    assert any(line.get("CROFT_KEY") == key.id and "stop" in line["MESSAGE"] for line in story)
    assert key.text not in json.dumps(story)


def test_a_fork_takes_its_own_times(alice, shared_sandbox):
    [copy] = shared_sandbox.rest("POST", "/fork", {"ttlSeconds": 600, "deleteAfterSeconds": 900},
                                 expect=201).json["sandboxes"]
    spans = [datetime.fromisoformat(copy[end]) - datetime.fromisoformat(copy["createdAt"])
             for end in ("expiresAt", "deleteAt")]
    assert [round(span.total_seconds() / 60) for span in spans] == [10, 15]

    first = alice.rest("GET", "/sandboxes?state=running&newestFirst=true&limit=1", expect=200).json
    second = alice.rest("GET", "/sandboxes?state=running&newestFirst=true&limit=1"
                        f"&cursor={first['next']}", expect=200).json
    assert [page["sandboxes"][0]["id"] for page in (first, second)] == [copy["id"],
                                                                        shared_sandbox.id]
