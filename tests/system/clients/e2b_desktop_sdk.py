# SPDX-License-Identifier: LGPL-2.1-or-later
"""A program for E2B's Python desktop SDK: it types into a terminal, and streams the screen."""

import io
import time
from urllib.request import urlopen

from e2b import CommandExitException
from e2b_desktop import Sandbox
from PIL import Image


def until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.5)


def has_terminal_focus():
    try:
        return desktop.get_current_window_id() in desktop.get_application_windows("xfce4-terminal")
    except CommandExitException:
        return False


with Sandbox.create(resolution=(800, 600), timeout=900, request_timeout=400) as desktop:
    assert desktop.get_screen_size() == (800, 600)
    desktop.move_mouse(12, 345)
    assert desktop.get_cursor_position() == (12, 345)

    desktop.launch("xfce4-terminal")
    until(has_terminal_focus)
    desktop.write("touch typed")
    desktop.press("enter")
    until(lambda: desktop.files.exists("typed"))
    picture = Image.open(io.BytesIO(desktop.screenshot()))
    assert picture.size == (800, 600) and len(picture.getcolors(1 << 24)) > 16

    desktop.stream.start(require_auth=True)
    with urlopen(desktop.stream.get_url(auth_key=desktop.stream.get_auth_key())) as page:
        assert b"noVNC" in page.read()
    desktop.stream.stop()
