# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs Inspect's checks of a sandbox provider, and prints each one's error, or null."""

import asyncio
import json

from inspect_ai.util._sandbox import self_check
from inspect_sandboxes.e2b._e2b import E2BSandboxEnvironment as Provider

TASK = "self_check"


async def main():
    await Provider.task_init(TASK, None)
    sandboxes = await Provider.sample_init(TASK, None, {})
    errors = dict.fromkeys(self_check.__all__)
    for name in errors:
        try:
            await getattr(self_check, name)(sandboxes["default"])
        except Exception as error:
            errors[name] = f"{type(error).__name__}: {error}"
    await Provider.sample_cleanup(TASK, None, sandboxes, interrupted=False)
    print(json.dumps(errors))


asyncio.run(main())
