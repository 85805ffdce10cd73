# SPDX-License-Identifier: LGPL-2.1-or-later
"""Hosted ports, with real clients."""

import contextlib
import hashlib
import http.client
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE
from urllib.parse import quote

import pytest
import websocket

from harness import API_URL, end_service, kept_down, main_pid, run, systemctl, wait_for
from harness.browser import chromium
from harness.memory import flat_memory
from harness.process import popen
from harness.web import (COOKIE, Port, ask, assert_own_page, connect, edge_settings, fetch,
                         start_app, system_trust)

MIB = 1024 * 1024


@pytest.fixture(scope="module")
def app(shared_sandbox):
    start_app(shared_sandbox)
    return shared_sandbox


@pytest.fixture
def port(app):
    return Port(app, public=False)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def seen(response):
    """The headers that the app got."""
    assert response.status == 200, response.body
    return {name.lower(): value for name, value in response.json["headers"]}


def raw(port, answer, **options):
    return port.fetch("/raw?" + quote(answer), **options)


def open_socket(port, query="", **options):
    return contextlib.closing(websocket.create_connection(
        f"wss://{port.host}/socket{query}", timeout=90, redirect_limit=0,
        sslopt={"context": system_trust()}, **{"origin": port.url, **options}))


def assert_closes(connection):
    with pytest.raises((websocket.WebSocketConnectionClosedException, ConnectionError)):
        connection.recv()


def proxy_status():
    [status] = run("busctl", "--json=short", "call", "org.croft.Proxy1", "/org/croft/Proxy1",
                   "org.croft.Proxy1.Manager", "Status", "a{sv}", "0").json["data"]
    return {name: value["data"] for name, value in status.items()}


def test_a_url_is_private_stable_and_known_before_anything_listens(app):
    port = Port(app, 9000)
    assert port.url == f"https://{app.id}-9000.croft.localhost:7443"
    assert Port(app, 9000).link == port.link
    assert_own_page(fetch(port.url), 401, "unauthorized")
    assert_own_page(fetch(f"{port.url}/?_token={Port(app).token}"), 401, "unauthorized")
    assert_own_page(port.fetch(), 502, "not_listening")
    assert b"nothing is listening on port 9000" in port.fetch().body
    assert (port.fetch(method="HEAD").status, port.fetch(method="HEAD").body) == (502, b"")
    for label in (f"{app.id}-9001", f"{app.id}-09000", f"{app.id}-74536", "0" * 20 + "-80", "www"):
        assert_own_page(fetch(f"https://{label}.croft.localhost:7443", headers=port.proof),
                        404, "not_found")


def test_curl_exchanges_the_token_for_a_cookie(port, tmp_path):
    traded = fetch(f"{port.url}/a%2Fb?x=1&_token={port.token}&y=%20+")
    assert (traded.status, traded.headers["Location"]) == (302, "/a%2Fb?x=1&y=%20+")
    first, *attributes = traded.headers["Set-Cookie"].split("; ")
    assert first == f"{COOKIE}={port.token}"
    assert {"Secure", "HttpOnly", "Path=/", "SameSite=Lax"} <= set(attributes)

    jar = tmp_path / "jar"
    followed = run("curl", "-fsSL", "--path-as-is", "-c", jar,
                   f"{port.url}//other.test/x?_token={port.token}")
    assert followed.json["target"].endswith("//other.test/x")
    assert port.token not in followed.text
    assert run("curl", "-fsS", "-b", jar, port.url).json["target"] == "/"


