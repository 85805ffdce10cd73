# SPDX-License-Identifier: LGPL-2.1-or-later
"""Headless Chromium with a fresh profile. It trusts the edge's authority, and checks it."""

import contextlib
import tempfile

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from .process import run
from .wait import wait_for

PATIENCE_SECONDS = 120
FLAGS = [
    "--headless=new",
    # Chromium's own sandbox refuses to run as root.
    "--no-sandbox",
    "--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking",
    "--disable-component-update", "--no-first-run", "--no-proxy-server",
    # It must look up no name but ours.
    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP localhost 127.0.0.1, "
    "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser(webdriver.Chrome):
    """Selenium's driver, with a few short cuts."""

    @property
    def text(self):
        return self.execute_script("return document.body.innerText").strip()

    def evaluate(self, body, *arguments):
        """Runs the body of an async function in the page. What it throws fails the test."""
        outcome = self.execute_async_script(
            f"const done = arguments[arguments.length - 1];"
            f"(async function () {{ {body} }})(...arguments)"
            f".then(value => done({{value}}), error => done({{thrown: String(error)}}))",
            *arguments)
        assert "thrown" not in outcome, outcome["thrown"]
        return outcome.get("value")

    def complaints(self):
        """The errors in the console since the last call."""
        return [entry["message"] for entry in self.get_log("browser") if entry["level"] == "SEVERE"]


@contextlib.contextmanager
def chromium(width=1100, height=700):
    """with chromium() as browser: browser.get(url). It takes seconds to start, so share it."""
    # A new link's IPv6 address becomes valid a second or two later, and at such a change Chromium
    # aborts the connections that it is opening.
    wait_for(lambda: not run("ip", "-6", "address", "show", "tentative").text,
             "the host's addresses to settle")
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as profile:
        options = webdriver.ChromeOptions()
        options.binary_location = "/usr/bin/chromium"
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in (*FLAGS, f"--user-data-dir={profile}", f"--window-size={width},{height}"):
            options.add_argument(flag)
        browser = Browser(service=Service("/usr/bin/chromedriver"), options=options)
        try:
            browser.set_page_load_timeout(PATIENCE_SECONDS)
            browser.set_script_timeout(PATIENCE_SECONDS)
            yield browser
        finally:
            browser.quit()
