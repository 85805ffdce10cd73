# SPDX-License-Identifier: LGPL-2.1-or-later
"""croft-edge.service: its listeners and its certificates."""

import contextlib
import json
import shutil
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from harness import API_URL, main_pid, run, systemctl, wait_for
from harness.host import drop_in
from harness.web import (AUTHORITY, COOKIE, ask, assert_own_page, connect, edge_settings, fetch,
                         write_edge_settings)

UNIT = "croft-edge.service"
API_OVER_TLS = "https://api.croft.localhost:7443"
WHOAMI = "/api/v1/whoami"
LOCAL = AUTHORITY.parent / "authorities-1/croft.localhost"
# The test host's own end of the stand-ins' network.
OUTER_ADDRESS = "203.0.113.1"


@pytest.fixture
def bearer(alice):
    return {"Authorization": f"Bearer {alice.key().text}"}


def listeners():
    return {line.split()[3] for line in run("ss", "-Hltnp").text.splitlines()
            if "haproxy" in line or "croft" in line}


def certify(path, names, *flags):
    """Writes PATH.key and PATH.pem."""
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
        "-subj", "/O=Test", "-addext", f"subjectAltName={names}", "-keyout", f"{path}.key",
        "-out", f"{path}.pem", *flags)
    return Path(f"{path}.pem")


def served(port=7443):
    return ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", port)))


def der(path):
    return run("openssl", "x509", "-in", path, "-outform", "DER").stdout


def test_it_listens_on_loopback_and_only_when_enabled():
    assert listeners() == {"127.0.0.1:7470", "[::1]:7470", "127.0.0.1:7443", "[::1]:7443"}
    assert "edge" not in Path("/usr/lib/systemd/system/croft.target").read_text()
    status = Path(f"/proc/{main_pid(UNIT)}/status").read_text()
    assert "Uid:\t0" not in status and "CapPrm:\t0000000000000400" in status


def test_the_api_takes_a_key_and_never_a_cookie(bearer):
    key = bearer["Authorization"].split()[1]
    for url in (API_URL, API_OVER_TLS):
        assert fetch(url + WHOAMI, headers=bearer).json["owner"] == "alice"
        assert fetch(url + WHOAMI, headers={"Cookie": f"{COOKIE}={key}"}).status == 401
    for host in ("example.org", "api.croft.localhost.example.org", "a.api.croft.localhost"):
        assert_own_page(fetch(API_OVER_TLS + WHOAMI, headers={**bearer, "Host": host}),
                        404, "not_found")
    huge = fetch(API_URL + WHOAMI, headers={f"X-{number}": "x" for number in range(300)})
    assert huge.status == 400


def test_the_local_authority_vouches_for_nothing_else_and_keeps_its_key(carol, tmp_path):
    for names, accepted in (("DNS:a.croft.localhost", True), ("DNS:public.test", False),
                            ("DNS:localhost", False), ("IP:127.0.0.1", False), ("IP:::1", False)):
        issued = certify(tmp_path / "x", names, "-CA", AUTHORITY, "-CAkey", LOCAL / "ca.key")
        verdict = run("openssl", "verify", "-CAfile", AUTHORITY, issued, check=False)
        assert (verdict.status == 0) == accepted, names
    assert carol.run("cat", AUTHORITY).text.startswith("-----BEGIN CERTIFICATE")
    assert run("cat", LOCAL / "ca.key", user="croft-edge", check=False).status != 0
    assert carol.run("cat", "/run/croft/edge/current/certificate.pem", check=False).status != 0


@pytest.mark.slow
def test_the_edge_answers_by_itself_when_a_service_is_away():
    systemctl("stop", "croft-proxyd.socket")
    try:
        assert_own_page(fetch("https://a-80.croft.localhost:7443"), 503, "unavailable")
    finally:
        systemctl("start", "croft-proxyd.socket")


def test_the_local_certificate_renews_itself(tmp_path):
    assert systemctl("is-active", "croft-edge-renew.timer") == "active"
    before = served()
    systemctl("start", "croft-edge-renew.service")
    assert served() == before

    old = certify(tmp_path / "old", "DNS:*.croft.localhost", "-days", "29", "-CA", AUTHORITY,
                  "-CAkey", LOCAL / "ca.key")
    (LOCAL / "server.pem").write_text(old.read_text() + old.with_suffix(".key").read_text())
    systemctl("start", "croft-edge-renew.service")
    assert served() not in (before, der(old))
    assert fetch(f"{API_OVER_TLS}/health").status == 200


def test_a_restart_during_a_renewal_is_no_failure():
    renewal = "croft-edge-renew.service"
    try:
        with drop_in(renewal, "[Service]\nExecCondition=\nExecCondition=sleep 60\n"):
            systemctl("start", "--no-block", renewal)
            wait_for(lambda: systemctl("show", "-P", "SubState", renewal) == "condition",
                     "the renewal")
            systemctl("restart", UNIT)
    finally:
        systemctl("stop", renewal)
    assert systemctl("show", "-P", "Result", renewal) == "success"


