# SPDX-License-Identifier: LGPL-2.1-or-later
"""The interpreter, over REST."""

import json


def run(sandbox, code, **fields):
    """The Execution, whether or not the code failed."""
    return sandbox.rest("POST", "/code", {"code": code, **fields}, expect=200).json


def value(sandbox, code, **fields):
    """The text of the last expression, in code that must succeed."""
    execution = run(sandbox, code, **fields)
    assert execution["error"] is None, execution
    [main] = [result for result in execution["results"] if result["main"]]
    return main["text"]


def stream(sandbox, code, **fields):
    return sandbox.owner.rest_stream("POST", f"/sandboxes/{sandbox.id}/code/stream",
                                     {"code": code, **fields})


def events(reply):
    """Each event of a stream as it comes: its name, and its data."""
    assert reply.status == 200, reply.read()
    for line in reply:
        if line.startswith(b"event: "):
            yield line[7:].decode().strip(), json.loads(next(reply)[6:])


def contexts(sandbox):
    listed = sandbox.rest("GET", "/contexts", expect=200).json["contexts"]
    return {context["name"]: context for context in listed}
