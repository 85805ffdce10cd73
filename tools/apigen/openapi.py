# SPDX-License-Identifier: LGPL-2.1-or-later
"""The published OpenAPI document: the description without its extensions, with what is implied."""

import json
from typing import Any

from description import Description, Node, Route

STATUS_TEXT = {"101": "The connection is now a WebSocket", "200": "Done", "201": "Made"}


def without_extensions(value: Any) -> Any:
    if isinstance(value, list):
        return [without_extensions(each) for each in value]
    if isinstance(value, dict):
        return {key: without_extensions(each) for key, each in value.items()
                if not key.startswith("x-")}
    return value


def with_headers(response: Node, *names: str) -> Node:
    headers = {name: {"$ref": f"#/components/headers/{name}"} for name in ("X-Request-Id", *names)}
    return response | {"headers": headers | response.get("headers", {})}


def complete_responses(route: Route) -> Node:
    headers = ["Idempotency-Replayed"] if route.is_idempotent else []
    responses = {status: each if "$ref" in each
                 else with_headers({"description": STATUS_TEXT.get(status)} | each, *headers)
                 for status, each in route.node["responses"].items()}
    return responses | {"default": {"$ref": "#/components/responses/Error"}}


def document(description: Description) -> str:
    published = without_extensions(description.document)
    for route in description.routes:
        published["paths"][route.path][route.verb.lower()]["responses"] = without_extensions(
            complete_responses(route))
    shared = published["components"]["responses"]
    shared.update({name: with_headers(each) for name, each in shared.items()})
    return json.dumps(published, indent=2) + "\n"
