# SPDX-License-Identifier: LGPL-2.1-or-later
"""OAuth's consent page, in Chromium."""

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

from harness import Key, wait_for
from harness.browser import chromium

ORIGIN = "https://api.croft.localhost:7443"
NAME = "Notebook <img src=x>"


def fetch(url, body=None):
    with urlopen(Request(url, body and body.encode()), timeout=60) as answer:
        return json.load(answer)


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


def test_a_user_consents_by_keyboard_and_the_client_gets_a_narrower_key(alice, callback, tmp_path):
    def returned():
        wait_for(lambda: browser.current_url.startswith(callback), "the way back")
        return {name: value for name, [value]
                in parse_qs(urlsplit(browser.current_url).query).items()}

    key = alice.key()
    resource = fetch(f"{ORIGIN}/.well-known/oauth-protected-resource/mcp")
    [issuer] = resource["authorization_servers"]
    server = fetch(f"{issuer}/.well-known/oauth-authorization-server")
    client = fetch(server["registration_endpoint"],
                   json.dumps({"client_name": NAME, "redirect_uris": [callback]}))
    verifier = os.urandom(32).hex()
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    common = {"client_id": client["client_id"], "redirect_uri": callback,
              "resource": resource["resource"]}
    page = server["authorization_endpoint"] + "?" + urlencode({
        **common, "response_type": "code", "state": "\"<&日", "code_challenge": challenge,
        "code_challenge_method": "S256"})

    with chromium(height=860) as browser:
        browser.get(page)
        assert f"{NAME} wants to use your sandboxes" in browser.text
        assert browser.complaints() == []
        browser.find_element(By.NAME, "deny").click()
        assert returned() == {"error": "access_denied", "state": "\"<&日", "iss": issuer}

        browser.get(page)
        browser.find_element(By.ID, "key").send_keys(key.text + "0", Keys.ENTER)
        wait_for(lambda: "not known here" in browser.text, "the refusal")
        browser.save_screenshot(str(tmp_path / "consent.png"))
        browser.find_element(By.ID, "access").send_keys("Look", Keys.TAB * 4)
        browser.switch_to.active_element.send_keys(key.text, Keys.ENTER)
        answer = returned()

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
