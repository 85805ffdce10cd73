# SPDX-License-Identifier: LGPL-2.1-or-later
"""The gateway's sockets, and what must hold behind HAProxy: streams, retries and load."""

import contextlib
import json
import os
import re
import socket
import struct
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import websocket

from harness import API_URL, Key, main_pid, run, systemctl, wait_for
from harness.memory import flat_memory
from harness.rest import API_ADDRESS

GATEWAY = "croft-gatewayd@edge.service"
MIB = 1024 ** 2


@pytest.fixture
def key(alice):
    return alice.key()


def send_head(key, start, *headers):
    connection = socket.create_connection(API_ADDRESS, 60)
    lines = [f"{start} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {key.text}", *headers]
    connection.sendall("\r\n".join(lines).encode() + b"\r\n\r\n")
    return connection


def send_exec(key, sandbox, command, *headers):
    body = json.dumps({"command": command}).encode()
    connection = send_head(key, f"POST /api/v1/sandboxes/{sandbox}/exec",
                           f"Content-Length: {len(body)}", *headers)
    connection.sendall(body)
    return connection


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def open_tunnel(key, sandbox, query):
    """With the key where a browser would put it."""
    tunnel = websocket.create_connection(
        f"ws{API_URL[4:]}/api/v1/sandboxes/{sandbox}/tunnel?{query}", timeout=90,
        subprotocols=["croft", f"bearer.{key.text}"])
    assert json.loads(tunnel.recv())["type"] == "open"
    return tunnel


def is_running(sandbox, marker):
    return sandbox.sh(f"grep -lsa '^sleep.{marker}' /proc/[0-9]*/cmdline; true") != ""


class Gateway:
    def __init__(self):
        self.process = Path(f"/proc/{main_pid(GATEWAY)}")

    def descriptors(self):
        return len(os.listdir(self.process / "fd"))

    def heap_kib(self):
        return int(re.search(r"RssAnon:\s*(\d+)", (self.process / "status").read_text())[1])


def test_each_socket_is_closed_to_the_users_of_the_others(alice):
    def may_connect(user, name):
        return run("runuser", "-u", user, "--", "test", "-w", f"/run/croft/{name}.sock",
                   check=False).status == 0

    assert {(user, name) for user in ("alice", "croft-edge", "croft-proxy")
            for name in ("api", "edge", "guest") if may_connect(user, name)} == {
        ("alice", "api"), ("croft-edge", "edge")}
    for name in "edge", "guest":
        answer = run("curl", "-s", "--unix-socket", f"/run/croft/{name}.sock",
                     "http://localhost/api/v1/whoami")
        assert json.loads(answer.stdout)["code"] == "unauthorized"


def test_a_request_is_in_the_journal_and_its_key_is_not(key, journal):
    refusal = key.rest("GET", f"/sandboxes/{key.text}/files?path={key.text}", expect=404)
    query = "journalctl", "--quiet", "--output=cat", f"CROFT_REQUEST_ID={refusal.json['requestId']}"
    wait_for(lambda: run(*query).text, "the request's entry")
    assert re.search(rf"GET /api/v1/sandboxes/\*/files by alice \(key {key.id}\): 404 .*not_found",
                     run(*query).text)
    assert not [entry for entry in journal.entries() if key.text[-20:] in entry.message]


def test_a_client_that_leaves_the_edge_is_noticed(key, shared_sandbox):
    path = f"/sandboxes/{shared_sandbox}/files?path=kept"
    key.rest("PUT", path, body=iter([b"o", b"ld"]), expect=200)
    gateway = Gateway()
    at_rest = gateway.descriptors()
    for framing, part in [("Transfer-Encoding: chunked", b"3\r\nnew\r\n"),
                          ("Content-Length: 9", b"new")]:
        for leave in socket.socket.close, reset:
            connection = send_head(key, f"PUT /api/v1{path}", framing, "Expect: 100-continue")
            assert connection.recv(4096).startswith(b"HTTP/1.1 100")
            connection.sendall(part)
            leave(connection)

    with send_exec(key, shared_sandbox, ["sleep", "901"]):
        wait_for(lambda: is_running(shared_sandbox, 901), "the command to start")
    wait_for(lambda: not is_running(shared_sandbox, 901), "the command to be killed")
    key.rest_stream("GET", "/events?follow=true").close()
    wait_for(lambda: gateway.descriptors() <= at_rest, "the gateway to close its descriptors")
    assert key.rest("GET", path).body == b"old"


