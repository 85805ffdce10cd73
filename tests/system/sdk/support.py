# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the scenarios need, in pairs where blocking and asynchronous code differ."""

import asyncio
import contextlib
import os
import resource
import struct
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from croft import _pool

SANDBOX = os.environ.get("SANDBOX")
SEED = int(os.environ.get("CROFT_TEST_SEED", "1"))


@contextlib.contextmanager
def raises(kind, text=""):
    caught = SimpleNamespace(error=None)
    try:
        yield caught
    except kind as error:
        assert text in str(error), error
        caught.error = error
    else:
        raise AssertionError(f"no {kind.__name__}")


def same(found, expected):
    assert found == expected, f"{found!r:.500} is not {expected!r:.500}"


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def refusal(status, code, retryable=False, **headers):
    body = {"ok": False, "status": status, "code": code, "message": f"said {code}",
            "requestId": "r1", "retryable": retryable}
    return {"status": status, "body": body,
            "headers": {name.replace("_", "-"): value for name, value in headers.items()}}


def server_frame(opcode, payload, is_last=True):
    first, size = opcode | 0x80 * is_last, len(payload)
    if size < 126:
        return struct.pack("!BB", first, size) + payload
    return (struct.pack("!BBH", first, 126, size) if size < 65536
            else struct.pack("!BBQ", first, 127, size)) + payload


def together(*functions):
    with ThreadPoolExecutor(len(functions)) as threads:
        return list(threads.map(lambda function: function(), functions))


async def async_together(*functions):
    return await asyncio.gather(*(function() for function in functions))


def call(function):
    return function()


def async_call(function):
    """In an event loop of its own."""
    return asyncio.run(function())


def run(function):
    function()
    assert_only_pooled_sockets()


def async_run(function):
    asyncio.run(function())
    assert_only_pooled_sockets()


def assert_only_pooled_sockets():
    _pool.clear()
    same(open_sockets(), [])


def open_sockets():
    links = [entry.path for entry in os.scandir("/proc/self/fd") if int(entry.name) > 2]
    targets = [os.readlink(link) for link in links if os.path.exists(link)]
    return sorted(target for target in targets if target.startswith("socket:"))
