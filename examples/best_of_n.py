# SPDX-License-Identifier: LGPL-2.1-or-later
"""Prepares a sandbox once, tries a candidate in each of N forks, and keeps the best."""

import argparse
import asyncio
import math
from contextlib import AsyncExitStack

from croft import AsyncCroft, AsyncSandbox

# In an agent's hands these would be a model's attempts at a task, and the score its tests.
CANDIDATES = ["gzip -1", "no-such-packer", "gzip -9", "cat"]


async def score(copy: AsyncSandbox, candidate: str) -> float:
    """The size of the packed file. Each copy overwrites the original, and harms no other."""
    result = await copy.exec(f"{candidate} <data >packed && mv packed data", timeout_seconds=120)
    size = (await copy.files.stat("data")).size if result.exit_code == 0 else math.inf
    print(f"{copy.name}: {candidate}: {size}")
    return size


async def main(candidates: list[str]) -> None:
    async with AsyncExitStack() as scope:
        parent = await scope.enter_async_context(await AsyncCroft().create(
            size="tiny", isolated=True, labels={"example": "best-of-n"}, delete_after_seconds=3600))
        await parent.exec("seq 5000 | sed 's/.*/item & of the same list/' >data", check=True)

        copies = await parent.fork_many(len(candidates))
        best: AsyncSandbox | None = None

        async def delete_unless_best(copy: AsyncSandbox) -> None:
            if copy is not best:
                await copy.delete()

        for copy in copies:
            scope.push_async_callback(delete_unless_best, copy)
        scores = await asyncio.gather(*map(score, copies, candidates))
        winner = scores.index(min(scores))
        best = copies[winner]
        await best.update(delete_after_seconds=3600)
        print(f"{candidates[winner]} wins; its sandbox stays for an hour: {best.name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n", type=int, nargs="?", default=len(CANDIDATES),
                        choices=range(1, len(CANDIDATES) + 1))
    asyncio.run(main(CANDIDATES[:parser.parse_args().n]))
