# SPDX-License-Identifier: LGPL-2.1-or-later
"""croft desktop, seen through a real browser."""

from urllib.parse import urlsplit

import pytest
from selenium.webdriver import ActionChains

from harness import images, run, wait_for
from harness.browser import chromium

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

# The page turns from red to green when "go" is typed into it.
PAGE = """<title>waiting</title><body style='background: #f00; font: 60px sans-serif'>Type go
<script>let typed = ''; onkeydown = event => { if ((typed += event.key).endsWith('go')) {
document.body.style.background = '#0f0'; document.title = 'typed'; } }</script>"""
MIDDLE = """const canvas = document.querySelector('#noVNC_container canvas');
return canvas && canvas.width == 1280
    && [...canvas.getContext('2d').getImageData(640, 400, 1, 1).data].map(part => part > 127)"""
RED, GREEN = [True, False, False, True], [False, True, False, True]


@pytest.fixture(scope="module")
def desktop(alice):
    with images.full() as image:
        sandbox = alice.new(image=image, memory="2G")
        sandbox.url = alice.croft("desktop", sandbox, timeout=700).json["url"]
        yield sandbox


def test_a_second_start_changes_nothing(alice, desktop):
    before = desktop.sh("pgrep -x 'Xtigervnc|xfwm4|xfce4-session'")
    assert alice.croft("desktop", desktop).json["url"] == desktop.url
    assert desktop.sh("pgrep -x 'Xtigervnc|xfwm4|xfce4-session'") == before


def test_xdotool_and_screen_capture_work(desktop):
    assert desktop.sh("export DISPLAY=:1; xdotool mousemove 12 345; xdotool getmouselocation"
                      ).startswith("x:12 y:345 ")
    assert "1280 x 800" in desktop.sh("DISPLAY=:1 scrot -o shot.png; file shot.png")


def test_nobody_reaches_it_without_the_token(alice, desktop):
    url = urlsplit(desktop.url)
    assert run("curl", "-so/dev/null", "-w%{http_code}", f"https://{url.netloc}/").text == "401"
    assert desktop.sh("ss -Htln | awk '$4 !~ /^127[.]|:22$/'") == ""
    knock = f"curl -sm 30 {desktop.describe()['address']}:6080; echo $?"
    assert alice.new().sh(knock) == "7"


def test_the_view_is_live_and_takes_the_keyboard(alice, desktop):
    desktop.exec("cat >page.html", input=PAGE)
    alice.croft("desktop", desktop, "--open", "file:///home/user/page.html")
    with chromium(1300, 960) as browser:
        browser.get(desktop.url)
        try:
            wait_for(lambda: browser.execute_script(MIDDLE) == RED, "the page", 400)
            canvas = browser.find_element("css selector", "#noVNC_container canvas")
            ActionChains(browser).click(canvas).pause(2).send_keys("go").perform()
            wait_for(lambda: browser.execute_script(MIDDLE) == GREEN, "the typing", 200)
        finally:
            browser.save_screenshot("/var/tmp/desktop.png")
    assert "crashed or was terminated" not in desktop.sh("cat /dev/shm/croft-desktop-*/browser.log")
