# SPDX-License-Identifier: LGPL-2.1-or-later
"""croft from another machine, over http and https, and its verbs for keys, ports and fleets."""

import csv
import io
import json
import os
import signal
import socket
import subprocess
import time

import pytest

from harness import API_URL, systemctl, wait_for
from harness.client import HTTPS_URL, LOCAL_CA, Laptop
from harness.terminal import Terminal

URLS = pytest.mark.parametrize("url", [API_URL, HTTPS_URL], ids=["http", "https"])
FORMULA = '=cmd|"/c calc"!A1,x'


@pytest.fixture(scope="module")
def shared_sandbox(alice):
    return alice.new(labels={"team": FORMULA})


@pytest.fixture
def laptop():
    with Laptop() as one:
        yield one


def failure(user, *arguments, **options):
    result = user.croft(*arguments, check=False, **options)
    return result.status, result.error["code"]


def shown(user, *arguments):
    return Terminal(user, "croft", *arguments).finish()


@URLS
def test_commands_files_and_terminals_work_remotely(alice, shared_sandbox, laptop, url):
    key, box = alice.key(), shared_sandbox.id
    laptop.env.update(CROFT_API_URL=url, CROFT_TOKEN=key.text)
    data = os.urandom(700_000)

    result = laptop.croft("exec", box, "--", "cat; echo oops >&2; exit 3", input=data, check=False)
    assert (result.status, result.stdout, result.stderr) == (3, data, b"oops\n")
    laptop.croft("cp", "-", f"{box}:{key.id}/a b", input=data)
    laptop.croft("cp", f"{box}:{key.id}", "back")
    assert (laptop.home / "back/a b").read_bytes() == data
    assert failure(laptop, "show", "nonesuch") == (3, "not_found")

    # A shell ignores a Ctrl-C that comes while it waits for a child that then ends well.
    terminal = Terminal(laptop.user, "croft", "exec", box, "-t", "--",
                        "echo $(stty size); exec sleep 100", env=laptop.env)
    terminal.wait_for("24 100")
    terminal.type("\x03")
    terminal.finish(128 + signal.SIGINT)
    assert key.id in [entry.get("key") for entry in laptop.croft("history", box).json["history"]]
    assert key.id in shown(alice, "history", box)


def test_login_keeps_a_private_profile_for_each_host(alice, bob, laptop):
    hers, his = alice.key(), bob.key()
    profiles = laptop.home / ".config/croft/profiles"

    assert failure(laptop, "login", HTTPS_URL, input=hers.text + "x") == (5, "unauthorized")
    assert not profiles.exists()
    terminal = Terminal(laptop.user, "croft", "login", HTTPS_URL, "--ca", LOCAL_CA, env=laptop.env)
    terminal.wait_for("Key for")
    terminal.type(hers.text + "\n")
    assert "as alice" in terminal.finish() and hers.text not in terminal.text
    # As sudo leaves it.
    os.chown(profiles, 0, 0)
    profiles.chmod(0o644)
    laptop.croft("login", API_URL, "--profile", "work", input=f"\ufeff{his.text}\r\n")
    assert profiles.stat().st_mode & 0o777 == 0o600

    def owner(*flags, **env):
        return laptop.croft(*flags, "whoami", env=env).json["owner"]

    secure = "api.croft.localhost-7443"
    assert (owner(), owner("--profile", secure)) == ("bob", "alice")
    assert owner(CROFT_PROFILE=secure) == owner(CROFT_API_URL=HTTPS_URL + "/") == "alice"
    assert owner(**hers.env) == "alice"
    assert failure(laptop, "whoami", "--profile", "local") == (5, "forbidden")
    listed = laptop.croft("profile", "list")
    assert [(one["name"], one["default"]) for one in listed.json["profiles"]] == [
        ("local", False), (secure, False), ("work", True)]
    assert hers.text not in listed.text

    laptop.croft("profile", "use", secure)
    assert laptop.croft("logout").json["profile"] == secure
    assert hers.text not in profiles.read_text() and his.text in profiles.read_text()
    assert failure(laptop, "whoami") == (5, "forbidden")


def test_a_key_goes_only_to_a_verified_host(alice, laptop):
    laptop.run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=other",
               "-keyout", "other.key", "-out", "other.pem")
    for url, more, status, cause in [
            (HTTPS_URL, {"CROFT_CA_FILE": "other.pem"}, 7, "not trusted"),
            ("https://a.b.croft.localhost:7443", {}, 7, "mismatch"),
            (API_URL.replace("http", "https"), {}, 7, "Cannot speak TLS"),
            (HTTPS_URL, {"CROFT_CA_FILE": "other.key"}, 2, "PEM")]:
        result = laptop.croft("list", check=False,
                              env={**alice.key().env, "CROFT_API_URL": url, **more})
        assert result.status == status and cause in result.error["message"], (url, result)


