#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""What is added to the OpenAPI document reaches the SDKs, with no edit to them."""

import importlib
import json
import shutil
import subprocess
import sys
import types
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import get_args, get_origin

import tap
from tap import assert_none
from tree import SCRATCH, SOURCE

PACKAGE = SCRATCH / "python/src/croft"
GENERATED = SCRATCH / "typescript/src/generated"


def generate(*arguments):
    subprocess.run([SOURCE / "sdk/generate", SCRATCH, *arguments], check=True)


def generate_with_additions():
    generate()
    document = json.loads((GENERATED / "openapi.json").read_text())
    schemas = document["components"]["schemas"]
    schemas["Sandbox"]["properties"] |= {
        "movedAt": {"$ref": "#/components/schemas/Time", "description": 'A "quoted" \\ text'},
        "openPorts": {"type": "array", "items": {"$ref": "#/components/schemas/Port"}},
        "class": {"type": "string"}}
    schemas["Sandbox"]["required"].append("movedAt")
    schemas["Error"]["properties"]["code"]["enum"].append("volume_busy")
    body = document["paths"]["/sandboxes"]["post"]["requestBody"]["content"]["application/json"]
    body["schema"]["properties"]["volumeNames"] = {"type": "array", "items": {"type": "string"}}
    (SCRATCH / "more.json").write_text(json.dumps(document))
    generate("--document", SCRATCH / "more.json")


def load(name):
    """Without the package's __init__, which needs the SDK's dependencies."""
    sys.modules.setdefault("croft", types.ModuleType("croft")).__path__ = [str(PACKAGE)]
    return importlib.import_module(f"croft.{name}")


OLD_SANDBOX = {"id": "a", "name": "a", "owner": "o", "state": "running", "image": "base",
               "size": "tiny", "cpus": 1, "memory": 1, "disk": 1, "isolated": False, "labels": {},
               "createdAt": "2020-01-01T00:00:00Z"}


def test_a_new_field_is_an_attribute():
    info = load("models").SandboxInfo.from_json(OLD_SANDBOX | {
        "movedAt": "2021-02-03T00:00:00Z", "class": "c",
        "openPorts": [{"port": 80, "public": True, "localhost": False}]})
    assert info.moved_at == datetime(2021, 2, 3, tzinfo=UTC)
    assert (info.class_, info.open_ports[0].port) == ("c", 80)


def test_an_older_host_need_not_send_it():
    info = load("models").SandboxInfo.from_json(OLD_SANDBOX)
    assert (info.moved_at, info.open_ports) == (None, [])
    assert (info.no_env, info.egress, info.memory_restored) == (False, "open", None)


def test_a_new_option_is_typed_and_sent():
    kind = load("_options").CreateOptions
    given, _ = get_args(kind.__annotations__["volume_names"])
    assert (get_origin(given), get_args(given)) == (Sequence, (str,))
    assert load("_models").json_fields(kind, {"volume_names": ["v"]}) == {"volumeNames": ["v"]}


def test_a_new_code_has_a_class():
    errors = load("errors")
    assert errors.BY_CODE["volume_busy"] is errors.VolumeBusyError
    assert errors.BY_CODE["capacity_exceeded"].code == "unavailable"
    assert '["volume_busy", VolumeBusyError]' in (GENERATED / "errors.ts").read_text()


def test_the_package_exports_each_error_and_model():
    text = (PACKAGE / "__init__.py").read_text()
    names = {*load("errors").__all__, *load("models").__all__}
    assert_none(f"croft/__init__.py lacks {name}" for name in names
                if f'"{name}"' not in text and name not in ("BY_CODE", "Model", "VolumeBusyError"))


PACKAGE.mkdir(parents=True)
for handwritten in "__init__.py", "_errors.py", "_models.py":
    shutil.copyfile(SOURCE / "sdk/python/src/croft" / handwritten, PACKAGE / handwritten)
generate_with_additions()
tap.run(globals())