def test_the_app_gets_the_request_as_it_was_but_for_our_tokens(app, port, journal):
    target = "/a//../%2e%2E/b%2Fc;d?_token_=1&&q=%zz"
    response = fetch(f"{port.url}{target}&_token={port.token}", "PROPFIND", b"body", {
        **port.proof, "E2b-Traffic-Access-Token": port.token, "Authorization": "Bearer mine",
        "Cookie": f"a=1; {COOKIE}={port.token}; b=\"x y\"", "Referer": port.link,
        "X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "gopher", "X-Forwarded-Host": "x.test",
        "X-Forwarded-Port": "1", "Forwarded": "for=192.0.2.1", "X_Forwarded_For": "192.0.2.1"},
        source="127.0.0.5")
    assert seen(response) == {
        "host": port.host, "authorization": "Bearer mine", "cookie": 'a=1; b="x y"',
        "referer": port.url + "/", "x-forwarded-for": "127.0.0.5", "x-forwarded-proto": "https",
        "x-forwarded-host": port.host, "content-length": "4", "accept-encoding": "identity",
        "connection": "close"}
    assert (response.json["method"], response.json["target"]) == ("PROPFIND", target)
    assert len(seen(port.fetch(headers={"Cookie": "big=" + "x" * 50000}))["cookie"]) == 50004

    assert fetch(f"https://8000-{app.id}.croft.localhost:7443",
                 headers={"E2b-Traffic-Access-Token": port.token}).status == 200
    assert not [entry for entry in journal.entries() if port.token in entry.message]


def test_the_app_keeps_its_own_token_parameter(app, port):
    in_our_form, another_ports = "0123456789" * 4, Port(app, 9000).token
    target = f"/upload?_token=x&_token={in_our_form}"
    for public in False, True:
        Port(app, public=public)
        for method in "GET", "POST":
            response = fetch(port.url + target, method, headers={
                **port.proof, "Referer": f"{port.url}{target}&_token={another_ports}"})
            assert seen(response)["referer"] == port.url + target
            assert response.json["target"] == target
        assert fetch(f"{port.url}{target}&_token={port.token}", "POST").json["target"] == target


def test_behind_another_proxy_only_that_one_is_believed(alice, port, journal):
    key = alice.key().text
    bearer, whoami = {"Authorization": f"Bearer {key}"}, "/api/v1/whoami"
    public_host = port.host.partition(":")[0]
    claims = {**port.proof, "X-Forwarded-For": "192.0.2.66, 192.0.2.7, 10.1.1.1",
              "X-Forwarded-Proto": "https", "X-Forwarded-Host": public_host}

    def seen(**options):
        headers = dict(fetch("http://127.0.0.1:7480/", **options).json["headers"])
        return [headers[name] for name in
                ("host", "x-forwarded-host", "x-forwarded-for", "x-forwarded-proto")]

    with edge_settings(HostedPlainListen="localhost:7480", TrustedProxies="127.0.0.9 10.0.0.0/8",
                       HostedAPI="no", EdgeAccessLog="yes"):
        assert seen(headers=claims, source="127.0.0.9") == [
            public_host, public_host, "192.0.2.7", "https"]
        assert seen(headers={**claims, "Host": port.host}, source="127.0.0.8") == [
            port.host, port.host, "127.0.0.8", "http"]
        for scheme, status in (("https", 200), ("http", 403)):
            assert fetch(API_URL + whoami, source="127.0.0.9", headers={
                **bearer, "X-Forwarded-For": "192.0.2.7", "X-Forwarded-Proto": scheme
            }).status == status
        assert_own_page(fetch("https://api.croft.localhost:7443" + whoami, headers=bearer),
                        404, "not_found")

        run("curl", "-fsSL", "-b", os.devnull, "-e", port.link,
            f"{port.url}/logged?_token={port.token}")
    log = "\n".join(entry.message for entry in journal.entries())
    assert log.count('"/logged" 302') == 1
    assert port.token not in log and key not in log


def test_an_apps_cookies_stay_with_its_own_name(port):
    response = raw(port, "HTTP/1.1 401 No\r\nSet-Cookie: a=1; Domain=croft.localhost; Path=/\r\n"
                         f"Set-Cookie: b=domain=x;DOMAIN =.localhost\r\nSet-Cookie: {COOKIE}=x\r\n"
                         "X-Croft-Error: unauthorized\r\nWWW-Authenticate: Basic\r\n\r\nmine")
    assert response.headers.get_all("Set-Cookie") == ["a=1; Path=/", "b=domain=x"]
    assert (response.status, response.body) == (401, b"mine")
    assert response.headers["WWW-Authenticate"] == "Basic"
    assert "X-Croft-Error" not in response.headers