def test_plain_http_off_loopback_takes_insisting(laptop):
    with socket.create_server(("127.0.0.1", 0)) as server:
        # Not loopback by its name, yet it leads to our own server.
        laptop.env.update(CROFT_API_URL=f"http://0.0.0.0:{server.getsockname()[1]}/under",
                          CROFT_TOKEN="refused")
        assert "in the clear" in laptop.croft("list", check=False).error["message"]
        server.settimeout(60)
        with laptop.background("croft", "list", env={"CROFT_INSECURE_HTTP": "1",
                                                     "CROFT_TOKEN": "sent"}) as process, \
                server.accept()[0] as peer:
            head = peer.recv(4096)
            assert head.startswith(b"GET /under/api/v1/sandboxes ") and b"Bearer sent\r\n" in head
            peer.sendall(b"HTTP/1.1 503 Away\r\nContent-Length: 4\r\n\r\n<h1>")
            assert process.wait() == 7


def test_keys_are_made_listed_and_revoked(alice, shared_sandbox, laptop):
    made = alice.croft("key", "create", "--name", "日本 ci", "--scope", "read,exec", "--isolated",
                       "--sandbox", shared_sandbox.name, "--expires", "1h").json
    laptop.env.update(CROFT_API_URL=API_URL, CROFT_TOKEN=made["key"])

    caller = laptop.croft("whoami").json
    assert (caller["key"], caller["sandbox"], caller["isolated"]) == (
        made["id"], shared_sandbox.id, True)
    assert "exec" in caller["scopes"] and "manage" not in caller["scopes"] and caller["expiresAt"]
    table = shown(alice, "key", "list")
    assert made["id"] in table and "日本 ci" in table and made["key"] not in table
    assert failure(laptop, "stop", shared_sandbox) == (5, "forbidden")

    assert alice.croft("key", "revoke", made["key"]).json == {"type": "revoked", "id": made["id"]}
    assert failure(laptop, "list") == (5, "unauthorized")


def test_variables_secrets_and_access_reach_a_new_sandbox(alice):
    value = "a 'b'\n$(c)"
    alice.croft("env", "set", "ONE=1", "TWO", "GONE=x", env={"TWO": value})
    alice.croft("env", "rm", "GONE")
    assert alice.croft("env", "list").json == {"type": "env", "env": {"ONE": "1", "TWO": value}}
    assert "ONE=***" in shown(alice, "env", "list")
    assert "ONE=1" in shown(alice, "env", "list", "--values")

    add = ["secret", "add", "models", "--upstream", "https://public.test", "--header", "X-Key"]
    assert failure(alice, *add, input="\n") == (2, "invalid_request")
    secret = alice.croft(*add, input="sk-hush\r\n").json
    assert failure(alice, *add, input="sk-new") == (4, "name_taken")
    ready = alice.croft("new", "--secret", "models", "--access", "owner").json
    assert (ready["secrets"], ready["access"]) == (["models"], "owner")
    assert alice.sandbox(ready["id"]).sh(f'echo "$TWO" ${secret["variable"]}') == \
        f"{value} {secret['url']}"

    def granted():
        listed = alice.croft("secret", "list")
        assert "sk-" not in listed.text
        return [one["sandboxes"] for one in listed.json["secrets"]]

    alice.croft(*add, "--replace", input="sk-new")
    assert granted() == [[ready["id"]]]
    alice.croft("secret", "revoke", "models", ready["name"])
    assert granted() == [[]]
    assert secret["url"] in shown(alice, "secret", "grant", "models", ready["name"])
    alice.croft("secret", "rm", "models")
    assert granted() == []


def test_ports_are_hosted_listed_and_unhosted(alice, shared_sandbox):
    def host(*flags):
        return alice.croft("host", shared_sandbox, 8000, *flags).json

    first = host("--localhost")
    assert first["type"] == "port" and "?_token=" in first["url"] and host() == first
    assert host("--rotate")["url"] != first["url"]
    public = host("--public")
    assert (public["url"], public["localhost"]) == (first["url"].split("/?")[0], True)
    assert public["url"] in shown(alice, "host", shared_sandbox)
    private = host("--private", "--no-localhost")
    assert (private["public"], private["localhost"]) == (False, False)
    alice.croft("unhost", shared_sandbox, 8000)
    assert alice.croft("host", shared_sandbox).json == {"type": "ports", "ports": []}
    assert failure(alice, "unhost", shared_sandbox, 8000) == (3, "not_found")


