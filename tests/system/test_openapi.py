# SPDX-License-Identifier: LGPL-2.1-or-later
"""Every operation of the OpenAPI file succeeds once through the edge, and is held to what it says.

test_api_fuzzing.py sends many more requests, but starts no guest and opens no WebSocket.
"""

import json
import re
from urllib.parse import quote, urlencode

import jsonschema
import pytest
import websocket

from harness import API_URL, Key, registry, wait_for


class Api:
    """Calls operations by their ids, and checks each request and answer against the file."""

    def __init__(self, key):
        self.key = key
        self.document = Key("", "").rest("GET", "/openapi.json", expect=200).json
        self.resolver = jsonschema.RefResolver.from_schema(self.document)
        self.operations = {operation["operationId"]: (method.upper(), path, operation)
                           for path, methods in self.document["paths"].items()
                           for method, operation in methods.items()}
        self.succeeded = set()

    def follow(self, item):
        return self.resolver.resolve(item["$ref"])[1] if "$ref" in item else item

    def check(self, value, schema):
        jsonschema.Draft202012Validator(schema, resolver=self.resolver).validate(value)

    def url(self, name, values):
        _, path, operation = self.operations[name]
        parameters = {each["name"]: each
                      for each in map(self.follow, operation.get("parameters", []))}
        for field, value in values.items():
            self.check(value, parameters[field]["schema"])
        query = {field: json.dumps(value) if isinstance(value, bool) else value
                 for field, value in values.items() if parameters[field]["in"] == "query"}
        quoted = {field: quote(str(value), safe="") for field, value in values.items()}
        return f"{path.format(**quoted)}?{urlencode(query)}"

    def check_head(self, name, status, headers):
        responses = self.operations[name][2]["responses"]
        assert str(status) in responses or status >= 400
        described = self.follow(responses.get(str(status), responses["default"]))
        for header, description in described["headers"].items():
            assert header.lower() in headers or not self.follow(description).get("required")
        if status < 400:
            self.succeeded.add(name)
        return described

    def open(self, name, fields=None, /, *, body=None, key=None, **values):
        method, _, operation = self.operations[name]
        if fields is not None:
            self.check(fields, operation["requestBody"]["content"]["application/json"]["schema"])
        reply = (key or self.key).rest_stream(method, self.url(name, values), fields, body=body)
        content = self.check_head(name, reply.status, reply.headers)["content"]
        return reply, content[reply.headers.get_content_type()]

    def __call__(self, name, fields=None, /, *, refused=None, **options):
        reply, content = self.open(name, fields, **options)
        with reply:
            answer = reply.read()
        if reply.headers.get_content_type() == "application/json":
            answer = json.loads(answer)
            self.check(answer, content["schema"])
        assert (answer["code"] if reply.status >= 400 else None) == refused, answer
        return answer

    def first_event(self, name, action, /, **values):
        reply, _ = self.open(name, **values)
        with reply:
            action()
            return next(json.loads(line[6:]) for line in reply if line.startswith(b"data: "))

    def upgrade(self, name, /, **values):
        session = websocket.create_connection(
            f"ws{API_URL[4:]}/api/v1{self.url(name, values)}", timeout=60,
            header={"Authorization": f"Bearer {self.key.text}"})
        self.check_head(name, session.getstatus(), session.getheaders())
        return session

    def pages(self, name, rows, /, **values):
        """The whole list, fetched a row at a time, which must be the same as at once."""
        found, page = [], self(name, limit=1, **values)
        while "next" in page:
            assert len(page[rows]) == 1
            found.append(page[rows][0])
            page = self(name, limit=1, cursor=page["next"], **values)
        found += page[rows]
        whole = self(name, **values)[rows]
        assert len(found) == len(whole) > 1
        return found, whole


def walk_commands(api, at):
    assert api("exec", {"command": r"printf '\377'"}, **at)["stdoutBase64"] == "/w=="
    session = api.upgrade("execSession", **at)
    session.send(json.dumps({"command": ["true"]}))
    assert [json.loads(session.recv())["type"] for _ in range(2)] == ["started", "exit"]
    session.close()

    cat = api("exec", {"command": ["cat"], "detach": True, "keepStdin": True, "tag": "t"}, **at)
    api("feedProcess", body=b"in\0put", close=True, **cat, **at)
    assert b'"data":"in\\u0000put"' in api("followProcess", offset=0, **cat, **at)
    assert api("getProcess", **cat, **at).items() >= {"tag": "t", "exitCode": 0}.items()

    shell = api("exec", {"command": "read; stty size; sleep 99", "detach": True, "terminal": True},
                **at)
    api("resizeProcess", {"rows": 7, "columns": 9}, **shell, **at)
    api("feedProcess", body=b"\n", **shell, **at)
    wait_for(lambda: api("getProcess", **shell, **at)["outputBytes"] > 2, "the terminal's size")
    api("signalProcess", signal="KILL", **shell, **at)
    assert b"7 9" in api("followProcess", **shell, **at)
    found, whole = api.pages("listProcesses", "processes", **at)
    assert found == whole and [each["pid"] for each in found] == [cat["pid"], shell["pid"]]


