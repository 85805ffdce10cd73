# SPDX-License-Identifier: LGPL-2.1-or-later
"""schemathesis sends every operation requests that it generates from the gateway's OpenAPI file.

It can start no guest, because its owner's quota is full. So the successes of create, fork, resume
and the like are left to test_openapi.py. clients/schemathesis_hooks.py has the other bounds.
"""

import json
from pathlib import Path

import pytest

from harness import API_URL, Key, run, wait_for
from harness.rest import API_ADDRESS, API_BASE

CLIENTS = Path(__file__).parent / "clients"
PACKAGES = "/opt/croft/supplies/schemathesis/site-packages"
SNAPSHOTS_MAX = 3
RUN_SECONDS_MAX = 400
# One for each kind of target, so that the run cannot pass on refusals alone.
MUST_SUCCEED = {"exec", "getProcess", "feedProcess", "listFiles", "makeFolder", "updateSandbox",
                "setEgress", "hostPort", "getSnapshot", "createKey", "grantSecret", "listEvents",
                "resizeVolume", "writeVolumeFile"}


@pytest.fixture
def targets(bob, root):
    stopped = bob.new(isolated=True, egress="none")
    stopped.call("Stop")
    snapshot = stopped.rest("POST", "/snapshots", {"name": "fuzzed"}, expect=201).json["id"]
    bob.rest("POST", "/secrets", {"name": "fuzzed", "upstream": "https://public.test",
                                  "header": "X-Key", "value": "v"}, expect=201)

    bob.call("CreateVolume", name="fuzzed")

    running = bob.new(isolated=True, egress="none")
    running.sh("mkdir fuzzed")
    ended, live = (running.rest("POST", "/exec", {"detach": True, **fields}, expect=200).json["pid"]
                   for fields in ({"command": ["echo"]},
                                  {"command": "trap '' INT QUIT TSTP; sleep 1h", "terminal": True}))
    wait_for(lambda: not running.rest("GET", f"/processes/{ended}").json["running"], "echo to end")

    root.croftctl("owner", "quota", bob.name, "--running=1", f"--snapshots={SNAPSHOTS_MAX}")
    yield {"gateway": API_ADDRESS, "running": running.id, "stopped": stopped.id, "folder": "fuzzed",
           "snapshot": snapshot, "secret": "fuzzed", "volume": "fuzzed", "ended_pid": ended,
           "live_pid": live}
    root.croftctl("owner", "quota", bob.name, "--running=default", "--snapshots=default")


@pytest.mark.parametrize("seed, examples", [
    pytest.param(1, 20, id="quick"), pytest.param(2, 100, id="long", marks=pytest.mark.slow)])
def test_generated_requests_get_the_documented_responses(bob, targets, tmp_path, seed, examples):
    result = run(
        "/usr/bin/python3", "-m", "schemathesis.cli",
        "--config-file", CLIENTS / "schemathesis.toml",
        "run", f"{API_URL}{API_BASE}/openapi.json", "--url", API_URL + API_BASE,
        "--seed", seed, "--max-examples", examples,
        "--header", f"Authorization: Bearer {bob.key().text}",
        env={"PYTHONPATH": PACKAGES, "PYTHONHASHSEED": "0", "COLUMNS": "160",
             "SCHEMATHESIS_HOOKS": str(CLIENTS / "schemathesis_hooks.py"),
             "CROFT_FUZZ_TARGETS": json.dumps(targets)},
        cwd=tmp_path, timeout=RUN_SECONDS_MAX, check=False)
    print(result.text, result.stderr.decode())
    assert result.status == 0, f"see the output, and {tmp_path}/calls.jsonl"

    calls = [json.loads(line) for line in (tmp_path / "calls.jsonl").read_text().splitlines()]
    paths = Key("", "").rest("GET", "/openapi.json", expect=200).json["paths"]
    # schemathesis leaves out the operation that it got the file from.
    assert {call["operation"] for call in calls} | {"getOpenApi"} == {
        operation["operationId"] for methods in paths.values() for operation in methods.values()}
    assert MUST_SUCCEED <= {call["operation"] for call in calls if call["status"] < 300}
    assert {each["id"]: each["state"] for each in bob.call("ListSandboxes")} == {
        targets["running"]: "running", targets["stopped"]: "stopped"}
