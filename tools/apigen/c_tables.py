# SPDX-License-Identifier: LGPL-2.1-or-later
"""The C of the API: limits, croft-machined's methods and rights, and the gateway's routes."""

import re
from collections.abc import Iterable, Iterator

from description import MICROSECONDS, SIZE_UNITS, Description, Field, Method, Mistake, Route

OPTION_TYPES = {"boolean": "gboolean ", "integer": "gint64 ", "serial": "gint64 ",
                "bytes": "gint64 ", "seconds": "GTimeSpan ", "minutes": "GTimeSpan ",
                "string": "const char *", "filename": "const char *", "data": "GVariant *",
                "map": "GVariant *", "list": "GVariant *", "words": "GVariant *"}
ACTIONS = {"view": "VIEW", "manage": "MANAGE", "administer": "ADMINISTER",
           "gateway": "OF_GATEWAY", "proxy": "OF_PROXY"}
QUERY_TYPES = {"boolean": "BOOLEAN", "integer": "INTEGER", "filename": "FILENAME", "mode": "MODE",
               "labels": "LABELS", "map": "LABELS"}


def source(includes: list[str], lines: Iterable[str], is_header: bool = False) -> str:
    return "\n".join(["/* Generated from the folder api by tools/apigen. Do not edit. */",
                      *(["#pragma once"] if is_header else []),
                      *(f"#include {name}" for name in includes), "", *lines, ""])


def snake(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).replace("-", "_").lower()


def limits_header(description: Description) -> str:
    limits = (f"#define CROFT_{name} {f'INT64_C({each.value})' if each.unit else each.value}"
              for name, each in description.limits.items())
    texts = (f'#define CROFT_{name}_TEXT "{each.text}"'
             for name, each in description.limits.items() if each.unit in SIZE_UNITS)
    base = f'#define CROFT_REST_BASE "{description.document["servers"][0]["url"]}"\n'
    return source(["<stdint.h>"], [base, *limits, *texts], is_header=True)


def names_header(description: Description) -> str:
    """The scopes as bits and the quotas as indexes, each with its names in the same order."""
    schemas = description.document["components"]["schemas"]
    scopes = [each for each in schemas["Scope"]["enum"] if each != "all"]
    quotas = list(schemas["Limits"]["properties"])
    return source([], [
        "enum {",
        *(f"    CROFT_SCOPE_{each.upper()} = 1 << {bit}," for bit, each in enumerate(scopes)),
        f"    CROFT_SCOPES_ALL = (1 << {len(scopes)}) - 1,",
        "};",
        "#define CROFT_SCOPE_NAMES " + ", ".join(f'"{each}"' for each in scopes),
        "typedef enum {",
        *(f"    CROFT_QUOTA_{snake(each).upper()}," for each in quotas),
        "    CROFT_N_QUOTAS",
        "} CroftQuota;",
        "#define CROFT_QUOTA_NAMES " + ", ".join(f'"{each}"' for each in quotas),
    ], is_header=True)


def handled(description: Description) -> list[Method]:
    return [each for each in description.methods if each.node["action"] != "none"]


def options_owner(method: Method) -> str:
    return str(method.node.get("options-of", method.name))


def stored(option: Field, keyword: str, otherwise: str) -> str:
    """The value of a keyword of its schema, as the option's member holds it."""
    value = option.schema.get(keyword)
    if value is None:
        return otherwise
    if isinstance(value, str):
        raise Mistake(f"the option {option.name} has text for its {keyword}")
    return str(int(value * MICROSECONDS.get(option.kind, 1)))


def declare_method(method: Method) -> Iterator[str]:
    struct = f"Croft{options_owner(method)}Options"
    if method.options and "options-of" not in method.node:
        yield "typedef struct {"
        yield from (f"    {OPTION_TYPES[it.kind]}{snake(it.name)};" for it in method.options)
        yield from (f"    gboolean has_{snake(it.name)};" for it in method.options)
        yield f"}} {struct};"
        yield f"extern const CroftMethodOption croft_{snake(method.name)}_options[];"
    options = f"const {struct} *options, " if method.options else ""
    yield (f"GVariant *croft_handle_{snake(method.name)}(CroftBusRequest *request, {options}"
           "GError **error);\n")


def methods_header(description: Description) -> str:
    return source(['"api/limits.h"', '"machine/bus/methods.h"'],
                  (line for each in handled(description) for line in declare_method(each)),
                  is_header=True)


def define_options(method: Method) -> Iterator[str]:
    struct = f"Croft{method.name}Options"
    yield f"const CroftMethodOption croft_{snake(method.name)}_options[] = {{"
    for each in method.options:
        member = snake(each.name)
        yield (f'    {{"{each.name}", CROFT_OPTION_{each.kind.upper()}, '
               f"offsetof({struct}, {member}), offsetof({struct}, has_{member}), "
               f"{stored(each, 'minimum', '0')}, {stored(each, 'maximum', 'G_MAXINT64')}, "
               f"{str(each.required).upper()}}},")
    yield "    {NULL},\n};\n"