def walk_code(api):
    at = {"sandbox": api("createSandbox", {"image": "code"})["id"]}
    shown = api("runCode", {"code": "display({'a': None}); 1 / 0", "timeoutSeconds": "1m"}, **at)
    assert shown["results"][0]["json"] == {"a": None} and shown["error"] is not None
    assert b"event: end" in api("streamCode", {"code": "print(1)"}, **at)
    made = api("createContext", {"language": "bash", "cwd": "/tmp"}, **at)
    assert made in api("listContexts", **at)["contexts"]
    assert api("restartContext", context=made["name"], **at) == made
    api("deleteContext", context=made["name"], **at)
    api("deleteSandbox", **at)


def walk_files(api, at):
    assert not api("makeFolder", {"path": "d/a"}, **at)["existed"]
    change = api.first_event("watchFiles", lambda: api("makeFolder", {"path": "d/a-b"}, **at),
                             path="d", **at)
    assert change == {"event": "create", "name": "a-b"}
    api("writeFile", body=b"text", path="d/one", mode="600", **at)
    assert api("moveFile", {"path": "d/one", "to": "d/a/日本"}, **at)["name"] == "日本"
    assert api("readFile", path="d/a/日本", **at) == b"text"
    assert api("statFile", path="d/a/日本", **at)["mode"] == "0600"
    api("exec", {"command": r"ln -s a d/$'\377'"}, **at)
    found, whole = api.pages("listFiles", "entries", path="d", depth=2, **at)
    assert found == whole and [each["name"] for each in found] == ["a", "日本", "a-b", "\ufffd"]
    assert found[-1].items() >= {"nameBase64": "/w==", "target": "a"}.items()
    api("writeArchive", body=api("readArchive", path="d", **at), path="e", **at)
    api("removeFile", path="e", recursive=True, **at)
    api("statFile", path="e", refused="not_found", **at)


def walk_volumes(api, at):
    volume = {"volume": api("createVolume", {"name": "walked", "size": "1M"})["name"]}
    assert api("resizeVolume", {"size": "2M"}, **volume)["size"] == 2 << 20
    assert api("listVolumes")["volumes"]
    api("makeVolumeFolder", {"path": "d"}, **volume)
    api("writeVolumeFile", body=b"text", path="d/one", mode="600", **volume)
    api("moveVolumeFile", {"path": "d/one", "to": "d/two"}, **volume)
    api("writeVolumeArchive", body=api("readVolumeArchive", path="d", **volume), path="e", **volume)
    assert api("readVolumeFile", path="e/two", **volume) == b"text"
    assert api("statVolumeFile", path="e/two", **volume)["mode"] == "0600"
    found, whole = api.pages("listVolumeFiles", "entries", path="/", depth=2, **volume)
    assert found == whole
    api("removeVolumeFile", path="d", recursive=True, **volume)
    assert api("attachVolume", {"path": "/data", "readOnly": True}, **volume, **at)["volumes"]
    assert api("getVolume", **volume)["sandboxes"]
    api("deleteVolume", refused="wrong_state", **volume)
    api("detachVolume", **volume, **at)
    api("deleteVolume", **volume)


def walk_network(api, at):
    api("setNetworks", {"networks": ["lab"]}, **at)
    api("getNetworks", **at)
    api("setEgress", {"egress": ["public.test"]}, **at)
    api("getEgress", **at)
    api("hostPort", {"port": 8000}, **at)
    api("hostPort", {"port": 900, "public": True}, **at)
    found, whole = api.pages("listPorts", "ports", **at)
    assert found == whole and [each["port"] for each in found] == [900, 8000]
    api("unhostPort", port=900, **at)
    tunnel = api.upgrade("openTunnel", port=9, **at)
    refusal = json.loads(tunnel.recv())
    tunnel.close()
    assert (refusal.pop("type"), refusal["code"]) == ("error", "not_listening")
    api.check(refusal, {"$ref": "#/components/schemas/Error"})


def walk_access(api, at):
    made = api("createKey", {"name": "n", "scopes": ["read"], "expiresInSeconds": "1h", **at})
    reader = Key(made["id"], made["key"])
    assert api("describeCaller", key=reader)["key"] == reader.id
    assert api("describeFeatures", key=reader)["builds"]
    api("exec", {"command": "true"}, key=reader, refused="forbidden", **at)
    found, whole = api.pages("listKeys", "keys")
    assert [each["id"] for each in found] == [each["id"] for each in whole]
    api("revokeKey", id=reader.id)
    api("describeCaller", key=reader, refused="unauthorized")

    api("setVariables", {"env": {"WALKED": "1"}})
    assert api("getVariables")["env"]["WALKED"] == "1"
    api("deleteVariable", name="WALKED")
    api("addSecret", {"name": "walked", "upstream": "https://public.test", "header": "X-Key",
                      "value": "v"})
    assert api("grantSecret", name="walked", **at)["sandboxes"] == [at["sandbox"]]
    api("listSecrets")
    api("revokeSecret", name="walked", **at)
    api("deleteSecret", name="walked")


