# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs inside schemathesis: points its requests at real objects, and keeps them harmless.

Only values of the right type are replaced, so a request that was invalid stays invalid.
"""

import itertools
import json
import os
import re
import sys

import schemathesis
from schemathesis.core.failures import AcceptedNegativeData

TARGETS = json.loads(os.environ["CROFT_FUZZ_TARGETS"])
GATEWAY = tuple(TARGETS["gateway"])
IN_GUEST = re.compile(r"/sandboxes/\{sandbox\}/"
                      r"(exec|processes|files|archive|tunnel|metrics|code|contexts)")
# These keep their generated names: a deletion would remove a target, and an export is slow.
WITHOUT_TARGET = {"deleteSandbox", "deleteSnapshot", "exportSnapshot", "deleteVolume"}
NEEDS_LIVE_PROCESS = {"feedProcess", "resizeProcess"}
# The coverage phase varies one field at a time, and makes all other strings empty. Most of its
# requests would be refused for one of those, so they get these values.
VALID = {
    "5m": ["autoResumeSeconds", "deleteAfterSeconds", "expiresInSeconds", "idleStopMinutes",
           "leaseSeconds", "retentionSeconds", "timeoutSeconds", "ttlSeconds"],
    "1G": ["memory"], "10G": ["disk"], "tiny": ["size"], "base": ["image"], "user": ["user"],
    "644": ["mode"], "X-Key": ["header"], "generated": ["name", "value"], "bob": ["owner"],
    "2020-01-01": ["from"], "2100-01-01": ["to"], TARGETS["stopped"]: ["sandbox"],
}
serial = itertools.count()


def allow_only_the_gateway(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        assert arguments[1] == GATEWAY, f"{arguments[1]} is not the gateway"
    elif event == "socket.getaddrinfo":
        assert arguments[:2] == GATEWAY, f"{arguments[0]} is not the gateway"


sys.addaudithook(allow_only_the_gateway)
schemathesis.serializer.alias("application/x-tar", "application/octet-stream")


def replace(fields, name, kind, change):
    if isinstance(fields, dict) and type(fields.get(name)) is kind:
        fields[name] = change(fields[name])


def choose_targets(case, operation):
    """Commands run only in a sandbox without egress, and settings change only on a stopped one."""
    if operation in WITHOUT_TARGET:
        return
    names = case.path_parameters
    sandbox = TARGETS["running" if IN_GUEST.match(case.path) else "stopped"]
    pid = TARGETS["live_pid" if operation in NEEDS_LIVE_PROCESS else "ended_pid"]
    replace(names, "sandbox", str, lambda _: sandbox)
    replace(names, "snapshot", str, lambda _: TARGETS["snapshot"])
    replace(names, "volume", str, lambda _: TARGETS["volume"])
    if operation in ("grantSecret", "revokeSecret"):
        replace(names, "name", str, lambda _: TARGETS["secret"])
    if re.fullmatch(r"[1-9][0-9]*", str(names.get("pid"))):
        names["pid"] = pid


def avoid_early_refusals(case):
    if case.meta.phase.name == "coverage":
        for (value, names), fields in itertools.product(VALID.items(), (case.query, case.body)):
            for name in names:
                replace(fields, name, str, lambda given: given or value)
        if isinstance(case.body, dict) and "image" in case.body:
            for unwanted, empty in ("fromSnapshot", ""), ("fromLabels", {}), ("host", ""):
                if case.body.get(unwanted) == empty:
                    del case.body[unwanted]

    # A key that is used again, even in an earlier run, is a conflict. Invalid headers are left
    # alone, because after a change schemathesis would no longer leave Authorization out.
    headers = case.meta.components.get("header")
    key = str(case.headers.get("Idempotency-Key", ""))
    if headers and headers.mode.is_positive and re.fullmatch(r"\w{1,200}", key, re.ASCII):
        case.headers["Idempotency-Key"] = f"{key}-{TARGETS['running']}-{next(serial)}"


def make_harmless(case, operation):
    replace(case.body, "command", str, lambda _: "true")
    replace(case.body, "command", list, lambda given: given and ["true", *given])
    replace(case.body, "upstream", str, lambda _: "https://public.test")
    if operation == "updateSandbox":
        for kind in int, float, str:
            replace(case.body, "deleteAfterSeconds", kind, lambda _: "1d")
            replace(case.body, "retentionSeconds", kind, lambda _: "1d")
            # The stopped target must stay so.
            replace(case.body, "autoResumeSeconds", kind, lambda _: 0)

    # A stream of events has no end, so none may begin.
    replace(case.query, "follow", bool, lambda _: False)
    replace(case.query, "follow", str,
            lambda given: "false" if given.lower() in ("", "1", "true") else given)
    folder = "missing" if operation == "watchFiles" else TARGETS["folder"]
    if IN_GUEST.match(case.path):
        for fields in case.query, case.body:
            for name in "path", "to":
                replace(fields, name, str, lambda given: f"{folder}/{given.replace('..', '_')}")


@schemathesis.hook
def before_call(context, case, kwargs):
    operation = case.operation.definition.raw["operationId"]
    choose_targets(case, operation)
    avoid_early_refusals(case)
    make_harmless(case, operation)


@schemathesis.hook
def after_call(context, case, response):
    with open("calls.jsonl", "a") as calls:
        print(json.dumps({
            "operation": case.operation.definition.raw["operationId"],
            "status": response.status_code, "seconds": response.elapsed,
            "request": f"{response.request.method} {response.request.url:.300} "
                       f"{response.request.body!r:.300}",
            "response": f"{response.content!r:.300}"}), file=calls)


def is_documented_leniency(failure, case):
    """What the file allows in words, and not in the schema of every field."""
    flag = re.search(r"parameter `(\w+)` in query.*was boolean", failure.message)
    if flag is not None and str(case.query.get(flag[1])) in ("", "0", "1"):
        return True
    if case.path == "/events" and "`Last-Event-ID` in header" in failure.message:
        return True
    return isinstance(case.body, dict) and None in case.body.values() and case.method != "PATCH"


@schemathesis.hook
def filter_failure(context, failure, case, response):
    return not (isinstance(failure, AcceptedNegativeData) and is_documented_leniency(failure, case))


@schemathesis.check
def error_repeats_its_status(context, response, case):
    """Every operation has a default response, so status_code_conformance accepts any error."""
    if response.status_code >= 400:
        assert response.json()["status"] == response.status_code
