# SPDX-License-Identifier: LGPL-2.1-or-later
"""Reads api/*.yaml into routes, D-Bus methods and limits. docs/contributing.md has the notation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import]

Node = dict[str, Any]

SHARED_FIELD = "#/components/x-fields/"
IDEMPOTENCY_HEADER = "Idempotency-Key"
SIZE_UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}
MICROSECONDS = {"seconds": 10**6, "minutes": 60 * 10**6, "hours": 3600 * 10**6,
                "days": 86400 * 10**6}
ROUTE_KEYS = {"operationId", "summary", "description", "security", "parameters", "requestBody",
              "responses", "tags", "x-handler", "x-guest-operation", "x-list", "x-first-message",
              "x-dbus"}
METHOD_KEYS = {"method", "summary", "description", "action", "scopes", "traits", "arguments",
               "options", "options-of", "raw-options", "required", "results"}


class Mistake(Exception):
    """The description is wrong."""


@dataclass(frozen=True)
class Limit:
    value: int  # a count, bytes or microseconds
    unit: str  # as written; empty for a count
    text: str
    description: str


@dataclass(frozen=True)
class Field:
    name: str
    schema: Node  # with its reference followed
    kind: str  # boolean, integer, bytes, seconds, minutes, string, map, list, words or its x-type
    description: str
    required: bool
    location: str  # query, body, path or header


@dataclass(frozen=True)
class Method:
    interface: str
    name: str
    paragraphs: list[str]
    options: list[Field]
    node: Node


@dataclass(frozen=True)
class Route:
    verb: str
    path: str
    parameters: list[Field]  # of the path, and headers
    fields: list[Field]  # of the query and the JSON body
    method: Method | None
    node: Node

    @property
    def status(self) -> str:
        return str(next(iter(self.node["responses"])))

    @property
    def body_type(self) -> str | None:
        return next(iter(self.node.get("requestBody", {}).get("content", {})), None)

    @property
    def is_idempotent(self) -> bool:
        return any(each.name == IDEMPOTENCY_HEADER for each in self.parameters)


class Loader(yaml.CSafeLoader):  # type: ignore[misc]
    """Refuses a repeated key, of which PyYAML would keep the last in silence."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for key in keys:
            if keys.count(key) > 1:
                raise Mistake(f"{key} is given twice\n{node.start_mark}")
        return super().construct_mapping(node, deep)


def read(path: Path) -> Node:
    with path.open(encoding="utf-8") as file:
        try:
            part: Node = yaml.load(file, Loader)
        except yaml.YAMLError as error:
            raise Mistake(error) from None
    for item in part.get("paths", {}).values():
        for operation in item.values():
            operation["tags"] = [tag["name"] for tag in part["tags"]]
    return part


def merge(whole: Node, part: Node, depth: int) -> None:
    for key, value in part.items():
        if key not in whole:
            whole[key] = value
        elif isinstance(value, list):
            whole[key] += value
        elif depth > 0 and isinstance(value, dict):
            merge(whole[key], value, depth - 1)
        else:
            raise Mistake(f"{key} is in two files")


def parse_limit(written: int | str, description: str) -> Limit:
    if isinstance(written, int):
        return Limit(written, "", f"{written:,}", description)
    count, unit = written.split()
    return Limit(int(count) * (SIZE_UNITS | MICROSECONDS)[unit], unit, written, description)


def time_unit(name: str) -> str:
    """A duration's name ends with its unit, as in ttlSeconds."""
    for unit in ("seconds", "minutes"):
        if name.endswith(unit.title()):
            return unit
    raise Mistake(f"{name} is a duration, so its name must end with Seconds or Minutes")


def check_keys(node: Node, known: set[str], owner: str) -> None:
    for key in node.keys() - known:
        raise Mistake(f"{owner} has the unknown key {key}")


