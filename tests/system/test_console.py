# SPDX-License-Identifier: LGPL-2.1-or-later
"""The console in headless Chromium, used by keyboard. Screenshots go to /var/tmp/croft-console."""

import http.client
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys

from harness import registry, systemctl, wait_for
from harness.browser import chromium
from harness.rest import API_ADDRESS, API_URL

SCREENSHOTS = Path("/var/tmp/croft-console")
HOSTILE = "<img src=x onerror=alert(1)>"
TAB_STOPS_MAX = 60


class Console:
    def __init__(self, browser):
        self.browser = browser

    def js(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def type(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def tab_to(self, name):
        for _ in range(TAB_STOPS_MAX):
            if name == self.js("(it => it.ariaLabel ?? (it.labels?.[0] ?? it).textContent)"
                               "(document.activeElement)"):
                return
            ActionChains(self.browser).send_keys(Keys.TAB).perform()
        raise AssertionError(f"Tab does not reach {name}")

    def press(self, name):
        self.tab_to(name)
        self.type(Keys.ENTER)

    def see(self, text):
        wait_for(lambda: text in " ".join(self.browser.text.split()), f"the page to say {text}")

    def see_in_terminal(self, line):
        """It is drawn on a canvas, so this reads what xterm.js has."""
        wait_for(lambda: line in self.js(
            "(it => (it.selectAll(), [it.getSelection(), it.clearSelection()][0]))"
            "(document.querySelector('.screen').terminal)").splitlines(), f"the line {line}")

    def sign_in(self, key, page):
        self.browser.get(f"{API_URL}/console/icon.svg")
        self.js("sessionStorage.clear()")
        self.browser.complaints()
        self.browser.get(f"{API_URL}/#/{page}")
        self.see("Sign in")
        self.type(f" {key.text} ", Keys.ENTER)
        self.see("Live")

    def shoot(self, name):
        SCREENSHOTS.mkdir(exist_ok=True)
        self.browser.save_screenshot(str(SCREENSHOTS / f"{name}.png"))


@pytest.fixture(scope="module")
def console():
    with chromium(1200, 1000) as browser:
        yield Console(browser)


@pytest.fixture(scope="module")
def shop(alice):
    return alice.new("shop", labels={"team": "web", "note": HOSTILE})


def fetch(path):
    connection = http.client.HTTPConnection(*API_ADDRESS, timeout=60)
    connection.request("GET", path, headers={"Connection": "close"})
    with connection.getresponse() as response:
        response.read()
        return response


def test_only_its_own_files_are_served_under_a_strict_policy():
    policy = fetch("/console/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "script-src 'self';" in policy and "trusted-types 'none'" in policy
    assert [rule.split()[0] for rule in policy.split(";") if "unsafe" in rule] == ["style-src"]
    assert fetch("/console/main.js").headers["Content-Type"].startswith("text/javascript")
    assert fetch("/console").headers["Location"] == "console/"
    for name in "none.js", "..%2Fconsole%2Fmain.js", "main.js%00", "main.js/x", "main":
        assert fetch(f"/console/{name}").status in (400, 404), name


def test_a_tour_by_keyboard(console, alice, shop):
    key = alice.key()
    console.sign_in(key, "sandboxes")
    console.see(f"note={HOSTILE}")
    console.tab_to("shop")
    shop.call("Suspend")
    console.see("shop suspended")
    console.shoot("sandboxes")

    # The keyboard has stayed on the link, though its row was made anew.
    console.type(Keys.ENTER)
    console.see("No port is hosted")
    console.tab_to("Port")
    console.type("8000", Keys.ENTER)
    console.see(f"https://{shop.id}-8000.")
    [port] = shop.call("ListPorts")
    assert console.js("document.querySelector('a[target]').href") == port["url"]
    assert port["token"] not in console.browser.text and shop.state == "suspended"

    console.press("Open terminal")
    console.see("leaves it")
    console.type(f"echo '{HOSTILE}' $((6 * 7)) $TERM; ls --color -d /etc /bin", Keys.ENTER)
    console.see_in_terminal(f"{HOSTILE} 42 xterm-256color")
    console.shoot("sandbox")
    console.type(Keys.CONTROL, "]")
    assert console.js("document.activeElement.textContent") == "Close terminal"

    console.press("Close terminal")
    console.press("Snapshot")
    console.type("golden", Keys.ENTER)
    console.see("shop running golden snapshot")
    console.press("Usage")
    console.see("Total")
    console.tab_to("Label")
    console.type("note", Keys.ENTER)
    console.see(HOSTILE)
    console.shoot("usage")

    assert console.js("document.querySelectorAll('main img').length") == 0
    assert console.browser.get_cookies() == [] and console.js("localStorage.length") == 0
    assert key.text not in console.js("JSON.stringify(performance.getEntries())")
    # The pool's machines change the host's interfaces; the console asks again then.
    assert [each for each in console.browser.complaints() if "NETWORK_CHANGED" not in each] == []

    alice.call("RevokeKey", key.id)
    console.see("Sign in")
    assert console.js("sessionStorage.length") == 0 and HOSTILE not in console.browser.text
    console.type(key.text, Keys.ENTER)
    wait_for(lambda: console.js("sessionStorage.length") == 0
             and console.js("document.getElementById('problem').textContent"), "the refusal")
    console.shoot("sign-in")


@pytest.mark.slow
def test_a_registrys_name_for_an_image_is_text_that_fits(console, alice):
    image = registry.push(f"{registry.unique_name()}:1")
    name = f"{image}@{image.digest}"
    sandbox = alice.new("pulled", image=name)
    key = alice.key()
    for page in "sandboxes", f"sandboxes/{sandbox.id}", "lineage":
        console.sign_in(key, page)
        console.see(name)
        console.shoot(f"image-{page[:10].replace('/', '-one')}")
        assert console.js("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.slow
def test_the_tree_keeps_deleted_ancestors(console, alice, shop):
    [child] = shop.fork(name="trial")
    child.fork(name="attempt", count=2)
    shop.call("Snapshot", name="release", memory=True)
    alice.new("staging", fromSnapshot="release").call("Stop")
    console.sign_in(alice.key(), "lineage")
    console.see("trial running")
    child.delete()
    console.see("trial deleted sandbox")
    parents = dict(console.js("""[...document.querySelectorAll('.tree ul > li')].map(
        it => [it, it.parentNode.parentNode].map(li => li.firstChild.firstChild.textContent))"""))
    assert parents.items() >= {"shop": "base", "trial": "shop", "attempt-1": "trial",
                               "attempt-2": "trial", "release": "shop",
                               "staging": "release"}.items()
    console.shoot("lineage")

    console.press("Sandboxes")
    console.see("staging stopped")
    console.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
        "features": [{"name": "prefers-color-scheme", "value": "dark"}]})
    console.shoot("dark")
    console.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})
    console.tab_to("Filter")
    console.type("RUNNING team=web")
    assert "attempt" in console.browser.text and "staging" not in console.browser.text


