# SPDX-License-Identifier: LGPL-2.1-or-later
"""The Python SDK's connections, against server.py. test_sdk.py also runs its blocking twin."""

import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import aclosing
from functools import partial
from pathlib import Path

from support import (
    assert_only_pooled_sockets,
    async_call,
    async_together,
    open_sockets,
    raises,
    same,
)

import croft as sdk
from croft import _pool
from croft._io import async_sleep

MANY = 120
SCHEME = sys.argv[1]
event_loops_own = set()


def new_client():
    return sdk.AsyncCroft(url, ca_file=ca_file, retries=0)


def connections():
    return set(open_sockets()) - event_loops_own


async def run(test):
    event_loops_own.update(open_sockets())
    await test(new_client())


async def connection_of(client, path="/id", method="GET"):
    return (await client.request(method, path))["connection"]


async def calls_share_a_connection(client):
    first = await connection_of(client)
    with raises(sdk.NotFoundError):
        await client.snapshots.get("gone")
    same({await connection_of(client) for _ in range(20)}, {first})


async def many_calls_run_at_once_and_leave_a_bounded_pool(client):
    calls = [partial(connection_of, client, f"/meet?{MANY}")] * MANY
    first = set(await async_together(*calls))
    same((len(first), len(connections())), (MANY, _pool.IDLE_CONNECTIONS_MAX))
    same(len(first & set(await async_together(*calls))), _pool.IDLE_CONNECTIONS_MAX)


async def each_caller_gets_its_own_answer(client):
    async def ask(caller):
        for query in (f"{caller}-{n}" for n in range(30)):
            same((await client.request("GET", f"/id?{query}"))["query"], query)
    await async_together(*(partial(ask, caller) for caller in range(8)))


async def long_streams_hold_up_nothing(client):
    files = (await client.get("box")).files
    async with aclosing(files.read_stream("abandoned")) as chunks:
        same(await anext(chunks), b"a")
    same(connections(), set())
    streams = [files.read_stream("file") for _ in range(MANY)]
    same({await anext(chunks) for chunks in streams}, {b"a"})
    last = await connection_of(client, "/release")
    for chunks in streams:
        same([chunk async for chunk in chunks], [b"b"])
    assert await connection_of(client) < last, "a finished stream's connection is used again"


async def a_closed_connection_costs_no_retry(client):
    first = await connection_of(client, "/then-close")
    [stream] = _pool._idle
    while stream.is_reusable():
        await async_sleep(0.01)
    # Had it been sent on the closed one, the delete would count as done by the lost attempt.
    with raises(sdk.NotFoundError):
        await client.snapshots.delete("gone")
    second = await connection_of(client, "/then-drop")
    same((second, await connection_of(client)), (first + 1, first + 2))


async def what_cannot_be_retried_gets_a_new_connection(client):
    first = await connection_of(client, "/then-drop")
    same(await connection_of(client, method="POST"), first + 1)


async def an_old_connection_is_not_used(client):
    seconds, _pool.IDLE_SECONDS = _pool.IDLE_SECONDS, -1
    first = await connection_of(client)
    _pool.IDLE_SECONDS = seconds
    same((await connection_of(client), len(connections())), (first + 1, 1))


async def clients_that_stay_around_hold_no_descriptors(_):
    clients = [new_client() for _ in range(_pool.IDLE_CONNECTIONS_MAX + 5)]
    for client in clients:
        await connection_of(client)
    same(len(connections()), 1 if SCHEME == "http" else _pool.IDLE_CONNECTIONS_MAX)


async def another_clients_trust_is_not_borrowed(client):
    await connection_of(client)
    if SCHEME == "https":
        with raises(sdk.UnreachableError, "ca_file"):
            await connection_of(sdk.AsyncCroft(url, retries=0))
    else:
        await connection_of(pickle.loads(pickle.dumps(client)))


async def bad_answers_are_named(client):
    ok = b"HTTP/1.1 200 -\r\n"
    for answer, kind in [
        (b"SSH-2.0-OpenSSH\r\n", sdk.ProtocolError),
        (ok + b"Content-Length: x\r\n\r\n", sdk.ProtocolError),
        (ok + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", sdk.ProtocolError),
        (ok + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n", sdk.ConnectionLostError),
        (ok + b"Content-Length: 9\r\n\r\n{}", sdk.ConnectionLostError),
        (ok, sdk.ConnectionLostError),
        (b"", sdk.ConnectionLostError),
    ]:
        with raises(kind):
            await client.request("GET", f"/raw?{answer.hex()}")
    until_closed = ok + b"\r\n{}"
    same(await client.request("GET", f"/raw?{until_closed.hex()}"), {})
    with raises(sdk.InvalidRequestError):
        await client.request("(", "/id")
    with raises(TypeError, "timeout_second"):
        await (await client.get("box")).exec("true", timeout_second=1)


def event_loops_share_a_connection_and_a_fork_does_not(client):
    ask = partial(async_call, partial(connection_of, client))
    first = ask()
    same(ask(), first)
    if not (child := os.fork()):
        try:
            os._exit(0 if ask() == ask() != first else 1)
        finally:
            os._exit(2)
    same(os.waitpid(child, 0)[1], 0)
    same(ask(), first)


with tempfile.TemporaryDirectory() as folder:
    ca_file, key = f"{folder}/certificate", f"{folder}/key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", ca_file],
                   check=True, capture_output=True)
    with subprocess.Popen([sys.executable, Path(__file__).with_name("server.py"),
                           *([ca_file, key] if SCHEME == "https" else [])],
                          stdout=subprocess.PIPE) as server:
        try:
            url = f"{SCHEME}://127.0.0.1:{int(server.stdout.readline())}"
            # The server is no proxy, so every test would fail if these were read.
            os.environ.update({f"{each}_proxy": url for each in ("http", "https", "all")},
                              no_proxy="")
            for test in (
                calls_share_a_connection, many_calls_run_at_once_and_leave_a_bounded_pool,
                each_caller_gets_its_own_answer, long_streams_hold_up_nothing,
                a_closed_connection_costs_no_retry, what_cannot_be_retried_gets_a_new_connection,
                an_old_connection_is_not_used, clients_that_stay_around_hold_no_descriptors,
                another_clients_trust_is_not_borrowed, bad_answers_are_named,
            ):
                async_call(partial(run, test))
                assert_only_pooled_sockets()
            event_loops_share_a_connection_and_a_fork_does_not(new_client())
        finally:
            server.kill()