def test_a_tunnel_half_closes_either_way(key, shared_sandbox):
    def read_to_eof(tunnel):
        return b"".join(iter(tunnel.recv, '{"type":"eof"}'))

    listener = open_tunnel(key, shared_sandbox, "listen=4555")
    caller = open_tunnel(key, shared_sandbox, "port=4555")
    called = open_tunnel(key, shared_sandbox, f"accept={json.loads(listener.recv())['id']}")
    for writer, reader in (caller, called), (called, caller):
        data = os.urandom(100_000)
        writer.send_binary(data)
        writer.send('{"type":"eof"}')
        assert read_to_eof(reader) == data
    for tunnel in caller, called:
        assert json.loads(tunnel.recv()) == {"type": "end"}
    for tunnel in listener, caller, called:
        tunnel.close()


@pytest.mark.slow
def test_a_tunnel_that_answers_no_ping_is_dropped(key, shared_sandbox):
    def is_listening(port):
        return f":{port:04X} " in shared_sandbox.sh("cat /proc/net/tcp")

    live = open_tunnel(key, shared_sandbox, "listen=4556")
    dead = open_tunnel(key, shared_sandbox, "listen=4557")
    with ThreadPoolExecutor() as pool:
        # Reading answers the pings.
        waiting = pool.submit(live.recv)
        wait_for(lambda: not is_listening(4557), "the silent tunnel to be dropped", 120)
        open_tunnel(key, shared_sandbox, "port=4556").close()
        assert json.loads(waiting.result())["type"] == "connection"
    live.close()
    dead.shutdown()


@pytest.mark.parametrize("mishap", ["client", "gateway", "machined"])
def test_an_idempotent_command_runs_once_and_is_replayed(key, shared_sandbox, journal, mishap):
    name = uuid.uuid4().hex
    command = f"mkfifo {name}.go; echo ran >>{name}; echo early $RANDOM; cat {name}.go; exit 3"

    def retry(command=command, status=200):
        return key.rest("POST", f"/sandboxes/{shared_sandbox}/exec", {"command": command},
                        headers={"Idempotency-Key": name}, expect=status)

    with send_exec(key, shared_sandbox, command, f"Idempotency-Key: {name}"):
        wait_for(lambda: shared_sandbox.sh(f"cat {name}; true"), "the command to start")
        if mishap != "client":
            journal.kill(GATEWAY if mishap == "gateway" else "croft-machined.service")
    with ThreadPoolExecutor() as pool:
        retries = [pool.submit(retry) for _ in range(3)]
        shared_sandbox.sh(f"echo late >{name}.go")
        answers = [each.result() for each in retries] + [retry()]

    assert len({answer.body for answer in answers}) == 1
    assert {answer.headers["Idempotency-Replayed"] for answer in answers} == {"true"}
    assert answers[0].json["exitCode"] == 3
    assert re.fullmatch(r"early \d+\nlate\n", answers[0].json["stdout"])
    assert shared_sandbox.sh(f"cat {name}") == "ran"
    assert retry("true", 409).json["code"] == "idempotency_conflict"


def test_a_key_may_revoke_itself_which_kills_its_idempotent_command(key, shared_sandbox):
    with send_exec(key, shared_sandbox, ["sleep", "902"], f"Idempotency-Key: {uuid.uuid4()}"):
        wait_for(lambda: is_running(shared_sandbox, 902), "the command to start")
        key.rest("DELETE", f"/keys/{key.id}", expect=200)
        wait_for(lambda: not is_running(shared_sandbox, 902), "the command to be killed")


