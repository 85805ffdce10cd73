# SPDX-License-Identifier: LGPL-2.1-or-later
"""OAuth's consent page and a client that is a web page, in Chromium."""

import base64
import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit
from urllib.request import Request, urlopen

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from harness import Key, systemctl, wait_for
from harness.browser import chromium

ORIGIN = "https://api.croft.localhost:7443"
NAME = "Notebook <img src=x>"


def fetch(url, body=None):
    with urlopen(Request(url, body and body.encode()), timeout=60) as answer:
        return json.load(answer)


@pytest.fixture(scope="module")
def browser():
    with chromium(height=860) as started:
        yield started


def make_pkce():
    verifier = os.urandom(32).hex()
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    return verifier, {"response_type": "code", "code_challenge": challenge,
                      "code_challenge_method": "S256"}


def await_return(browser, callback):
    wait_for(lambda: browser.current_url.startswith(callback), "the way back")
    return {name: value for name, [value] in parse_qs(urlsplit(browser.current_url).query).items()}


@pytest.fixture
def callback():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}/back"
        server.shutdown()


def test_a_user_consents_by_keyboard_and_the_client_gets_a_narrower_key(
        alice, browser, callback, tmp_path):
    key = alice.key()
    resource = fetch(f"{ORIGIN}/.well-known/oauth-protected-resource/mcp")
    [issuer] = resource["authorization_servers"]
    server = fetch(f"{issuer}/.well-known/oauth-authorization-server")
    client = fetch(server["registration_endpoint"],
                   json.dumps({"client_name": NAME, "redirect_uris": [callback]}))
    verifier, pkce = make_pkce()
    common = {"client_id": client["client_id"], "redirect_uri": callback,
              "resource": resource["resource"]}
    page = server["authorization_endpoint"] + "?" + urlencode(
        {**common, **pkce, "state": "\"<&日"})

    browser.get(page)
    assert f"{NAME} wants to use your sandboxes" in browser.text
    assert browser.complaints() == []
    browser.find_element(By.NAME, "deny").click()
    assert await_return(browser, callback) == {
        "error": "access_denied", "state": "\"<&日", "iss": issuer}

    browser.get(page)
    browser.find_element(By.ID, "key").send_keys(key.text + "0", Keys.ENTER)
    wait_for(lambda: "not known here" in browser.text, "the refusal")
    browser.save_screenshot(str(tmp_path / "consent.png"))
    browser.find_element(By.ID, "access").send_keys("Look", Keys.TAB * 4)
    browser.switch_to.active_element.send_keys(key.text, Keys.ENTER)
    answer = await_return(browser, callback)

    assert answer["state"] == "\"<&日"
    token = fetch(server["token_endpoint"], urlencode({
        **common, "grant_type": "authorization_code", "code": answer["code"],
        "code_verifier": verifier}))
    assert token["scope"] == "read exec ssh" and 29 < token["expires_in"] / 86400 <= 30
    [made] = [each for each in alice.call("ListKeys") if each.get("parent") == key.id]
    assert (made["name"], made["audience"], made["isolated"]) == (f"MCP: {NAME}", "mcp", True)
    assert not made["allSandboxes"]
    refusal = Key(made["id"], token["access_token"]).rest("GET", "/whoami", expect=401)
    assert "only at /mcp" in refusal.json["message"]


def test_a_page_signs_in_and_still_reaches_its_sandbox_after_a_refresh(alice, browser, callback):
    def from_page(url, body=None, headers=None):
        return browser.evaluate("""
            const [url, body, headers] = arguments;
            const answer = await fetch(url, {method: body ? "POST" : "GET", body, headers});
            return {status: answer.status, text: await answer.text(),
                    challenge: answer.headers.get("WWW-Authenticate")};""",
                                url, body, headers or {})

    def get_json(*request):
        return json.loads(from_page(*request)["text"])

    def call(token, tool, /, **arguments):
        meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "progressToken": 1,
                "io.modelcontextprotocol/clientCapabilities": {}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                   "params": {"name": tool, "arguments": arguments, "_meta": meta}}
        return from_page(f"{ORIGIN}/mcp", json.dumps(message), {
            "Authorization": f"Bearer {token}", "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream", "Mcp-Method": "tools/call",
            "Mcp-Name": tool, "MCP-Protocol-Version": "2026-07-28"})

    def get_tokens(**form):
        return get_json(server["token_endpoint"], urlencode({**common, **form}),
                        {"Content-Type": "application/x-www-form-urlencoded"})

    key = alice.key()
    browser.get(callback)
    refusal = call("none", "list_sandboxes")
    assert refusal["status"] == 401
    [issuer] = get_json(refusal["challenge"].split('"')[-2])["authorization_servers"]
    server = get_json(f"{issuer}/.well-known/oauth-authorization-server")
    client = get_json(
        server["registration_endpoint"],
        json.dumps({"redirect_uris": [callback], "grant_types": server["grant_types_supported"]}),
        {"Content-Type": "application/json"})
    common = {"client_id": client["client_id"]}
    verifier, pkce = make_pkce()
    browser.get(server["authorization_endpoint"] + "?" + urlencode({**common, **pkce}))
    browser.find_element(By.ID, "key").send_keys(key.text, Keys.ENTER)
    first = get_tokens(grant_type="authorization_code", code_verifier=verifier,
                       code=await_return(browser, callback)["code"])
    assert "running" in call(first["access_token"], "create_sandbox", name="by-page")["text"]

    systemctl("restart", "croft-machined", "croft-gatewayd@edge")
    second = get_tokens(grant_type="refresh_token", refresh_token=first["refresh_token"])
    assert second["refresh_token"] != first["refresh_token"] and second["expires_in"] <= 3600
    events = call(second["access_token"], "run_command", sandbox="by-page", command="sleep 2")
    *before, last = (json.loads(line.removeprefix("data: "))
                     for line in events["text"].splitlines() if line.startswith("data: "))
    assert {each["method"] for each in before} == {"notifications/progress"}
    assert last["result"]["content"] == [{"type": "text", "text": "[exit code 0]"}]

    alice.croft("key", "revoke", key.id)
    assert call(second["access_token"], "list_sandboxes")["status"] == 401
    refused = get_tokens(grant_type="refresh_token", refresh_token=second["refresh_token"])
    assert refused["error"] == "invalid_grant"