def test_a_broken_response_never_looks_whole(port):
    for answer in ("", "SSH-2.0-OpenSSH\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: x\r\n\r\n"):
        assert_own_page(raw(port, answer), 502, "interrupted")
    for framing in ("Content-Length: 9\r\n\r\nhalf",
                    "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n"):
        with contextlib.suppress(http.client.IncompleteRead, ConnectionError):
            assert raw(port, "HTTP/1.1 200 OK\r\n" + framing).status == 502
    assert raw(port, "HTTP/1.0 200 OK\n\nplain").body == b"plain"


def test_public_localhost_and_unhost(app):
    assert fetch(Port(app, 8001, public=True).url).status == 200
    assert fetch(Port(app, 8001, public=False).url).status == 401
    assert_own_page(Port(app, 8002).fetch(), 502, "not_listening")
    port = Port(app, 8002, localhost=True)
    assert port.fetch().status == 200
    app.call("UnhostPort", port=8002)
    assert_own_page(port.fetch(), 404, "not_found")


def test_a_port_can_give_its_app_another_host(app):
    port = Port(app, 8001, hostHeader="localhost:PORT")
    headers = seen(port.fetch())
    assert (headers["host"], headers["x-forwarded-host"]) == ("localhost:8001", port.host)
    assert seen(Port(app, 8001, hostHeader="").fetch())["host"] == port.host
    for bad in {"hostHeader": "a\r\nb: c"}, {"httpsPorts": "443,x"}, {"httpsPorts": "65536"}:
        assert app.rest("POST", "/ports", {"port": 8001, **bad}).status == 400


def test_an_app_may_serve_https(app):
    pem = run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=any",
              "-keyout", "-").stdout
    app.exec("cat >app.pem", input=pem)
    start_app(app, "app.pem")
    data = os.urandom(MIB)

    # Over the NIC, and over the channel.
    for localhost in False, True:
        port = Port(app, 8443, httpsPorts="443,8443", localhost=localhost)
        assert port.fetch(method="PUT", body=data).json["md5"] == hashlib.md5(data).hexdigest()
        assert port.fetch("/zeros?2").body == bytes(2 * MIB)
        assert raw(port, "HTTP/1.0 200 OK\n\nuntil it closes").body == b"until it closes"
        with open_socket(port, header=port.proof) as connection:
            connection.recv()
            connection.send_binary(data[:100_000])
            assert connection.recv() == data[:100_000]

    plain = Port(app, 8001, httpsPorts="8001").fetch()
    assert_own_page(plain, 502, "interrupted")
    assert Port(app, 8001, httpsPorts="").fetch().status == 200


def test_an_idle_connection_serves_only_the_same_tokens_and_holds_nobody_up(app, port):
    wait_for(lambda: port.fetch().json["connection"] == port.fetch().json["connection"], "reuse")
    assert fetch(port.url).status == 401
    assert fetch(port.url, headers={"X-Croft-Token": "0" * len(port.token)}).status == 401
    serial = Port(app, 8003)
    for method in ("GET", "POST", "GET", "HEAD"):
        assert serial.fetch(method=method).status == 200
    wait_for(lambda: proxy_status() == {"visits": 0, "kept": 0}, "kept connections to close")


def test_websockets_take_the_token_or_the_cookie(port):
    cookie = f"{COOKIE}={port.token}; mine=1"
    with open_socket(port, f"?_token={port.token}&a=1") as connection:
        assert connection.recv() == "/socket?a=1 None"
        connection.send_binary(data := os.urandom(MIB))
        assert connection.recv() == data
    with open_socket(port, cookie=cookie) as connection:
        assert connection.recv() == "/socket mine=1"
    for options in ({}, {"cookie": cookie, "origin": "https://other.croft.localhost:7443"}):
        with pytest.raises(websocket.WebSocketBadStatusException) as refusal:
            open_socket(port, **options)
        assert refusal.value.status_code == 401


