# SPDX-License-Identifier: LGPL-2.1-or-later
"""Hosted URLs through the edge of a host that does not have the sandbox."""

from subprocess import PIPE

import pytest

from harness import wait_for
from harness.web import Port, assert_own_page, start_app

pytestmark = pytest.mark.slow
# Prints an echo, and then how the connection ended.
CLIENT = """
import ssl, sys, websocket
connection = websocket.create_connection(sys.argv[1], timeout=20,
                                         sslopt={"context": ssl.create_default_context()})
connection.recv()
connection.send("hello")
print(connection.recv(), flush=True)
try:
    connection.recv()
except (websocket.WebSocketConnectionClosedException, ConnectionError):
    print("closed")
"""


@pytest.fixture(scope="module")
def app(node2):
    sandbox = node2.alice.new(host="node2")
    start_app(sandbox)
    return sandbox


@pytest.fixture
def port(app):
    return Port(app, public=False)


def test_tokens_and_both_forms_of_name(app, port, node1):
    assert node1.fetch(f"{port.url}/a?b", "POST", b"x", port.proof).json["target"] == "/a?b"
    assert len(node1.fetch(f"{port.url}/zeros?3", headers=port.proof).body) == 3 << 20
    assert node1.fetch(port.link).status == 302
    assert node1.fetch(f"https://8000-{app.id}.croft.localhost:7443",
                       headers={"E2b-Traffic-Access-Token": port.token}).status == 200
    assert_own_page(node1.fetch(port.url), 401, "unauthorized")
    silent = Port(app, 9000)
    assert_own_page(node1.fetch(silent.url, headers=silent.proof), 502, "not_listening")
    for label in f"{app.id}-9001", "0" * 20 + "-80":
        assert_own_page(node1.fetch(f"https://{label}.croft.localhost:7443"), 404, "not_found")


def test_the_app_never_sees_the_token_of_a_port_on_another_host(port, node1):
    foreign = Port(node1.bob.new(host="node1")).token
    own = f"{port.url}/?_token={'0123456789' * 4}"
    response = node1.fetch(port.url, headers={**port.proof, "Referer": f"{own}&_token={foreign}"})
    assert {name.lower(): value for name, value in response.json["headers"]}["referer"] == own


def test_rotating_refuses_the_next_request_and_closes_websockets(app, port, node1):
    url = f"wss://{port.host}/socket?_token={port.token}"
    with node1.carol.popen("python3", "-c", CLIENT, url, stdout=PIPE) as client:
        assert client.stdout.readline() == b"hello\n"
        for _ in range(5):
            assert node1.fetch(port.url, headers=port.proof).status == 200
            old, port = port, Port(app, rotate=True)
            assert node1.fetch(port.url, headers=old.proof).status == 401
        assert client.stdout.read() == b"closed\n"


def test_a_request_wakes_it(app, port, node1):
    app.call("Suspend")
    assert node1.fetch(port.url, headers=port.proof).status == 200
    app.call("Update", idleStopMinutes="1s")
    app.wait_for_state("stopped")
    app.call("Update", idleStopMinutes="30m")
    assert node1.fetch(port.url, headers=port.proof).status == 200


def test_a_host_that_is_down_gives_a_page(port, cluster, node1, node2):
    assert node1.fetch(port.url, headers=port.proof).status == 200
    cluster.cut(node2)
    response = node1.fetch(port.url, headers=port.proof)
    assert_own_page(response, 503, "unavailable")
    assert b"host may be down" in response.body
    assert node2.fetch(port.url, headers=port.proof).status == 200
    cluster.heal()
    wait_for(lambda: node1.fetch(port.url, headers=port.proof).status == 200, "it to be back")


def test_a_url_outlasts_a_move(app, port, node1, node2):
    for host in "node1", "node2":
        assert {node.fetch(port.url, headers=port.proof).status for node in (node1, node2)} == {200}
        app.owner.croft("move", app.id, host)
    assert {node.fetch(port.url, headers=port.proof).status for node in (node1, node2)} == {200}
