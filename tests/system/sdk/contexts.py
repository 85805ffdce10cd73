# SPDX-License-Identifier: LGPL-2.1-or-later
"""Starts the builds that standard input lists, and prints the error of each, or null."""

import json
import sys

from support import async_run

from croft import AsyncCroft, InvalidRequestError


async def main():
    for options in json.load(sys.stdin):
        try:
            await AsyncCroft().images.start_build(**options)
            print("null")
        except InvalidRequestError as error:
            print(json.dumps(str(error)))


async_run(main)