def test_faulty_settings_are_refused_and_the_old_ones_stay(journal, folder):
    journal.expect(r"croft-edge.service.*(Control process exited|Reload failed)")
    journal.expect(r"<3> croft-edge.service: ")
    mine, other = certify(folder / "a", "DNS:*.a.test"), certify(folder / "b", "DNS:*.b.test")
    before = listeners()
    with socket.create_server(("127.0.0.1", 0)) as taken, edge_settings():
        for values, cause in (
                ({"APIListen": f"{OUTER_ADDRESS}:7470"}, "the API needs TLS"),
                ({"TLSCertificate": mine, "TLSKey": other.with_suffix(".key")}, "private key"),
                ({"APIListen": "127.0.0.1:%d" % taken.getsockname()[1]}, "already in use")):
            write_edge_settings(**values)
            assert run("systemctl", "reload", UNIT, check=False).status != 0, values
            assert any(cause in entry.message for entry in journal.entries()), cause
            assert listeners() == before
            assert fetch(f"{API_OVER_TLS}/health").status == 200


def test_an_administrators_certificate_is_reloaded_under_load(alice, bearer, folder):
    names = f"DNS:*.boxes.localhost,IP:{OUTER_ADDRESS}"
    first, second = certify(folder / "first", names), certify(folder / "second", names)
    trust = ssl.create_default_context(cadata=first.read_text() + second.read_text())
    live, url, done = folder / "live", "https://api.boxes.localhost", Event()

    def install(certificate):
        """As another system might write them, and readable by their owner alone."""
        for suffix in (".pem", ".key"):
            live.with_suffix(suffix).write_bytes(b"\xef\xbb\xbf" + certificate.with_suffix(
                suffix).read_bytes().strip().replace(b"\n", b"\r\n"))
            live.with_suffix(suffix).chmod(0o600)
            shutil.chown(live.with_suffix(suffix), alice.name)

    def load():
        statuses = set()
        while not done.wait(0.01):
            statuses.add(fetch(url + "/health", context=trust).status)
        return statuses

    install(first)
    with edge_settings(HostedDomain="boxes.localhost", HostedListen="localhost:443",
                       APIListen=f"{OUTER_ADDRESS}:7470", TLSCertificate=f"{live}.pem",
                       TLSKey=f"{live}.key"), \
            contextlib.closing(connect(url, trust)) as idle, \
            contextlib.closing(connect(url, trust)) as following, ThreadPoolExecutor(1) as thread:
        assert served(443) == der(first)
        assert fetch(f"https://{OUTER_ADDRESS}:7470{WHOAMI}", headers=bearer,
                     context=trust).status == 200
        with pytest.raises(OSError):
            fetch(f"http://{OUTER_ADDRESS}:7470/health")
        assert ask(idle, "/health").status == 200
        body = json.dumps({"env": {"ACROSS": "a reload"}}).encode()
        following.request("PATCH", "/api/v1/env", body[:5], {
            **bearer, "Content-Type": "application/json", "Content-Length": len(body)})

        statuses = thread.submit(load)
        try:
            install(second)
            systemctl("start", "croft-edge-renew.service")
        finally:
            done.set()
        assert served(443) == der(second)
        assert statuses.result() == {200}
        assert ask(idle, "/health").status == 200
        following.send(body[5:])
        assert following.getresponse().status in (200, 204)


@pytest.mark.slow
def test_doctor_names_a_certificate_for_another_domain(root, folder, journal):
    def finding():
        [found] = [each for each in root.call("Diagnose") if each["check"] == "edge"]
        return found["level"], found["message"]

    assert finding() == ("ok", "The edge runs, and hosted URLs end in croft.localhost:7443")
    wrong = certify(folder / "a", "DNS:*.a.test")
    journal.expect("The certificate is not for")
    with edge_settings(TLSCertificate=wrong, TLSKey=wrong.with_suffix(".key")):
        level, message = finding()
    assert level == "warning" and "not for *.croft.localhost" in message


@pytest.mark.slow
def test_one_address_cannot_take_every_connection():
    with edge_settings(HostedListen=f"localhost:7443 {OUTER_ADDRESS}:7443", EdgeConnections=16), \
            contextlib.ExitStack() as stack:
        def visit():
            client = stack.enter_context(contextlib.closing(connect(API_OVER_TLS)))
            client.sock = ssl.create_default_context().wrap_socket(
                socket.create_connection((OUTER_ADDRESS, 7443)), server_hostname=client.host)
            return ask(client, "/health").status

        assert [visit() for _ in range(4)] == [200] * 4
        with pytest.raises(OSError):
            visit()
        assert fetch(f"{API_OVER_TLS}/health").status == 200