@pytest.mark.slow
def test_a_sandbox_is_made_used_and_deleted(console, alice):
    console.sign_in(alice.key(), "sandboxes")
    console.js("""(real => window.fetch = async (url, options) => {
        const response = await real(url, options);
        if (options.method !== "POST") return response;
        window.fetch = real;
        throw new TypeError("the first answer is lost");
    })(window.fetch.bind(window))""")
    console.press("New sandbox")
    console.type("scratch", Keys.TAB, Keys.SPACE, Keys.ENTER)
    console.see("scratch running isolated")
    console.press("Open terminal")
    console.see("leaves it")
    console.browser.set_window_size(500, 900)
    wait_for(lambda: console.js("document.querySelector('.screen').terminal.cols") < 60)
    columns = console.js("document.querySelector('.screen').terminal.cols")
    console.type("seq 300000; tput cols; exit 3", Keys.ENTER)
    console.see("The shell exited with 3")
    console.see_in_terminal(str(columns))
    console.shoot("narrow")
    assert console.js("document.documentElement.scrollWidth <= innerWidth")
    console.browser.set_window_size(1200, 1000)

    systemctl("restart", "croft-gatewayd.service")
    alice.sandbox("scratch").call("Stop")
    console.see("scratch stopped")
    # Tab must pass through the terminal of a shell that has ended.
    console.press("Delete")
    console.type(Keys.ESCAPE)
    console.press("Resume")
    console.see("scratch running")
    console.press("Delete")
    console.shoot("dialog")
    console.type(Keys.TAB, Keys.ENTER)
    console.see("New sandbox")
    assert "scratch" not in [each["name"] for each in alice.call("ListSandboxes")]


@pytest.mark.slow
def test_a_key_that_may_only_look_is_told_so(console, alice, shop):
    console.sign_in(alice.key(scopes=["read"]), f"sandboxes/{shop.id}")
    console.see("No port is hosted" if not shop.call("ListPorts") else "private")
    console.press("Stop")
    console.see("manage")
    console.press("Open terminal")
    wait_for(lambda: console.js("!!document.querySelector('.screen').terminal"))
    console.see("Open terminal")
    assert shop.state == "running"
    console.browser.refresh()
    console.see("Live")
    console.press("Sign out")
    assert console.js("sessionStorage.length") == 0
