# SPDX-License-Identifier: LGPL-2.1-or-later
"""Secrets that stay outside, from a sandbox with no network to the HTTPS stand-ins."""

import hashlib
import json
import secrets
from pathlib import Path

import pytest

from harness import BusError, run, systemctl, wait_for
from harness.host import disk_folder, memory_folder
from harness.link import DATA, END, EOF, Stream

KEY = "sk-" + secrets.token_hex(16)
UPSTREAMS = {
    "api": "https://public.test/v1", "top": "https://public.test",
    "private": "https://private.test", "nameless": "https://203.0.113.10",
}
VAULT = Path("/var/lib/croft/secrets")
# Far cheaper under emulation than curl. It takes a request on stdin.
CALL = "exec 3<>/dev/tcp/127.0.0.74/7471; cat >&3; exec cat <&3"


def add(owner, name, upstream, value=KEY, **options):
    return owner.call("AddSecret", name, upstream=upstream, header="Authorization",
                      prefix="Bearer ", value=value, **options)


@pytest.fixture(scope="module")
def guest(alice):
    for name, upstream in UPSTREAMS.items():
        add(alice, name, upstream)
    return alice.new(isolated=True, egress="none", secrets=list(UPSTREAMS))


def start(guest, path, headers=""):
    stream = Stream(guest.describe()["machine"], "exec", arg=CALL, shell=1)
    stream.send(DATA, f"GET {path} HTTP/1.1\r\nHost: other.test\r\n{headers}\r\n".encode())
    stream.send(EOF)
    return stream


def get(guest, path, headers=""):
    with start(guest, path, headers) as stream:
        head, _, body = stream.finish()[0].decode().partition("\r\n\r\n")
    return int(head.split()[1]), head, body


def digest(value):
    return hashlib.sha256(f"Bearer {value}".encode()).hexdigest()


def upstream_connections():
    return run("ss", "-Htn", "state", "established", "dport", "443").text


def test_the_upstream_gets_the_key_and_the_guest_does_not(guest, journal):
    echo, uploaded = guest.sh(
        "head -c 3000000 /dev/zero >big; curl -sSf -H 'Authorization: mine'"
        " \"$CROFT_SECRET_API_URL/echo?private=1\" --next -sSf -T big $CROFT_SECRET_API_URL/big"
    ).splitlines()
    echo = json.loads(echo)
    assert echo["path"] == "/v1/echo?private=1"
    assert echo["headers"]["host"] == "public.test"
    assert echo["hashes"]["authorization"] == digest(KEY)
    assert echo["headers"]["authorization"] == "Bearer " + "*" * len(KEY)
    assert uploaded == "3000000"

    logged = f"Secret api for sandbox {guest.id}: GET /echo: 200,"
    wait_for(lambda: any(logged in entry.message for entry in journal.entries()), "the log")
    assert not [entry for entry in journal.entries() if KEY in entry.message]


def test_the_key_goes_nowhere_else(guest, alice):
    status, head, _ = get(guest, "/top/redirect")
    assert status == 302 and "https://other.test/echo" in head
    assert get(guest, "/api/echo", "Connection: Upgrade\r\nUpgrade: websocket\r\n")[0] == 426
    for path, expected, part in [
        ("/api/%2e%2e/echo", 400, ".."), ("/other/echo", 404, "not granted"),
        ("/private/echo", 403, "blocked"), ("/nameless/echo", 502, "Cannot verify"),
    ]:
        status, head, body = get(guest, path)
        assert (status, "X-Croft-Error" in head) == (expected, True), body
        assert part in json.loads(body)["message"]
    for upstream in "http://public.test", "https://10.99.0.10", "https://203.0.113.1":
        with pytest.raises(BusError, match="InvalidRequest"):
            add(alice, "bad", upstream)


def test_withdrawing_ends_what_is_under_way(guest):
    with start(guest, "/top/ticks") as ticking, start(guest, "/top/silence") as silent:
        seen = b""
        while not seen.endswith(b"\n" * 3):
            kind, payload = ticking.receive()
            assert kind != END, seen
            seen += payload * (kind == DATA)
        wait_for(lambda: len(upstream_connections().splitlines()) == 2, "both connections")
        guest.call("RevokeSecret", name="top")
        assert len(ticking.finish()[0]) < 2000
        assert silent.finish()[0] == b""
    wait_for(lambda: not upstream_connections(), "the upstream's connections to close")
    assert get(guest, "/top/echo")[0] == 404


def test_a_value_is_replaced_kept_and_erased(guest, alice):
    def stored(value):
        return [file for file in VAULT.iterdir() if value in file.read_text()]

    add(alice, "spare", "https://public.test", value="first-value")
    guest.call("GrantSecret", name="spare")
    add(alice, "spare", "https://other.test", value="second-value", replace=True)
    systemctl("restart", "croft-proxyd.service")
    echo = json.loads(get(guest, "/spare/echo")[2])
    assert echo["hashes"]["authorization"] == digest("second-value")
    assert not stored("first-value")
    assert alice.run("cat", *stored("second-value"), check=False).status == 1

    alice.call("DeleteSecret", "spare")
    assert not stored("second-value")
    assert get(guest, "/spare/echo")[0] == 404


@pytest.mark.slow
def test_the_key_is_in_no_file_of_a_stopped_sandbox_and_the_grant_is_its_alone(guest, alice):
    witness = secrets.token_hex(16)
    assert witness in get(guest, f"/api/{witness}/echo")[2]
    guest.sh(f"echo {witness} >/dev/shm/witness")
    [child] = guest.fork()
    assert child.sh("ss -Htln src 127.0.0.74") == ""

    guest.call("Stop")
    saved = [memory_folder("sandboxes", guest.id), disk_folder("sandboxes", guest.id)]
    assert run("grep", "-rlaF", witness, *saved, check=False).text
    assert run("grep", "-rlaF", KEY, *saved, "/var/lib/croft/records", check=False).status == 1
    guest.call("Resume")
    assert get(guest, "/api/echo")[0] == 200


@pytest.mark.parametrize("restart", [False, True])
def test_a_suspended_guest_takes_any_number_of_grants(alice, sandbox, restart):
    add(alice, "late", UPSTREAMS["api"], replace=True)
    sandbox.call("Suspend")
    for _ in range(10):
        sandbox.rest("PUT", "/secrets/late", expect=200)
        sandbox.rest("DELETE", "/secrets/late", expect=200)
    sandbox.rest("PUT", "/secrets/late", expect=200)
    if restart:
        systemctl("restart", "croft-machined.service")
    assert sandbox.state == "suspended"
    assert sandbox.sh("echo $CROFT_SECRET_LATE_URL").endswith("/late")
