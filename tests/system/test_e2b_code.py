# SPDX-License-Identifier: LGPL-2.1-or-later
"""E2B's code interpreter: its unmodified SDKs (clients/e2b?code.*), and who may use its port."""

import http.client
import json
from contextlib import closing
from pathlib import Path

import pytest

from harness import e2b
from harness.rest import API_ADDRESS

CLIENTS = Path(__file__).parent / "clients"


@pytest.fixture(scope="module")
def key(alice):
    made = alice.croft("key", "create").json
    yield made["e2bKey"]
    alice.call("RevokeKey", made["id"])


@pytest.mark.parametrize("way", ["by-url", pytest.param("by-name", marks=pytest.mark.slow)])
def test_python(alice, key, way):
    e2b.Clients(alice, key).python(CLIENTS / "e2b_code.py", way)


def test_javascript(alice, key):
    e2b.Clients(alice, key).node(CLIENTS / "e2b-code.mjs")


def send(path, body, headers):
    with closing(http.client.HTTPConnection(*API_ADDRESS, timeout=120)) as connection:
        connection.request("POST", path, json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read()


def test_only_the_sandboxs_own_token_runs_code(key):
    own, other = (json.loads(send("/sandboxes", {"templateID": name}, {"X-API-KEY": key})[1])
                  for name in ("code-interpreter-v1", "base"))

    def execute(body, **tokens):
        return send("/execute", body, {"E2b-Sandbox-Id": own["sandboxID"],
                                       "E2b-Sandbox-Port": "49999", **tokens})

    cell, token = {"code": "1"}, {"X-Access-Token": own["envdAccessToken"]}
    assert execute(cell, **token)[1].endswith(b'{"type":"end_of_execution"}\n')
    assert execute(cell)[0] == 401
    assert execute(cell, **{"E2B-Traffic-Access-Token": own["trafficAccessToken"]})[0] == 401
    assert execute(cell, **{"X-Access-Token": other["envdAccessToken"]})[0] in (403, 502)
    status, refusal = execute({**cell, "user": "root"}, **token)
    assert status == 400 and b"user" in refusal
