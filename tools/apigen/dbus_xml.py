# SPDX-License-Identifier: LGPL-2.1-or-later
"""The interface XML of org.croft.Machine1, with comments in gdbus-codegen's form."""

import textwrap
from collections.abc import Iterator

from description import Description, Field, Method, Mistake, Node, sentence
from prose import constraints

SERVICE = "org.croft.Machine1"
HEAD = """\
<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->
<node>"""
OPTION_TYPES = {"boolean": "b", "integer": "a number", "serial": "a number", "bytes": "a size",
                "seconds": "a duration", "minutes": "a duration", "string": "s",
                "filename": "s or ay", "data": "s or ay", "map": "a{ss}", "list": "as",
                "words": "s or as"}


def comment(name: str, tags: dict[str, str], paragraphs: list[str]) -> Iterator[str]:
    lines = [f"{name}:", *(f"@{tag}: {text}" for tag, text in tags.items())]
    for paragraph in paragraphs:
        lines += ["", *textwrap.wrap(paragraph, 90, break_on_hyphens=False)]
    if any("--" in line for line in lines):
        raise Mistake(f"the help of {name} has two hyphens in a row, which XML forbids")
    yield from ["<!--", *(f"  {line}".rstrip() for line in lines), "-->"]


def indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}".rstrip() for line in lines)


def describe_option(option: Field) -> str:
    head = f"{option.name} ({'; '.join([OPTION_TYPES[option.kind], *constraints(option)])})"
    return sentence(f"{head}: {option.description}" if option.description else head)


def describe_options(method: Method) -> str:
    if "options-of" in method.node:
        return f"As for {method.node['options-of']}."
    return sentence(method.node.get("raw-options") or
                    " ".join(map(describe_option, method.options)) or "None")


def describe_argument(argument: Node) -> str:
    notes = [argument["description"]] if "description" in argument else []
    if "schema" in argument:
        notes.append(f"See the type {argument['schema']} in croft-api(7)")
    return " ".join(map(sentence, notes))


def format_method(method: Method) -> Iterator[str]:
    options = {"type": "a{sv}", "description": describe_options(method)}
    inputs = method.node.get("arguments", {}) | {"options": options}
    outputs = method.node.get("results", {})
    caller = ["For the administrator."] if method.node["action"] == "administer" else []
    yield from comment(method.name,
                       {name: describe_argument(each) for name, each in (inputs | outputs).items()},
                       [" ".join(method.paragraphs + caller)])
    yield f'<method name="{method.name}">'
    for direction, arguments in (("in", inputs), ("out", outputs)):
        for name, each in arguments.items():
            yield f'  <arg name="{name}" type="{each["type"]}" direction="{direction}"/>'
    yield "</method>"


def format_members(interface: Node, methods: list[Method]) -> Iterator[str]:
    if "properties" in interface:
        yield ('<annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal"'
               ' value="false"/>')
    for method in methods:
        yield from format_method(method)
    for name, signal in interface.get("signals", {}).items():
        arguments = signal.get("arguments", {})
        yield from comment(name, {key: describe_argument(each) for key, each in arguments.items()},
                           [signal["description"]])
        yield f'<signal name="{name}">'
        yield from (f'  <arg name="{key}" type="{each["type"]}"/>'
                    for key, each in arguments.items())
        yield "</signal>"
    for name, each in interface.get("properties", {}).items():
        yield f"<!-- {name}: {sentence(each['description'])} -->"
        yield f'<property name="{name}" type="{each["type"]}" access="read"/>'


def document(description: Description, file: str) -> str:
    lines = [HEAD]
    for name, interface in description.interfaces.items():
        if interface["file"] != file:
            continue
        lines += indented(comment(f"{SERVICE}.{name}", {"short_description": interface["summary"]},
                                  interface["description"]))
        lines.append(f'  <interface name="{SERVICE}.{name}">')
        own = [each for each in description.methods if each.interface == name]
        lines += indented(indented(format_members(interface, own)))
        lines.append("  </interface>")
    return "\n".join([*lines, "</node>\n"])
