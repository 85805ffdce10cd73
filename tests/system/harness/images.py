# SPDX-License-Identifier: LGPL-2.1-or-later
"""Images other than the test host's own."""

import contextlib

from .user import User

FULL_ARCHIVE = "/opt/croft/supplies/slow-full/image.tar"
ADMINISTRATOR = User("root")


@contextlib.contextmanager
def imported(name, archive, *flags):
    ADMINISTRATOR.croftctl("image", "import", name, archive, *flags, timeout=900)
    try:
        yield name
    finally:
        ADMINISTRATOR.croftctl("image", "rm", name)


def full():
    """The image full-agents. Importing it by hand beforehand saves each run some minutes."""
    names = [image["name"] for image in ADMINISTRATOR.croftctl("image", "list").json["images"]]
    if "full-agents" in names:
        return contextlib.nullcontext("full-agents")
    return imported("full-agents", FULL_ARCHIVE)
