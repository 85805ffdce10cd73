# SPDX-License-Identifier: LGPL-2.1-or-later
"""E2B's unmodified desktop SDKs (clients/e2b_desktop*), on the image desktop."""

import contextlib
from pathlib import Path

import pytest

from harness import e2b, images

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

CLIENTS = Path(__file__).parent / "clients"
ARCHIVE = e2b.SUPPLIES / "slow-desktop/image.tar"


@pytest.fixture(scope="module")
def clients(root, alice):
    made = alice.call("CreateKey")
    names = [image["name"] for image in root.croftctl("image", "list").json["images"]]
    with contextlib.nullcontext() if "desktop" in names else images.imported("desktop", ARCHIVE):
        yield e2b.Clients(alice, made["e2bKey"])
    alice.call("RevokeKey", made["id"])


def test_python_sdk(clients):
    clients.python(CLIENTS / "e2b_desktop_sdk.py", timeout=900)


def test_javascript_sdk(clients):
    clients.node(CLIENTS / "e2b_desktop.mjs", timeout=900)
