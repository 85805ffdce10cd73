# SPDX-License-Identifier: LGPL-2.1-or-later
"""Drives Croft through its real interfaces, for the system tests. Fixtures are in conftest.py."""

from .bus import MANAGER_PATH, BusError
from .host import (IMAGE_ARCHIVE, LIBVIRT_DAEMON, domains, end_service, kept_down, main_pid, status,
                   systemctl, wait_for_pool)
from .process import Result, run
from .rest import API_SOCKET, API_URL, Key, Response
from .sandbox import Sandbox
from .user import User
from .wait import wait_for

__all__ = [
    "API_SOCKET", "API_URL", "IMAGE_ARCHIVE", "LIBVIRT_DAEMON", "MANAGER_PATH", "BusError", "Key",
    "Response", "Result", "Sandbox", "User", "domains", "end_service", "kept_down", "main_pid",
    "run", "status", "systemctl", "wait_for", "wait_for_pool",
]
