# SPDX-License-Identifier: LGPL-2.1-or-later
"""Uses a sandbox of node1 in the console, and looks again once standard input ends.

cluster/test_doors.py runs it inside another host: python3 -m clients.console SANDBOX
"""

import os
import sys
from types import SimpleNamespace

from selenium.webdriver import Keys

from harness.browser import chromium
from test_console import Console

with chromium() as browser:
    console = Console(browser)
    console.sign_in(SimpleNamespace(text=os.environ["KEY"]), "sandboxes")
    console.see("far running node1")
    console.see("near running node2")
    console.press("far")
    console.see("Host node1")
    assert sys.argv[1] in browser.current_url
    console.press("Open terminal")
    console.type("echo $((6 * 7))-$(hostname)", Keys.ENTER)
    console.see_in_terminal("42-far")
    print("used", flush=True)

    sys.stdin.read()
    console.js("location.hash = '#/sandboxes'")
    console.see("far unreachable node1")
    console.see("near running node2")
    console.press("far")
    console.see('"node1"')
    assert "may have been deleted" not in browser.text
