# SPDX-License-Identifier: LGPL-2.1-or-later
"""The real coding agents, against standins/model.py."""

import configparser
import os

import pytest

from harness import images, model
from harness.model import PLAIN, SECURE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

KEY = "sk-ant-api03-0f1e2d3c4b5a69788796a5b4c3d2e1f0"
AGENTS = "/opt/croft/supplies/slow-agents/bin"


@pytest.fixture
def calls():
    """Serves the model. Calling it gives the calls so far."""
    with model.serving() as calls:
        yield calls


@pytest.fixture(scope="module")
def image():
    with images.full() as name:
        yield name


def converse(sandbox, provider):
    def prompt(*words):
        return sandbox.owner.croft("prompt", sandbox, *words, timeout=600).text

    assert "Heard marker-one" in prompt("--provider", provider, "--cwd", "/tmp", "--model", "mine",
                                        "marker-one RUN<echo worked | tee proof>>")
    assert sandbox.sh("cat /tmp/proof") == "worked"
    assert "Heard marker-one marker-two" in prompt("--continue", "marker-two")


def files_with_the_key(sandbox):
    return sandbox.sh(f"grep -rlF {KEY[-20:]} /home /root /tmp /var/tmp /var/log /etc || true",
                      user="root")


@pytest.mark.parametrize("provider, url", [("claude-code", f"ANTHROPIC_BASE_URL={PLAIN}"),
                                           ("codex", f"OPENAI_BASE_URL={PLAIN}/v1")])
def test_a_saved_login_works_and_stays_off_the_disk(alice, image, calls, provider, url):
    alice.croft("prompt", "--provider", provider, "--login", input=KEY)
    sandbox = alice.new(image=image, memory="2G", env=dict([url.split("=")]))
    converse(sandbox, provider)
    assert {key.removeprefix("Bearer ") for call in calls() for key in call["keys"]} == {KEY}
    assert "mine" in {call["model"] for call in calls()}
    assert files_with_the_key(sandbox) == ""


@pytest.mark.parametrize("provider, secret", [
    ("claude-code", ["anthropic", "--upstream", SECURE, "--header", "x-api-key"]),
    ("codex", ["openai", "--upstream", f"{SECURE}/v1", "--header", "Authorization",
               "--prefix", "Bearer "])])
def test_a_granted_secret_serves_a_sandbox_without_a_network(alice, image, calls, provider, secret):
    alice.croft("secret", "add", *secret, input=KEY)
    sandbox = alice.new(image=image, memory="2G", isolated=True, egress="none", secrets=secret[:1])
    converse(sandbox, provider)
    assert {key.removeprefix("Bearer ") for call in calls() for key in call["keys"]} == {KEY}
    assert KEY not in sandbox.sh("env")


SETTINGS = {
    "claude-code": {"ANTHROPIC_BASE_URL": PLAIN},
    "codex": {"OPENAI_BASE_URL": f"{PLAIN}/v1"},
    "copilot": {"COPILOT_PROVIDER_BASE_URL": f"{PLAIN}/v1", "COPILOT_OFFLINE": "true"},
    "gemini": {"GOOGLE_GEMINI_BASE_URL": PLAIN},
    "opencode": {"ANTHROPIC_BASE_URL": f"{PLAIN}/v1", "OPENCODE_DISABLE_MODELS_FETCH": "1",
                 "CROFT_PROMPT_MODEL": "anthropic/claude-sonnet-4-5"},
    "qwen-code": {"OPENAI_BASE_URL": f"{PLAIN}/v1"},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_each_providers_commands_suit_its_package(alice, folder, calls, name):
    """On the test host itself, which is much quicker than a guest."""
    file = configparser.ConfigParser(interpolation=None)
    file.read(f"/usr/share/croft/providers/{name}.provider")
    provider = file["Provider"]
    env = {"PATH": f"{AGENTS}:{os.environ['PATH']}", "HOME": str(folder),
           provider["Login"].split()[0]: KEY, "CROFT_PROMPT_MODEL": "mine", **SETTINGS[name]}

    # With another URL, Gemini no longer infers this from its key.
    (folder / "settings.json").write_text('{"security":{"auth":{"selectedType":"gemini-api-key"}}}')
    alice.run("install", "-D", "settings.json", ".gemini/settings.json", cwd=folder)

    def say(command, text):
        return alice.run("sh", "-c", provider[command], name, text, env=env, cwd=folder,
                         timeout=120).text

    assert "Heard marker-one" in say("Start", "--marker-one '$(x)'")
    assert "Heard marker-one marker-two" in say("Continue", "marker-two")
    written = [path for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in written if KEY.encode() in path.read_bytes()]
