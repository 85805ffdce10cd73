# SPDX-License-Identifier: LGPL-2.1-or-later
"""A program for E2B's Python desktop SDK: it types into a terminal, and streams the screen."""

import io
import time
from urllib.request import urlopen

from e2b import CommandExitException
from e2b_desktop import Sandbox
from PIL import Image


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.5)


def shell_has_focus():
    """Its first prompt sets the window's title."""
    try:
        return "user@" in desktop.get_window_title(desktop.get_current_window_id())
    except CommandExitException:
        return False


with Sandbox.create(resolution=(800, 600), timeout=900, request_timeout=400) as desktop:
    assert desktop.get_screen_size() == (800, 600)
    desktop.move_mouse(12, 345)
    assert desktop.get_cursor_position() == (12, 345)

    # While XFCE starts, windows come and go, and that makes xdotool's searches fail.
    desktop.commands.run("for each in xfce4-panel xfdesktop; do "
                         "until xdotool search --onlyvisible --class $each; do sleep 1; done; done",
                         timeout=300)
    desktop.launch("xfce4-terminal")
    until(shell_has_focus)
    assert desktop.get_current_window_id() in desktop.get_application_windows("xfce4-terminal")
    # An emulated guest can take so long to release a key that it repeats.
    desktop.commands.run("xset r off")
    desktop.write("touch typed")
    desktop.press("enter")
    until(lambda: desktop.files.exists("typed"))
    picture = Image.open(io.BytesIO(desktop.screenshot()))
    assert picture.size == (800, 600) and len(picture.getcolors(1 << 24)) > 16

    desktop.stream.start(require_auth=True)
    with urlopen(desktop.stream.get_url(auth_key=desktop.stream.get_auth_key())) as page:
        assert b"noVNC" in page.read()
    desktop.stream.stop()