@pytest.mark.parametrize("kind", ["events", "html"])
def test_lines_arrive_as_written_and_the_app_sees_the_client_leave(port, kind):
    with port.stream(f"/lines?{kind}") as response:
        assert [response.readline() for _ in range(3)] == [b"data: %d\n" % n for n in range(3)]
        assert port.fetch("/streams").json == 1
    wait_for(lambda: port.fetch("/streams").json == 0, "the app's connection to close", 15)

    with run_curl_stream(port, kind) as curl:
        assert curl.stdout.readline() == b"data: 0\n"
    wait_for(lambda: port.fetch("/streams").json == 0, "the same for a killed curl", 15)


@contextlib.contextmanager
def run_curl_stream(port, kind):
    with popen("curl", "-fsSN", "-H", f"X-Croft-Token: {port.token}",
               f"{port.url}/lines?{kind}", stdout=PIPE) as curl:
        try:
            yield curl
        finally:
            curl.kill()


@pytest.mark.parametrize("mib", [24, pytest.param(1024, marks=pytest.mark.slow)])
def test_large_bodies_pass_in_flat_memory(app, port, folder, mib):
    block, digest = os.urandom(MIB), hashlib.md5()
    with open(folder / "big", "wb") as file:
        for _ in range(mib):
            file.write(block)
            digest.update(block)
    curl = ["curl", "-sS", "-H", f"X-Croft-Token: {port.token}"]
    with flat_memory(app), open(folder / "big", "rb") as file:
        assert run(*curl, "-T", file.name, port.url).json["md5"] == digest.hexdigest()
        assert run(*curl, "-T", "-", port.url, stdin=file).json["md5"] == digest.hexdigest()
        assert run(*curl, "-o", "/dev/null", "-w", "%{size_download}",
                   f"{port.url}/zeros?{mib}").text == str(mib * MIB)
        refused = run("curl", "-sS", "-H", "Expect:", "-T", file.name, port.url)
        assert refused.text.endswith("Croft · HTTP 401")


def test_git_pushes_and_clones(app, port, folder):
    # A push over HTTP/2 stalls only now and then, so that is ruled out directly.
    assert run("curl", "-sS", "--http2", "-o", os.devnull, "-w", "%{http_version}",
               port.url).text == "1.1"
    app.sh("git init -q --bare --initial-branch=main git/repo")
    (folder / "a").mkdir()
    # More than git's buffer, so that it probes first and then sends chunks.
    (folder / "a/data").write_bytes(os.urandom(MIB + 9))
    git = ["git", "-c", f"http.extraHeader=X-Croft-Token: {port.token}", "-c", "user.name=A",
           "-c", "user.email=a@example.org"]
    for words in ("init -q", "add .", "commit -qm data", f"push {port.url}/git/repo HEAD:main",
                  f"clone {port.url}/git/repo ../b"):
        run(*git, *words.split(), cwd=folder / "a", timeout=60)
    assert (folder / "b/data").read_bytes() == (folder / "a/data").read_bytes()


def test_rotating_or_unhosting_takes_effect_at_once_and_closes_streams(app, port):
    with open_socket(port, header=port.proof) as connection, port.stream("/lines") as lines:
        connection.recv()
        with contextlib.closing(connect(port.url)) as kept:
            for _ in range(10):
                assert ask(kept, "/", headers=port.proof).status == 200
                old, port = port, Port(app, rotate=True)
                assert ask(kept, "/", headers=old.proof).status == 401
        assert_closes(connection)
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            lines.read()
    with open_socket(port, header=port.proof) as connection:
        connection.recv()
        app.call("UnhostPort", port=8000)
        assert_closes(connection)


def test_streams_outlast_machined_and_are_checked_again(app, port):
    other = Port(app, 8001, public=False)
    with open_socket(port, header=port.proof) as lasting, \
            open_socket(other, header=other.proof) as doomed:
        lasting.recv(), doomed.recv()
        with kept_down("croft-machined.service"):
            # As if it had died between its record and its signal.
            run("sqlite3", "/var/lib/croft/records/machine.db",
                f"DELETE FROM ports WHERE sandbox = '{app.id}' AND port = 8001")
        systemctl("start", "croft-machined.service")
        assert_closes(doomed)
        lasting.send("still here")
        assert lasting.recv() == "still here"


