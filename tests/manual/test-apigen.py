#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""What tools/apigen makes of a new operation, and what it says of a wrong description."""

import json
import shutil
import sys
from xml.etree import ElementTree

import tap
from tree import SCRATCH, SOURCE, run

# The example of docs/contributing.md, with more fields.
OPERATION = """
tags: [{name: trial}]
paths:
  /sandboxes/{sandbox}/trim:
    post:
      operationId: trimSandbox
      summary: Give unused disk back, within ${TTL_MAX}
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {name: dryRun, in: query, schema: {type: boolean}}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [passes]
              properties:
                passes: {type: integer, minimum: 1, maximum: $FORK_COUNT_MAX, description: How many}
                waitMinutes: {$ref: '#/components/schemas/Duration', maximum: $TTL_MAX, default: 2}
                disk: {$ref: '#/components/x-fields/disk', description: What stays}
      responses: {'201': {content: {text/plain: {}}}}
      x-dbus:
        method: Sandbox.Trim
        action: manage
        scopes: [manage, exec]
        traits: [restricted]
        options: {dryRun: null, force: {type: boolean}}
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}
"""


def generate(output, operation=OPERATION, check=True):
    folder = SCRATCH / "api"
    folder.mkdir(exist_ok=True)
    for path in SOURCE.glob("api/*.yaml"):
        shutil.copyfile(path, folder / path.name)
    root = folder / "openapi.yaml"
    root.write_text(root.read_text().replace("limits.yaml", "limits.yaml, trial.yaml"))
    (folder / "trial.yaml").write_text(operation)
    done = run(sys.executable, "-B", SOURCE / "tools/apigen", output, "--description", root,
               check=check)
    return done.stdout if check else done


def test_openapi_has_the_limits_in_the_fields_unit_and_no_extensions():
    text = generate("openapi.json")
    operation = json.loads(text)["paths"]["/sandboxes/{sandbox}/trim"]["post"]
    fields = operation["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert operation["tags"] == ["trial"]
    assert operation["summary"] == "Give unused disk back, within 30 days"
    assert (fields["passes"]["maximum"], fields["waitMinutes"]["maximum"]) == (64, 30 * 24 * 60)
    assert fields["disk"] == {"$ref": "#/components/schemas/Bytes", "minimum": 1 << 30,
                              "maximum": 4 << 40, "description": "What stays"}
    assert list(operation["responses"]) == ["201", "default"]
    assert "X-Request-Id" in operation["responses"]["201"]["headers"]
    assert '"x-' not in text and "x-fields" not in text and "${" not in text


def test_the_method_has_typed_options_with_limits_and_defaults():
    struct = generate("methods.h").split("} CroftTrimOptions;")[0].rpartition("typedef")[2]
    assert "gint64 passes;" in struct and "GTimeSpan wait_minutes;" in struct
    assert "gboolean has_force;" in struct and "dry_run" not in struct
    code = generate("methods.c")
    assert "has_passes), 1, 64, TRUE}" in code
    assert "has_wait_minutes), 0, 2592000000000, FALSE}" in code
    assert "CroftTrimOptions options = {.wait_minutes = 120000000};" in code
    assert '{"Trim", CROFT_ACTION_MANAGE, call_trim},' in code


def test_keys_may_call_only_a_method_that_has_scopes():
    rule = '{"Trim", CROFT_SCOPE_MANAGE | CROFT_SCOPE_EXEC, CROFT_TRAIT_RESTRICTED},'
    assert rule in generate("rights.c")
    assert '"Trim"' not in generate("rights.c", OPERATION.replace("scopes: [manage, exec]", ""))


def test_scopes_and_quotas_have_their_names_in_the_order_of_their_numbers():
    names = generate("names.h")
    assert "CROFT_SCOPE_EXEC = 1 << 1," in names and 'SCOPE_NAMES "read", "exec", ' in names
    assert '"all"' not in names
    assert "{\n    CROFT_QUOTA_RUNNING,\n    CROFT_QUOTA_STARTS_PER_MINUTE," in names
    assert 'QUOTA_NAMES "running", "startsPerMinute", ' in names


def test_the_route_needs_no_handler_of_its_own():
    route, = (line for line in generate("routes.c").splitlines() if '"/sandboxes/*/trim"' in line)
    assert '{"dryRun", CROFT_QUERY_BOOLEAN}, {"passes", CROFT_QUERY_TEXT}' in route
    assert "force" not in route and "keyless" not in route
    assert '.handle = croft_route_sandbox, .bus_method = "Trim", .status = SOUP_STATUS_CR' in route


def test_both_references_have_the_help_and_the_limits():
    xml = generate("org.croft.Machine1.xml")
    method = ElementTree.fromstring(xml).find(
        "interface[@name='org.croft.Machine1.Sandbox']/method[@name='Trim']")
    assert [(each.get("name"), each.get("direction")) for each in method] == [
        ("options", "in"), ("sandbox", "out")]
    assert "@options: passes (a number; required; 1 to 64): How many." in xml
    page = generate("croft-api.7.rst")
    assert "POST /sandboxes/{sandbox}/trim\n" in page and "Scopes: manage, exec." in page
    assert "**disk** (size; 1 GiB to 4 TiB): What stays" in page


def test_a_mistake_is_named():
    for old, new, message in [
        ("action: manage", "action: manage\n        action: view", "action is given twice"),
        ("scopes:", "scope:", "unknown key scope"),
        ("x-dbus:", "x-bus:", "unknown key x-bus"),
        ("$FORK_COUNT_MAX", "$FORKS", "no limit FORKS"),
        ("x-fields/disk", "x-fields/disc", "disc leads nowhere"),
        ("schema: Sandbox", "schema: Box", "Box leads nowhere"),
        ("waitMinutes", "wait", "must end with Seconds or Minutes"),
        ("Sandbox.Trim", "Manager.Stop", "Stop is described twice"),
        ("Sandbox.Trim", "Disk.Trim", "no interface Disk"),
        ("name: dryRun", "name: passes", "passes is described twice"),
        ("/trim:", "/stop:", "post is in two files"),
        ("/trim:", "/trim/{pass}:", "parameters of its path"),
        ("passes: {type: integer", "passes: {type: object", "passes has a type"),
        ("How many", "Like --passes", "two hyphens"),
    ]:
        done = generate("org.croft.Machine1.xml", OPERATION.replace(old, new), check=False)
        assert done.returncode == 1 and message in done.stderr, (new, done.stderr)
        assert "Traceback" not in done.stderr


tap.run(globals())