def check_unique(names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise Mistake(f"{name} is described twice")


def sentence(text: str) -> str:
    return text if text.endswith(".") else text + "."


class Description:
    def __init__(self, root: Path) -> None:
        self.document = read(root)
        for name in self.document.pop("x-include"):
            merge(self.document, read(root.parent / name), depth=2)
        self.limits = {name: parse_limit(*each)
                       for name, each in self.document.pop("x-limits").items()}
        self.document = self.expand(self.document, "")
        self.interfaces: Node = self.document["x-dbus-interfaces"]
        self.routes = [self.read_route(verb, path, operation)
                       for path, item in self.document["paths"].items()
                       for verb, operation in item.items()]
        self.methods = [route.method for route in self.routes if route.method is not None]
        for node in self.document.get("x-dbus-methods", []):
            self.methods.append(self.read_method(node, [], []))
        # The service finds a handler by the method's name alone.
        check_unique([method.name for method in self.methods])
        check_unique([route.node["operationId"] for route in self.routes])

    def limit(self, name: str) -> Limit:
        if name not in self.limits:
            raise Mistake(f"there is no limit {name}")
        return self.limits[name]

    def look_up(self, reference: str) -> Node:
        node = self.document
        for step in reference.split("/")[1:]:
            if step not in node:
                raise Mistake(f"{reference} leads nowhere")
            node = node[step]
        return node

    def follow(self, node: Node) -> Node:
        return self.look_up(node["$ref"]) | node if "$ref" in node else node

    def expand(self, value: Any, name: str) -> Any:
        """Puts shared fields and limits in place. @name is that of the field that @value is in."""
        if isinstance(value, list):
            return [self.expand(each, name) for each in value]
        if isinstance(value, str) and re.fullmatch(r"\$[A-Z_]+", value):
            limit = self.limit(value[1:])
            scale = MICROSECONDS[time_unit(name)] if limit.unit in MICROSECONDS else 1
            return limit.value // scale
        if isinstance(value, str):
            return re.sub(r"\$\{(\w+)\}", lambda found: self.limit(found[1]).text, value)
        if not isinstance(value, dict):
            return value
        if "$ref" in value:
            target = self.look_up(value["$ref"])
            if value["$ref"].startswith(SHARED_FIELD):
                value = target | {key: each for key, each in value.items() if key != "$ref"}
        if "in" in value:
            name = value["name"]
        return {key: self.expand(each, key if isinstance(each, dict) and key != "schema" else name)
                for key, each in value.items()}

    def read_field(self, name: str, written: Node, required: bool, location: str) -> Field:
        schema = self.follow(written)
        named = {"Bytes": "bytes", "Strings": "map"}
        typed = {"boolean": "boolean", "integer": "integer", "string": "string", "array": "list"}
        reference = written.get("$ref", "").rpartition("/")[2]
        if "x-type" in schema:
            kind = schema["x-type"]
        elif reference == "Duration":
            kind = time_unit(name)
        elif "oneOf" in schema:
            kind = "words"
        elif (kind := named.get(reference) or typed.get(str(schema.get("type")))) is None:
            raise Mistake(f"{name} has a type that no field can have")
        return Field(name, schema, kind, written.get("description", ""), required, location)

    def read_fields(self, properties: Node, required: list[str]) -> list[Field]:
        return [self.read_field(name, schema, name in required, "body")
                for name, schema in properties.items() if schema is not None]

    def read_parameters(self, operation: Node) -> Iterator[Field]:
        for each in map(self.follow, operation.get("parameters", [])):
            schema = each["schema"] | {"description": each.get("description", "")}
            yield self.read_field(each["name"], schema, each.get("required", False), each["in"])

    def read_route(self, verb: str, path: str, operation: Node) -> Route:
        check_keys(operation, ROUTE_KEYS, operation["operationId"])
        parameters = list(self.read_parameters(operation))
        content = operation.get("requestBody", {}).get("content", {})
        body = content.get("application/json", {}).get("schema", {})
        fields = [each for each in parameters if each.location == "query"]
        fields += self.read_fields(body.get("properties", {}), body.get("required", []))
        check_unique([each.name for each in fields])
        others = [each for each in parameters if each.location != "query"]
        if re.findall(r"\{(\w+)\}", path) != [it.name for it in others if it.location == "path"]:
            raise Mistake(f"{operation['operationId']} does not list the parameters of its path")
        method = None
        if "x-dbus" in operation:
            keyed = any(each.name == IDEMPOTENCY_HEADER for each in others)
            key = self.read_fields({"idempotencyKey": {"type": "string"}} if keyed else {}, [])
            text = [operation[part] for part in ("summary", "description") if part in operation]
            method = self.read_method(operation["x-dbus"], fields + key, text)
        return Route(verb.upper(), path, others, fields, method, operation)

    def read_method(self, node: Node, fields: list[Field], route_text: list[str]) -> Method:
        """Its options are the route's @fields, but for its arguments and what it overrides."""
        check_keys(node, METHOD_KEYS, node["method"])
        interface, name = node["method"].split(".")
        if interface not in (*self.interfaces, "Properties"):
            raise Mistake(f"there is no interface {interface}")
        for result in node.get("results", {}).values():
            if "schema" in result:
                self.look_up(f"#/components/schemas/{result['schema']}")
        own = node.get("options", {})
        options = [each for each in fields
                   if each.name not in own and each.name not in node.get("arguments", {})]
        options += self.read_fields(own, node.get("required", []))
        if "options-of" in node:
            options = {each.name: each.options for each in self.methods}[node["options-of"]]
        text = [node[part] for part in ("summary", "description") if part in node] or route_text
        if not text:
            raise Mistake(f"{name} has no summary")
        return Method(interface, name, [sentence(each) for each in text], options, node)