def test_a_killed_proxy_is_started_by_the_next_request(port, journal):
    assert port.fetch().status == 200
    journal.kill("croft-proxyd.service")
    with open_socket(port, header=port.proof) as connection:
        connection.recv()
        end_service("croft-proxyd.service")
        assert_closes(connection)
    assert port.fetch().status == 200


def test_only_an_authorised_request_wakes_and_thirty_wake_once(app, port):
    assert port.fetch().status == 200
    app.call("Suspend")
    assert (fetch(port.url).status, app.state) == (401, "suspended")
    assert (port.fetch().status, app.state) == (200, "running")

    app.call("Update", idleStopMinutes="1s")
    app.wait_for_state("stopped", 30)
    app.call("Update", idleStopMinutes=0)
    assert (fetch(port.url).status, app.state) == (401, "stopped")
    before = len(app.rest("GET", "/history").json["history"])
    with ThreadPoolExecutor(30) as visitors:
        assert list(visitors.map(lambda _: port.fetch().status, range(30))) == [200] * 30
    after = app.rest("GET", "/history").json["history"]
    assert len(after) == before + 1, after

    with port.stream("/lines") as lines:
        app.call("Stop")
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            lines.read()
    assert_own_page(port.fetch(), 503, "wrong_state")
    app.call("Resume")
    assert port.fetch().status == 200


def test_chromium_keeps_the_cookie_and_no_other_sandbox_can_use_it(app, port, browser):
    [neighbour] = app.fork()
    stranger = Port(neighbour, public=True)
    talk = """const socket = new WebSocket(arguments[0]);
        return await new Promise(done => {
            socket.onerror = () => done("refused");
            socket.onmessage = ({data}) => data == "ping" ? done(data) : socket.send("ping");
        }).finally(() => socket.close());"""
    load = """const script = Object.assign(document.createElement("script"), {src: arguments[0]});
        return await new Promise(done => {
            script.onload = script.onerror = ({type}) => done(type);
            document.body.append(script);
        });"""
    script = port.url + "/raw?" + quote("HTTP/1.0 200 OK\nContent-Type: text/javascript\n\n1")

    browser.get(f"{port.url}/page")
    assert browser.text.endswith("Croft · HTTP 401")
    browser.get(f"{port.url}/page?a=1&_token={port.token}#b")
    assert (browser.current_url, browser.text) == (f"{port.url}/page?a=1#b", "the app")
    assert browser.evaluate("return document.cookie") == ""
    assert browser.evaluate("return (await fetch('/', {method: 'POST'})).status") == 200
    assert browser.evaluate(talk, f"wss://{port.host}/socket") == "ping"
    assert browser.evaluate(load, script) == "load"

    browser.get(f"{stranger.url}/page")
    assert browser.evaluate(talk, f"wss://{port.host}/socket") == "refused"
    assert browser.evaluate(load, script) == "error"
    browser.evaluate(f"document.cookie = '{COOKIE}=x; Domain=croft.localhost; Path=/; Secure';"
                     "await fetch(arguments[0])", "/raw?" + quote(
                         "HTTP/1.0 200 OK\nSet-Cookie: tossed=1; Domain=croft.localhost\n\n"))
    assert browser.evaluate("return document.cookie") == "tossed=1"
    browser.execute_script("""const form = document.createElement("form");
        document.body.append(Object.assign(form, {action: arguments[0], method: "post"}));
        form.submit()""", port.url)
    wait_for(lambda: browser.current_url.startswith(port.url), "the form")
    assert "another origin" in browser.text

    browser.get(f"{stranger.url}/page")
    browser.execute_script("location = arguments[0]", f"{port.url}/echo")
    wait_for(lambda: '"target": "/echo"' in browser.text, "a link to be followed")
    assert "tossed" not in browser.text


def count_descriptors(pid):
    """Without the records': SQLite keeps as many as were ever open at once, to use them again."""
    listing = run("find", f"/proc/{pid}/fd/", "-type", "l", "-printf", r"%l\n", check=False).text
    return sum(not re.search(r"\.db(-wal)?$", target) for target in listing.splitlines())


