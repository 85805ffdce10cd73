# SPDX-License-Identifier: LGPL-2.1-or-later
"""The parts of sdk/generate."""

from typing import Any

Json = dict[str, Any]
NOTICE = "Made by sdk/generate from the OpenAPI document: do not edit."