def walk_copies(api, at, other):
    api("forkSandbox", {"ttlSeconds": 600}, **at)
    found, whole = api.pages("listSandboxes", "sandboxes", labels="walk=1", state="running")
    assert found == whole
    api("deleteSandbox", sandbox=found[1]["id"])
    api("suspendSandbox", **at)
    api("resumeSandbox", **at)
    api("moveSandbox", {"allowColdBoot": True}, refused="wrong_state", **at)
    api("stopSandbox", {"cold": False}, **at)
    api("saveSnapshot", {"name": "walked", "labels": {"walk": "1"}}, **at)
    api("getSnapshot", snapshot="walked")
    api("listSnapshots", labels="walk=1")
    code = api("shareSnapshot", snapshot="walked")["code"]
    api("acceptSnapshot", {"code": code, "name": "accepted"}, key=other)
    api("unshareSnapshot", snapshot="walked")


def walk_images(api):
    name = "example.test/team/walked:1"
    made = api("importImage", body=registry.archive(config={"Cmd": ["sh"]}), name=name)
    assert api("getImage", image=name) == made and made["entrypoint"] == ["sh"]
    assert api("tagImage", {"name": "walked"}, image=name)["id"] == made["id"]
    found, whole = api.pages("listImages", "images")
    assert found == whole
    api("deleteImage", image=name)

    for host in "example.test", "example.test:5000":
        api("loginRegistry", {"username": "u", "password": "p"}, registry=host)
    found, whole = api.pages("listRegistries", "registries")
    assert found == whole
    api("logoutRegistry", registry="example.test")

    for build in (api("pullImage", {"reference": registry.unique_name(), "egress": "none"}),
                  api("buildImage", body=b"FROM scratch\n", name="walked", buildArgs="A=1")):
        assert api("cancelBuild", build=build["id"]) == api("getBuild", build=build["id"])
        assert api("getBuildLog", build=build["id"], waitSeconds=1)["done"]
    assert [each["kind"] for each in api("listBuilds")["builds"][-2:]] == ["pull", "dockerfile"]
    api("clearBuildCache")


def walk_slowly(api, at):
    archive, _ = api.open("exportSnapshot", snapshot="walked")
    with archive:
        api("importSnapshot", body=iter(lambda: archive.read(1 << 20), b""), name="imported")
    api("rollBackSandbox", {"snapshot": "imported"}, **at)
    api("rebootSandbox", **at)


def walk_fleet(api, at, roots):
    api("getLimits")
    assert api("listHosts")["hosts"] == [{"name": api("getSandbox", **at)["host"], "state": "up"}]
    api("createSandbox", {"host": "no-such-host"}, refused="not_found")
    assert api("getUsage", by="label", label="walk")["total"]["seconds"] > 0
    found, whole = api.pages("listEvents", "events", **at)
    assert found == whole
    assert api.first_event("listEvents", lambda: None, follow=True, after=whole[0]["id"],
                           **at) == whole[1]
    newest = api("getHistory", limit=2, **at)
    assert api("getHistory", cursor=newest["next"], **at)["history"] + newest["history"] == (
        api("getHistory", **at)["history"])
    assert re.search(rb"(?m)^# TYPE croft_", api("getHostMetrics", key=roots))
    api("getHostMetrics", refused="forbidden")
    api("getHealth", key=Key("", ""))
    api("getOpenApi")


# These boot a guest or copy a whole disk. Their answers have the schemas of others.
SLOW = {"exportSnapshot", "importSnapshot", "rollBackSandbox", "rebootSandbox"}


@pytest.mark.parametrize("left_out", [pytest.param(SLOW, id="quick"),
                                      pytest.param(set(), id="all", marks=pytest.mark.slow)])
def test_real_answers_are_as_the_file_says(alice, bob, root, left_out):
    api = Api(alice.key())
    for schema in api.document["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)
    with pytest.raises(jsonschema.ValidationError, match="surplus"):
        api.check({"ok": True, "surplus": 1}, {"$ref": "#/components/schemas/Ok"})

    at = {"sandbox": api("createSandbox", {"labels": {"walk": "1"}, "access": "self"})["id"]}
    api("updateSandbox", {"ttlSeconds": "1h", "deleteAfterSeconds": 7200}, **at)
    for name in "getSandbox", "getLogs", "getSandboxMetrics":
        api(name, **at)
    walk_images(api)
    walk_commands(api, at)
    walk_code(api)
    walk_files(api, at)
    walk_volumes(api, at)
    walk_network(api, at)
    walk_access(api, at)
    walk_copies(api, at, bob.key())
    if not left_out:
        walk_slowly(api, at)
    api("deleteSnapshot", snapshot="walked")
    walk_fleet(api, at, root.key())
    # A move needs a second host: see cluster/test_doors.py.
    assert set(api.operations) - api.succeeded == left_out | {"moveSandbox"}