def usage():
    """Descriptors and KiB of memory, for each process that a request passes through."""
    edge = main_pid("croft-edge.service")
    pids = {"edge": run("pgrep", "--newest", "--parent", edge).text,
            **{name: main_pid(f"croft-{name}.service")
               for name in ("proxyd", "gatewayd@edge", "machined")}}
    return {name: (count_descriptors(pid),
                   int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]))
            for name, pid in pids.items()}


@pytest.mark.parametrize("count", [500, pytest.param(5000, marks=pytest.mark.slow)])
def test_dropped_connections_leave_nothing_behind(alice, app, port, count):
    key = alice.key()
    head = f"HTTP/1.1\r\nHost: {port.host}\r\nX-Croft-Token: {port.token}\r\n"
    api = f"HTTP/1.1\r\nHost: api.croft.localhost\r\nAuthorization: Bearer {key.text}\r\n"
    requests = [
        "", f"GET / {head}", f"GET / HTTP/1.1\r\nHost: {port.host}\r\n\r\n",
        f"GET /lines {head}\r\n", f"GET /zeros?64 {head}\r\n", f"GET / {head}X: {'x' * 70000}\r\n",
        f"PUT / {head}Content-Length: {1 << 40}\r\n\r\n{'x' * 9999}", "\0" * 99,
        f"GET /api/v1/sandboxes {api}\r\n",
        f"POST /api/v1/sandboxes {api}Content-Length: {1 << 40}\r\n\r\n{'[' * 9999}"]

    def drop(number):
        with system_trust().wrap_socket(socket.create_connection(("127.0.0.1", 7443)),
                                        server_hostname="x.croft.localhost") as client:
            with contextlib.suppress(OSError):
                client.sendall(requests[number % len(requests)].encode())
                client.settimeout(number % 7 * 0.003)
                client.recv(1)

    def flood(total):
        with ThreadPoolExecutor(8) as clients:
            list(clients.map(drop, range(total)))
        wait_for(lambda: proxy_status() == {"visits": 0, "kept": 0}, "the requests to end", 20)
        wait_for(lambda: port.fetch("/streams", "POST").json == 0, "the app's streams to end", 20)

    def with_more_descriptors():
        return {name: now[0] - before[name][0] for name, now in usage().items()
                if now[0] > before[name][0] + 3}

    flood(count // 10)
    before = usage()
    flood(count)
    with contextlib.suppress(AssertionError):
        wait_for(lambda: not with_more_descriptors(), timeout=20)
    assert not with_more_descriptors()
    after = usage()
    print(before, after)
    assert all(after[name][1] < before[name][1] + 16 * 1024 for name in after), (before, after)
    assert key.rest("GET", "/sandboxes").status == 200


@pytest.mark.slow
def test_slow_clients_are_dropped_or_held_in_flat_memory_and_silent_streams_last(app, port):
    with contextlib.ExitStack() as stack:
        silent = stack.enter_context(open_socket(port, header=port.proof))
        silent.recv()
        with flat_memory(app):
            for _ in range(10):
                stack.enter_context(port.stream("/zeros?4096"))
            slow = [stack.enter_context(socket.create_connection(("127.0.0.1", 7470), timeout=60))
                    for _ in range(500)]
            for client in slow:
                client.sendall(b"GET /health HTTP/1.1\r\nX: ")
            assert port.fetch().status == 200
            for client in slow:
                assert client.recv(999).startswith(b"HTTP/1.1 408 ")
        silent.send("awake")
        assert silent.recv() == "awake"


@pytest.mark.slow
def test_requests_queue_and_leave_room_for_the_owner(app, port):
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(1) as visitor:
        for _ in range(384):
            stack.enter_context(port.stream("/lines"))
        waiting = visitor.submit(port.fetch)
        wait_for(lambda: proxy_status()["visits"] == 385, "the visitor to wait")
        assert app.sh("echo room") == "room" and not waiting.done()
        stack.close()
        assert waiting.result().status == 200


@pytest.mark.slow
def test_the_proxy_exits_when_idle(port):
    assert port.fetch().status == 200
    wait_for(lambda: main_pid("croft-proxyd.service") == 0, "croft-proxyd to exit", 90)
    assert port.fetch().status == 200
