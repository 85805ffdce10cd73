# SPDX-License-Identifier: LGPL-2.1-or-later
"""croft-api(7), the reference of the REST API, as reStructuredText."""

import re
from collections.abc import Iterator

from description import Description, Field, Node, Route, sentence
from prose import choices, constraints

HEAD = """\
croft-api
#########

the routes of Croft's REST API
~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~

:Manual section: 7
:Manual group: Croft

DESCRIPTION
===========

Each route is under */api/v1*. *docs/api.md* explains the addresses, pages, streams and errors.
A route's scopes are those that a key needs for it; those for commands and files need exec. A size
is a number of bytes or a string such as "2G". A duration is a number in the field's unit or a
string such as "90s", and 0 is never."""
TYPES = {"bytes": "size", "seconds": "duration", "minutes": "duration", "map": "map of strings",
         "list": "array of strings", "words": "string or array of strings", "filename": "string",
         "labels": "string", "mode": "string"}


def escape(text: str) -> str:
    return re.sub(r"([\\*`|_])", r"\\\1", text)


def heading(text: str, mark: str) -> str:
    return f"{text}\n{mark * len(text)}"


def item(name: str, notes: list[str], text: str) -> str:
    return f"- **{name}** ({escape('; '.join(notes))}){': ' + escape(text) if text else ''}"


def format_field(field: Field) -> str:
    place = [] if field.location == "body" else [f"in the {field.location}"]
    return item(field.name, [TYPES.get(field.kind, field.kind), *place, *constraints(field)],
                field.description)


def type_of(description: Description, written: Node) -> str:
    if "$ref" in written:
        return str(written["$ref"].rpartition("/")[2])
    if "oneOf" in written:
        return " or ".join(type_of(description, each) for each in written["oneOf"])
    if "enum" in written:
        return choices(written)
    if "const" in written:
        return str(written["const"]).lower()
    if "items" in written:
        return f"[{type_of(description, written['items'])}, ...]"
    if "properties" in written:
        return "{" + ", ".join(f"{name}: {type_of(description, each)}"
                               for name, each in written["properties"].items()) + "}"
    kind = written.get("type", "any")
    return " or ".join(kind if isinstance(kind, list) else [kind])


def format_answer(description: Description, route: Route) -> str:
    response = description.follow(route.node["responses"][route.status])
    forms = [type_of(description, each["schema"]) if media == "application/json"
             else ": ".join(filter(None, [media, each.get("schema", {}).get("description")]))
             for media, each in response.get("content", {}).items()]
    headers = "".join(f", and the header {name}" for name in response.get("headers", {}))
    return escape(f"Answers {route.status} with {', or '.join(forms) or 'a WebSocket'}{headers}.")


def format_route(description: Description, route: Route) -> Iterator[str]:
    node = route.node
    text = [sentence(node[part]) for part in ("summary", "description") if part in node]
    if node.get("security") == []:
        text.append("It needs no key.")
    elif route.method is not None and "scopes" in route.method.node:
        text.append(f"Scopes: {', '.join(route.method.node['scopes'])}.")
    if route.body_type not in (None, "application/json"):
        text.append(f"The body is {route.body_type}.")
    yield heading(f"{route.verb} {route.path}", "-")
    yield escape(" ".join(text))
    yield from map(format_field, route.parameters + route.fields)
    if "x-first-message" in node:
        yield "The first message has:"
        yield from map(format_field, description.read_fields(node["x-first-message"], []))
    yield format_answer(description, route)


def format_schema(description: Description, name: str, schema: Node) -> Iterator[str]:
    yield heading(name, "-")
    if "properties" not in schema:
        yield escape(sentence(": ".join(filter(None, [type_of(description, schema),
                                                      schema.get("description")]))))
    elif "description" in schema:
        yield escape(sentence(schema["description"]))
    for member, each in schema.get("properties", {}).items():
        optional = [] if member in schema.get("required", []) else ["optional"]
        yield item(member, [type_of(description, each), *optional], each.get("description", ""))


def document(description: Description) -> str:
    parts = [HEAD]
    for tag in description.document["tags"]:
        parts.append(heading(tag["name"].upper(), "="))
        for route in description.routes:
            if tag["name"] in route.node["tags"]:
                parts += format_route(description, route)
    parts.append(heading("TYPES", "="))
    for name, schema in sorted(description.document["components"]["schemas"].items()):
        parts += format_schema(description, name, schema)
    parts.append(heading("LIMITS", "="))
    parts += (f"- {escape(each.description)}: {each.text}" for each in description.limits.values())
    parts += [heading("SEE ALSO", "="), r"**croft-gatewayd**\(8), **org.croft.Machine1**\(5)"]
    return "\n\n".join(parts) + "\n"
