# SPDX-License-Identifier: LGPL-2.1-or-later
"""The words for fields and limits that the REST and the D-Bus reference share."""

from description import MICROSECONDS, SIZE_UNITS, Field, Node


def amount(field: Field, number: int) -> str:
    """With the largest unit that fits."""
    if field.kind == "bytes":
        for unit, size in reversed(SIZE_UNITS.items()):
            if number >= size and number % size == 0:
                return f"{number // size} {unit}"
    elif field.kind in MICROSECONDS:
        days, rest = divmod(number * MICROSECONDS[field.kind], MICROSECONDS["days"])
        if days > 1 and rest == 0:
            return f"{days} days"
    return str(number)


def choices(schema: Node) -> str:
    *others, last = [each or "null" for each in schema["enum"]]
    return f"{', '.join(others)} or {last}" if others else str(last)


def constraints(field: Field) -> list[str]:
    schema = field.schema
    found = ["required"] if field.required else []
    if "enum" in schema:
        found.append(choices(schema))
    if "maximum" in schema:
        found.append(f"{amount(field, schema.get('minimum', 0))} to "
                     f"{amount(field, schema['maximum'])}")
    elif schema.get("minimum", 0) > 0:
        found.append(f"from {schema['minimum']}")
    if "maxLength" in schema:
        found.append(f"up to {schema['maxLength']} characters")
    found += [f"up to {each['maxItems']} entries" for each in (schema, *schema.get("oneOf", []))
              if "maxItems" in each]
    if "default" in schema:
        found.append(f"{str(schema['default']).replace('True', 'true')} unless given")
    return found
