# SPDX-License-Identifier: LGPL-2.1-or-later
"""The Python SDK's dataclasses for answers, and its TypedDicts for keyword arguments.

A general generator would name the classes and choose the defaults by the document alone, and the
SDK's are a part of its interface: see python_names.py.
"""

import keyword
import re
from graphlib import TopologicalSorter

from . import NOTICE, Json
from .python_names import MODELS, OPTIONS, Model

SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
MODEL_OF = {f"#/components/schemas/{model.schema}": name for name, model in MODELS.items()}


def snake_case(name: str) -> str:
    # The SDK gets the JSON name back by undoing this.
    if not re.fullmatch("[a-z][a-zA-Z0-9]*", name):
        raise ValueError(f"the field {name} is not in camelCase")
    snake = re.sub("[A-Z]", lambda match: f"_{match[0].lower()}", name)
    return f"{snake}_" if keyword.iskeyword(snake) else snake


def resolve(document: Json, item: Json) -> Json:
    if "$ref" not in item:
        return item
    target = document
    for step in item["$ref"].split("/")[1:]:
        target = target[step]
    return resolve(document, target) | {key: item[key] for key in item if key != "$ref"}


def type_of(document: Json, schema: Json, *, is_input: bool = False) -> str:
    """A schema's Python type, without None. Inputs are sent as they are, and answers converted."""
    if not is_input and schema.get("$ref") in MODEL_OF:
        return MODEL_OF[schema["$ref"]]
    schema = resolve(document, schema)

    def inner(part: Json) -> str:
        return type_of(document, part, is_input=is_input)

    def of_kind(kind: str) -> str:
        if kind == "array":
            return f"{'Sequence' if is_input else 'list'}[{inner(schema.get('items', {}))}]"
        if kind == "object":
            values = schema.get("additionalProperties")
            value = inner(values) if isinstance(values, dict) else "Any"
            return f"{'Mapping' if is_input else 'dict'}[str, {value}]"
        is_time = schema.get("format") == "date-time" and not is_input
        return "datetime" if is_time else SCALARS[kind]

    if "enum" in schema:
        return f"Literal{[value for value in schema['enum'] if value is not None]}"
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return " | ".join(inner(choice) for choice in choices if choice.get("type") != "null")
    kinds = [schema["type"]] if isinstance(schema.get("type"), str) else schema.get("type", [])
    return " | ".join(of_kind(kind) for kind in kinds if kind != "null") or "Any"


def attribute(name: str, declaration: str, schema: Json) -> list[str]:
    lines = [f"    {snake_case(name)}: {declaration}"]
    if text := schema.get("description"):
        lines.append(f"    {text!r}")
    return lines


def with_default(kind: str, is_always_sent: bool) -> str:
    if container := re.match(r"(list|dict)\[", kind):
        return f"{kind} = field(default_factory={container[1]})"
    return "bool = False" if kind == "bool" and is_always_sent else f"{kind} | None = None"


def field_names(document: Json, model: Model) -> list[str]:
    """Without those that it inherits."""
    properties = document["components"]["schemas"][model.schema]["properties"]
    base = MODELS.get(model.base.split(",")[0])
    left_out = model.omit.split() + (field_names(document, base) if base else [])
    names = model.only.split() or [*properties, *model.declare]
    if unknown := set(model.required.split()) - set(properties):
        raise ValueError(f"the schema {model.schema} no longer has {', '.join(unknown)}")
    return [name for name in dict.fromkeys(names) if name not in left_out]


def model_class(document: Json, class_name: str, model: Model) -> list[str]:
    schema = document["components"]["schemas"][model.schema]
    # With a docstring, dataclass() need not work out a signature when the SDK is imported.
    lines = ["", "", "@dataclass(frozen=True, kw_only=True)", f"class {class_name}({model.base}):",
             f'    """From the API\'s {model.schema}."""', ""]
    for name in field_names(document, model):
        part = schema["properties"].get(name, {})
        declaration = type_of(document, part)
        if name in model.declare:
            declaration = model.declare[name].format(declaration)
        elif name not in model.required.split():
            declaration = with_default(declaration, name in schema.get("required", []))
        lines += attribute(name, declaration, part)
    return lines


def models_used(lines: list[str]) -> set[str]:
    code = " ".join(line for line in lines if not line.lstrip().startswith(("'", '"')))
    return set(re.findall(r"\w+", code)) & MODELS.keys()


def models(document: Json) -> str:
    state = document["components"]["schemas"]["Sandbox"]["properties"]["state"]
    lines = [f'"""What the API answers. {NOTICE}"""', "",
             "from dataclasses import dataclass, field", "from datetime import datetime",
             "from typing import Any, Literal", "",
             "from ._models import DecodedOutput, Model, Output", "",
             f"__all__ = {['Model', 'Output', 'State', *MODELS]}", "",
             f"State = {type_of(document, state)}"]
    classes = {name: model_class(document, name, model) for name, model in MODELS.items()}
    uses = {name: sorted(models_used(each) - {name}) for name, each in classes.items()}
    for name in TopologicalSorter(uses).static_order():
        lines += classes[name]
    return "\n".join(lines) + "\n"


def inputs_of(document: Json, operation_id: str) -> dict[str, Json]:
    """The schemas of a JSON body's fields or, without one, of the query parameters."""
    [operation] = [
        operation for path in document["paths"].values() for operation in path.values()
        if isinstance(operation, dict) and operation.get("operationId") == operation_id]
    content = resolve(document, operation.get("requestBody", {})).get("content", {})
    if "application/json" not in content:
        parameters = [resolve(document, each) for each in operation["parameters"]]
        return {each["name"]: {"description": each.get("description"), **each["schema"]}
                for each in parameters if each["in"] == "query"}
    return dict(resolve(document, content["application/json"]["schema"])["properties"])


def options(document: Json) -> str:
    lines = [f'"""The keyword arguments that go to the API as they are. {NOTICE}"""', "",
             "from collections.abc import Mapping, Sequence",
             "from typing import Any, Literal, TypedDict"]
    for class_name, each in OPTIONS.items():
        lines += ["", "", f"class {class_name}(TypedDict, total=False):",
                  f'    """For the API\'s {each.operation}. None leaves a field out."""', ""]
        for name, schema in inputs_of(document, each.operation).items():
            if name not in each.omit.split():
                kind = type_of(document, schema, is_input=True)
                # A caller's plain str, as from a file of settings, must pass for "open" too.
                kind = re.sub(r"^Literal\[[^]]*\] \|", "str |", kind)
                lines += attribute(name, f"{kind} | None", schema)
    return "\n".join(lines) + "\n"
