# SPDX-License-Identifier: LGPL-2.1-or-later
"""Writes one of the files that are made from the description of the API to standard output."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import c_tables
import dbus_xml
import openapi
import reference
from description import Description, Mistake

OUTPUTS: dict[str, Callable[[Description], str]] = {
    "openapi": openapi.document,
    "openapi.json": openapi.document,
    "croft-api.7.rst": reference.document,
    "limits.h": c_tables.limits_header,
    "names.h": c_tables.names_header,
    "methods.h": c_tables.methods_header,
    "methods.c": c_tables.methods_source,
    "rights.c": c_tables.rights_source,
    "routes.h": c_tables.routes_header,
    "routes.c": c_tables.routes_source,
    **{name: partial(dbus_xml.document, file=name)
       for name in ("org.croft.Machine1.xml", "org.croft.Machine1.Fleet.xml")},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="apigen", description=__doc__)
    parser.add_argument("output", choices=OUTPUTS)
    parser.add_argument("--description", type=Path, help="its root file",
                        default=Path(__file__).resolve().parents[2] / "api/openapi.yaml")
    arguments = parser.parse_args()
    try:
        sys.stdout.write(OUTPUTS[arguments.output](Description(arguments.description)))
    except (OSError, Mistake) as error:
        sys.exit(f"apigen: {error}")


main()
