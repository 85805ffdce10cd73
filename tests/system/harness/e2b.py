# SPDX-License-Identifier: LGPL-2.1-or-later
"""E2B's own clients, pointed at Croft. With any address left out they would call E2B's service."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from .user import User

SUPPLIES = Path("/opt/croft/supplies")
CLI = SUPPLIES / "clients/node_modules/@e2b/cli/dist/index.js"
URL = "http://127.0.0.1:7470"
TLS_URL = "https://api.croft.localhost:7443"
AUTHORITY = "/var/lib/croft/edge/ca.pem"


@dataclass(frozen=True)
class Clients:
    """Each method takes the options of User.run, and gives its result."""

    user: User
    key: str
    url: str = URL
    by_name: bool = False  # without E2B_SANDBOX_URL, so that they call 49983-ID.DOMAIN

    @property
    def environment(self):
        return {"E2B_API_URL": self.url, **({} if self.by_name else {"E2B_SANDBOX_URL": self.url}),
                "E2B_VOLUME_API_URL": self.url, "E2B_DOMAIN": "croft.localhost:7443",
                "E2B_API_KEY": self.key, "NODE_EXTRA_CA_CERTS": AUTHORITY,
                "SSL_CERT_FILE": AUTHORITY, "NO_UPDATE_NOTIFIER": "1"}

    def run(self, program, *arguments, env=None, **options):
        found = self.user.run("realpath", "-e", SUPPLIES / program, check=False).text
        if not found:
            pytest.skip(f"there is no {program} among the supplies: it needs micromamba, "
                        "and a slow one CROFT_SLOW")
        # Resolved, or Python would not find its library.
        return self.user.run(found, *arguments, env=(env or {}) | self.environment, **options)

    def node(self, *arguments, **options):
        return self.run("e2b/bin/node", *arguments, **options)

    def python(self, *arguments, **options):
        return self.run("e2b/bin/python", "-B", *arguments, **options)

    def cli(self, *arguments, **options):
        return self.node(CLI, *arguments, **options)