def define_call(method: Method) -> Iterator[str]:
    name = snake(method.name)
    yield f"static GVariant *call_{name}(CroftBusRequest *request, GError **error)\n{{"
    if method.options:
        defaults = ", ".join(f".{snake(each.name)} = {stored(each, 'default', '')}"
                             for each in method.options if "default" in each.schema)
        yield f"    Croft{options_owner(method)}Options options = {{{defaults or 0}}};\n"
        table, options = f"croft_{snake(options_owner(method))}_options, &options", "&options, "
    else:
        table, options = "(const CroftMethodOption[]){{NULL}}, NULL", ""
    if "raw-options" not in method.node:
        yield f"    if (!croft_bus_request_parse(request, {table}, error))\n        return NULL;"
    yield f"    return croft_handle_{name}(request, {options}error);\n}}\n"


def methods_source(description: Description) -> str:
    methods = handled(description)
    lines: list[str] = []
    for method in methods:
        if method.options and "options-of" not in method.node:
            lines += define_options(method)
        lines += define_call(method)
    lines.append("const CroftMethod croft_methods[] = {")
    lines += (f'    {{"{each.name}", CROFT_ACTION_{ACTIONS[each.node["action"]]}, '
              f"call_{snake(each.name)}}}," for each in methods)
    return source(['"api/methods.h"'], [*lines, "    {NULL},\n};"])


def flags(prefix: str, names: list[str]) -> str:
    return " | ".join(prefix + snake(name).upper() for name in names) or "0"


def rights_source(description: Description) -> str:
    rules = (f'    {{"{each.name}", {flags("CROFT_SCOPE_", each.node["scopes"])}, '
             f'{flags("CROFT_TRAIT_", each.node.get("traits", []))}}},'
             for each in description.methods if "scopes" in each.node)
    return source(['"machine/account/rights.h"'],
                  ["const CroftMethodRights croft_method_rights[] = {", *rules, "    {NULL},\n};"])


def handler_of(route: Route) -> str:
    """Unless it has its own, that which calls a method of its interface and sends the result."""
    if "x-handler" in route.node:
        return f"croft_route_{route.node['x-handler']}"
    if route.method is None:
        raise Mistake(f"{route.node['operationId']} needs x-dbus or x-handler")
    return f"croft_route_{route.method.interface.lower()}"


def field_table(fields: list[Field]) -> str:
    def query_type(field: Field) -> str:
        is_typed = field.location == "query" or field.schema.get("x-query", False)
        return QUERY_TYPES.get(field.kind, "TEXT") if is_typed else "TEXT"

    return "{" + "".join(f'{{"{each.name}", CROFT_QUERY_{query_type(each)}}}, '
                         for each in fields) + "{NULL}}"


def message_tables(description: Description) -> dict[str, list[Field]]:
    return {f"const CroftParam croft_{snake(each.node['operationId'])}_fields[]":
            description.read_fields(each.node["x-first-message"], [])
            for each in description.routes if "x-first-message" in each.node}


def routes_header(description: Description) -> str:
    handlers = sorted({handler_of(route) for route in description.routes})
    return source(['"api/limits.h"', '"gateway/http/site.h"'],
                  ["extern const CroftSite croft_rest_site;",
                   *(f"extern {name};" for name in message_tables(description)), "",
                   *(f"gboolean {name}(CroftHttpRequest *request, GError **error);"
                     for name in handlers)], is_header=True)


def format_route(route: Route) -> str:
    method = route.node.get("x-guest-operation") or (route.method and route.method.name)
    members = {
        "method": f'"{route.verb}"',
        "pattern": '"' + re.sub(r"\{\w+\}", "*", route.path) + '"',
        "fields": f"(const CroftParam[]){field_table(route.fields)}",
        "handle": handler_of(route),
        "bus_method": method and f'"{method}"',
        "list_name": "x-list" in route.node and f'"{route.node["x-list"]}"',
        "status": {"201": "SOUP_STATUS_CREATED", "202": "SOUP_STATUS_ACCEPTED"}.get(route.status),
        "takes_bytes": route.body_type not in (None, "application/json") and "TRUE",
        "keyless": route.node.get("security") == [] and "TRUE",
        "idempotent": route.is_idempotent and "TRUE",
    }
    given = ", ".join(f".{name} = {value}" for name, value in members.items() if value)
    return f"    {{{given}}},"


def routes_source(description: Description) -> str:
    # The first match counts, and as in OpenAPI a literal segment wins over a parameter.
    routes = sorted(description.routes, key=lambda route: route.path.count("{"))
    return source(['"api/routes.h"'], [
        *(f"{name} = {field_table(each)};\n" for name, each in message_tables(description).items()),
        "static const CroftHttpRoute routes[] = {", *map(format_route, routes), "    {NULL},\n};\n",
        "const CroftSite croft_rest_site = {.routes = routes, .base = CROFT_REST_BASE};"])
