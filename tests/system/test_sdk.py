# SPDX-License-Identifier: LGPL-2.1-or-later
"""The SDKs, installed from their packages. What they do is in sdk/scenarios.{py,mjs}."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from harness.relay import faulty_relay
from harness.sdk import NODE, PYTHON, PYTHON_ENV, SUPPLY, scenarios

SDKS = ["typescript", "asyncio", "blocking"]
PROGRAMS = {"typescript": [NODE, "scenarios.mjs"], "old-node": ["node", "scenarios.mjs"],
            "asyncio": [*PYTHON, "scenarios.py"], "blocking": [*PYTHON, "scenarios_blocking.py"]}
ENDPOINTS = {"socket": None, "edge": "http://127.0.0.1:7470",
             "tls": "https://api.croft.localhost:7443"}


def cases(all_cases, in_ci):
    return [pytest.param(*case, marks=() if case in in_ci else pytest.mark.slow)
            for case in all_cases]


def each_sdk(*in_ci):
    return pytest.mark.parametrize("sdk", cases([(sdk,) for sdk in SDKS],
                                                [(sdk,) for sdk in in_ci]))


def each_sdk_and_endpoint(*in_ci):
    return pytest.mark.parametrize("sdk, endpoint", cases(
        [(sdk, endpoint) for sdk in SDKS for endpoint in ("socket", "tls")], in_ci))


@pytest.fixture(scope="module")
def project():
    with scenarios() as folder:
        yield folder


@pytest.fixture(scope="module")
def key(alice):
    return alice.key().text


@pytest.fixture
def play(alice, project, shared_sandbox, key):
    def run(sdk, scenario, url=None):
        env = {**PYTHON_ENV, "SANDBOX": shared_sandbox.id}
        if url:
            env |= {"CROFT_API_URL": url, "CROFT_TOKEN": key,
                    "CROFT_CA_FILE": "/var/lib/croft/edge/ca.pem"}
        alice.run(*PROGRAMS[sdk], scenario, cwd=project, env=env)
    return run


@pytest.fixture
def relay(alice):
    with faulty_relay(alice.connect) as relay:
        yield relay.url


def test_parsers_do_not_care_how_bytes_are_cut_up(alice, project):
    alice.run("node", "formats.mjs", cwd=project)
    alice.run(*PYTHON, "formats.py", cwd=project, env=PYTHON_ENV)


@pytest.mark.parametrize("program", ["connections.py", "connections_blocking.py"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_python_pools_its_connections(alice, project, program, scheme):
    alice.run(*PYTHON, program, scheme, cwd=project, env=PYTHON_ENV)


@pytest.mark.parametrize("node", [NODE, "node"])
def test_typescripts_websocket_has_limits_and_back_pressure(alice, project, node):
    alice.run(node, "websocket.mjs", cwd=project)


@pytest.mark.parametrize("sdk, endpoint", [("blocking", "edge"), ("asyncio", "tls")])
def test_calls_through_the_edge_share_one_connection(play, sdk, endpoint):
    play(sdk, "reuse", ENDPOINTS[endpoint])


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["commands", "sharing", "files", "keys"])
def test_debians_older_node_works_too(play, scenario):
    play("old-node", scenario, ENDPOINTS["tls"])


def test_the_packages_have_their_types():
    assert (SUPPLY / "python/croft/py.typed").exists()
    assert "Croft" in (SUPPLY / "node_modules/@croft/sdk/dist/index.d.ts").read_text()


@each_sdk_and_endpoint(("typescript", "socket"), ("asyncio", "tls"))
def test_commands_are_run_streamed_and_detached(play, sdk, endpoint):
    play(sdk, "commands", ENDPOINTS[endpoint])


@each_sdk("typescript", "blocking")
def test_a_detached_command_takes_input(play, relay, sdk):
    play(sdk, "inputs", relay)


@each_sdk_and_endpoint(("typescript", "tls"), ("blocking", "tls"))
def test_threads_and_tasks_share_a_client(play, sdk, endpoint):
    play(sdk, "sharing", ENDPOINTS[endpoint])


@each_sdk_and_endpoint(("typescript", "tls"), ("blocking", "socket"))
def test_files_are_text_bytes_and_streams(play, sdk, endpoint):
    play(sdk, "files", ENDPOINTS[endpoint])


@each_sdk("typescript", "blocking")
def test_a_sandbox_from_creation_to_usage(play, sdk):
    play(sdk, "lifecycle", ENDPOINTS["edge"])


@each_sdk("typescript", "asyncio")
def test_a_volume_is_filled_attached_and_deleted(play, sdk):
    play(sdk, "volumes", ENDPOINTS["edge"])


@each_sdk("typescript", "asyncio")
def test_keys_and_certificates_are_checked(play, sdk):
    play(sdk, "keys", ENDPOINTS["tls"])


@each_sdk("typescript", "asyncio")
def test_lost_connections_lose_and_repeat_nothing(play, relay, sdk):
    play(sdk, "faults", relay)


@each_sdk("typescript", "blocking")
def test_refusals_are_typed_and_retried_only_when_safe(play, relay, sdk):
    play(sdk, "refusals", relay)


@each_sdk("typescript", "blocking")
def test_a_redeployed_orchestrator_carries_on(play, relay, sdk):
    play(sdk, "redeploy", relay)


@each_sdk()
def test_a_slow_reader_gets_every_byte_in_flat_memory(play, sdk):
    play(sdk, "large")


@pytest.mark.slow
@pytest.mark.parametrize("sdk, endpoint", [("typescript", "socket"), ("typescript", "tls"),
                                           ("blocking", "socket"), ("asyncio", "tls")])
def test_a_full_disk_and_a_hog_are_named(play, sdk, endpoint):
    play(sdk, "exhaustion", ENDPOINTS[endpoint])


@each_sdk()
def test_commands_outlive_the_gateway(play, shared_sandbox, journal, sdk):
    shared_sandbox.sh("rm -rf outage; mkdir outage; touch outage/runs")
    with ThreadPoolExecutor(1) as thread:
        playing = thread.submit(play, sdk, "outage", ENDPOINTS["edge"])
        try:
            wait_for(lambda: shared_sandbox.sh("wc -l <outage/runs") == "2", "both commands")
            journal.kill("croft-gatewayd@edge.service")
        finally:
            shared_sandbox.sh("touch outage/go")
        playing.result()
    assert shared_sandbox.sh("wc -l <outage/runs") == "2"


@each_sdk()
def test_a_reboot_cuts_commands_off(play, sdk):
    play(sdk, "reboot")
