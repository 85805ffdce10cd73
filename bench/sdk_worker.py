# SPDX-License-Identifier: LGPL-2.1-or-later
"""The Python SDK in a process of the user's, for sdk.py. It prints milliseconds."""

import asyncio
import sys
import time

from croft import AsyncCroft, Croft


def report(started: float) -> None:
    print((time.perf_counter() - started) * 1000, flush=True)


def run_blocking(name: str) -> None:
    sandbox = Croft().get(name)
    for _ in sys.stdin:
        started = time.perf_counter()
        sandbox.exec("true", check=True)
        report(started)


async def run_with_asyncio(name: str) -> None:
    sandbox = await AsyncCroft().get(name)
    for _ in sys.stdin:
        started = time.perf_counter()
        await sandbox.exec("true", check=True)
        report(started)


async def burst(count: int, label: str) -> None:
    croft, started = AsyncCroft(), time.perf_counter()

    async def create() -> None:
        sandbox = await croft.create(labels={label: "1"})
        await sandbox.exec(["true"], check=True)
        report(started)

    ends = await asyncio.gather(*(create() for _ in range(count)), return_exceptions=True)
    sys.stderr.writelines(f"{error!r}\n" for error in ends if error)


if sys.argv[1] == "blocking":
    run_blocking(sys.argv[2])
elif sys.argv[1] == "asyncio":
    asyncio.run(run_with_asyncio(sys.argv[2]))
else:
    asyncio.run(burst(int(sys.argv[2]), sys.argv[3]))