@pytest.mark.slow
def test_every_kind_of_command_is_replayed_and_loses_its_output_with_its_sandbox(key, sandbox):
    def call(number):
        return key.rest("POST", f"/sandboxes/{sandbox}/exec", cases[number], expect=200,
                        headers={"Idempotency-Key": f"{sandbox}-{number}"}).json

    cases = [{"command": "head -c 11M /dev/zero | tr '\\0' a"},
             {"command": "wc -c", "stdin": "a" * 2 * MIB, "env": {"A": "1", "B": "2"}},
             {"command": "sleep 99", "timeoutSeconds": 0.2}, {"command": ["no-such-command"]},
             {"command": "sleep 99", "detach": True}]
    first = [call(number) for number in range(len(cases))]
    assert (first[0]["truncated"], len(first[0]["stdout"])) == (True, 10 * MIB)
    assert [first[1]["stdout"], first[2]["exitCode"], first[3]["exitCode"]] == [
        f"{2 * MIB}\n", 124, 127]
    systemctl("restart", GATEWAY, "croft-machined.service")
    cases[1]["env"] = {"B": "2", "A": "1"}
    assert [call(number) for number in range(len(cases))] == first

    sandbox.delete()
    for result in first:
        if result.get("stdout") or result.get("stderr"):
            result |= {"stdout": "", "stderr": "", "truncated": True}
    assert [call(number) for number in range(len(cases))] == first


@pytest.mark.slow
def test_bulk_through_the_edge_is_streamed(key, shared_sandbox):
    path = f"/sandboxes/{shared_sandbox}/files?path=bulk"
    with flat_memory(shared_sandbox):
        key.rest("PUT", path, body=(b"a" * MIB for _ in range(200)), expect=200)
        with key.rest_stream("GET", path) as download:
            assert sum(map(len, iter(lambda: download.read(MIB), b""))) == 200 * MIB


@pytest.mark.parametrize("dropped", [500, pytest.param(5000, marks=pytest.mark.slow)])
def test_dropped_slow_and_oversized_requests_leave_the_gateway_flat(key, dropped):
    stranger = Key("", "croft_0123456789abcdef0123_0")
    kinds = [(key, "GET /api/v1/events?follow=true"), (key, "GET /api/v1/sandboxes"),
             (key, "POST /api/v1/sandboxes", "Content-Length: 99"),
             (stranger, "POST /api/v1/sandboxes", "Content-Length: 9999999"),
             (stranger, "POST /oauth/register", "Content-Length: 99")]

    def drop(count):
        for number in range(count):
            connection = send_head(*kinds[number % len(kinds)])
            (reset if number % 2 else socket.socket.close)(connection)
            # Keeps the load within the limits, so that the requests are accepted.
            if number % 10 == 0:
                key.rest("GET", "/whoami")
        wait_for(lambda: gateway.descriptors() <= at_rest, "the gateway to close its descriptors")

    def flood(sender, *headers):
        with send_head(sender, "POST /api/v1/sandboxes", *headers) as connection:
            with contextlib.suppress(OSError):
                for _ in range(20):
                    connection.sendall(b"100000\r\n" + b" " * MIB + b"\r\n")

    key.rest("GET", "/whoami", expect=200)
    gateway = Gateway()
    at_rest = gateway.descriptors()
    drop(200)
    warm = gateway.heap_kib()
    with contextlib.ExitStack() as slow:
        for _ in range(100):
            slow.enter_context(send_head(*kinds[4]))
        for sender in key, stranger:
            flood(sender, "Transfer-Encoding: chunked")
            flood(sender, "Content-Length: 99999999999")
        key.rest("GET", "/whoami", expect=200)
    drop(dropped)
    wait_for(lambda: gateway.heap_kib() - warm < 8 * 1024, "the gateway to give its memory back")
    print(f"heap: {warm} KiB, then {gateway.heap_kib()} KiB")