def test_limits_usage_and_metrics(alice, shared_sandbox):
    assert alice.croft("limits").json["running"]["used"] >= 1
    assert "GiB" in shown(alice, "limits") and "(total)" in shown(alice, "usage")
    metrics = alice.croft("metrics", shared_sandbox).json
    assert metrics["type"] == "metrics" and 0 < metrics["memoryUsed"] and metrics["cpus"] == 1

    usage = alice.croft("usage", "--from", "1h", "-l", f"team={FORMULA}").json
    assert shared_sandbox.id in [row["key"] for row in usage["usage"]]
    text = alice.croft("usage", "--by", "label=team", "--csv").stdout.decode()
    rows = {row["key"]: row for row in csv.DictReader(io.StringIO(text))}
    assert float(rows["'" + FORMULA]["seconds"]) > 0 and FORMULA not in rows


def test_events_are_followed_across_a_restart_of_the_gateway(alice, shared_sandbox, laptop):
    laptop.login(alice.key())
    last = laptop.croft("events", "-n", 1).json["events"][0]["id"]

    with laptop.background("croft", "events", shared_sandbox, "-f", "--after", last) as follower:
        shared_sandbox.call("Suspend")
        seen = [json.loads(follower.stdout.readline())]
        # It is away when the next one happens.
        follower.send_signal(signal.SIGSTOP)
        systemctl("restart", "croft-gatewayd.service")
        shared_sandbox.call("Resume")
        follower.send_signal(signal.SIGCONT)
        while seen[-1]["type"] != "sandbox.running":
            seen.append(json.loads(follower.stdout.readline()))
    assert seen[0]["type"] == "sandbox.suspended"
    assert laptop.croft("events", shared_sandbox, "--after", last).json["events"] == seen
    assert "sandbox.suspended" in shown(alice, "events")


def test_the_administrator_adds_an_owner_with_a_quota_and_a_key(root, alice, laptop):
    name = f"team-{os.urandom(4).hex()}"
    owner = root.croftctl("owner", "add", name, "--running", "0", "--memory", "8G").json
    assert owner["limits"]["memory"]["limit"] == 8 << 30
    key = root.croftctl("key", "create", "--owner", name, "--scope", "manage,exec").json
    laptop.env.update(CROFT_API_URL=API_URL, CROFT_TOKEN=key["key"])
    assert laptop.croft("whoami").json["owner"] == name
    assert failure(laptop, "new") == (6, "limit_reached")

    root.croftctl("owner", "quota", name, "--running=3", "--memory=off")
    limits = laptop.croft("limits").json
    assert limits["running"]["free"] == 3 and "limit" not in limits["memory"]
    assert "0 / 3" in Terminal(root, "croftctl", "owner", "list").finish()
    assert alice.croftctl("owner", "quota", name, "--running=9", check=False).status == 5
    assert [one["id"] for one in root.croftctl("key", "list", "--owner", name).json["keys"]] == \
        [key["id"]]
    root.croftctl("key", "revoke", key["id"])
    assert failure(laptop, "limits") == (5, "unauthorized")


@pytest.mark.slow
@URLS
def test_the_long_verbs_work_remotely(alice, laptop, url):
    laptop.login(alice.key(), url)
    assert laptop.croft("run", "--", "echo hello").text == "hello"
    box = laptop.croft("new").json["id"]
    pid = laptop.croft("exec", box, "-d", "--", "echo kept | tee note").json["pid"]
    assert laptop.croft("exec", box, "--attach", pid).text == "kept"

    with laptop.background("croft", "exec", box, "--", "yes") as endless:
        assert endless.stdout.readline() == b"y\n"
    wait_for(lambda: alice.sandbox(box).sh("pgrep -x yes || true") == "", "yes to be killed")

    laptop.croft("snapshot", "save", box, "there", "--memory")
    laptop.croft("snapshot", "export", "there", "archive")
    laptop.croft("snapshot", "import", "archive", "back")
    assert laptop.croft("exec", laptop.croft("new", "--from", "back").json["id"], "--",
                        "cat note").text == "kept"
    # An upload that is refused midway gets the gateway's own error.
    with open("/dev/zero", "rb") as zeros:
        assert failure(laptop, "snapshot", "import", "-", stdin=zeros)[0] == 2


@pytest.mark.slow
def test_a_remote_command_waits_for_a_reader_that_sleeps(alice, shared_sandbox, laptop):
    laptop.login(alice.key())
    with laptop.background("croft", "exec", shared_sandbox, "--", "head -c 40M /dev/zero",
                           stderr=subprocess.STDOUT) as process:
        assert process.stdout.read(1) == b"\0"
        time.sleep(5)
        assert len(process.stdout.read()) == (40 << 20) - 1 and process.wait() == 0
