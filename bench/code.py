# SPDX-License-Identifier: LGPL-2.1-or-later
"""The interpreter: the first cell of a new sandbox, and a later one beside a command."""

from .client import Client
from .figures import MEASURES, Figures
from .report import TARGETS, Target

MEASURES.update({
    "code.create": ("ms", "create from code until 1+1, pool warm"),
    "code.true": ("ms", "true over REST, in that image"),
    "code.cell": ("ms", "a warm 1+1 over REST"),
})

TARGETS += [
    Target("code.create", 1 / 3, "plain.R", "R/3"),
    Target("code.cell", 2, "code.true", "2 x true"),
]


def add(client: Client, sandbox: str) -> None:
    execution = client.rest("POST", f"/sandboxes/{sandbox}/code", code="1+1")
    if [result["text"] for result in execution["results"]] != ["2"]:
        raise RuntimeError(f"1+1 gave {execution}")


def measure(client: Client, figures: Figures) -> None:
    # The first use boots the image, and starts a pool for it.
    client.delete(client.create(image="code"))
    for _ in figures.rounds():
        client.settle()
        with figures.timing("code.create"):
            sandbox = client.create(image="code")
            add(client, sandbox)
        client.delete(sandbox)

    sandbox = client.create(image="code")
    client.settle()
    # Interleaved, so that other load on the machine affects both alike.
    for _ in figures.rounds(times=5):
        with figures.timing("code.true"):
            client.run(sandbox, "true")
        with figures.timing("code.cell"):
            add(client, sandbox)
