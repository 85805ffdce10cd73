# SPDX-License-Identifier: LGPL-2.1-or-later
"""For each line of variables and options, prints the owner whom a client acts as, or its error."""

import json
import os
import sys

import croft as sdk

base = dict(os.environ)
for line in sys.stdin:
    variables, options = json.loads(line)
    os.environ.clear()
    os.environ.update(base | variables)
    try:
        client = sdk.Croft(ca_file=options.pop("caFile", None), retries=0, **options)
        print(json.dumps(client.request("GET", "/whoami")["owner"]))
    except sdk.CroftError as error:
        print(json.dumps(f"{error.code}: {error}"))
