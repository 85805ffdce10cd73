# SPDX-License-Identifier: LGPL-2.1-or-later
"""interface-to-rst.py XML OUTPUT: the man page of a D-Bus service, from the comments in its XML.

An interface, member or argument that has no description is an error.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element


@dataclass
class Comment:
    tags: dict[str, str]
    paragraphs: list[str]


def escape(text: str) -> str:
    return re.sub(r"([\\*`|_])", r"\\\1", " ".join(text.split()))


def parse_comment(name: str, text: str) -> Comment:
    """The form is gdbus-codegen's: "NAME:", a line for each "@tag: text", then paragraphs."""
    subject, _, rest = text.strip().partition(":")
    tag_line = re.compile(r"^[ \t]*@(\w+):(.*)$", re.MULTILINE)
    paragraphs = [escape(part) for part in re.split(r"\n\s*\n", tag_line.sub("", rest))
                  if part.strip()]
    if subject != name or not paragraphs:
        raise ValueError(f"{name} has no description")
    return Comment({tag: escape(value) for tag, value in tag_line.findall(rest)}, paragraphs)


def described(parent: Element) -> Iterator[tuple[Element, Comment]]:
    text = ""
    for child in parent:
        if not isinstance(child.tag, str):
            text = child.text or ""
        elif child.tag != "annotation":
            yield child, parse_comment(child.attrib["name"], text)
            text = ""


def format_member(member: Element, comment: Comment) -> Iterator[str]:
    name = member.attrib["name"]
    arguments = member.findall("arg")
    results = [each for each in arguments if each.get("direction") == "out"]

    def listed(chosen: list[Element]) -> str:
        return ", ".join(f"{each.attrib['type']} *{each.attrib['name']}*" for each in chosen)

    if member.tag == "property":
        term = f"property {member.attrib['type']} **{name}**"
    else:
        term = f"**{name}**\\({listed([each for each in arguments if each not in results])})"
        term = f"signal {term}" if member.tag == "signal" else term
        term += f" -> {listed(results)}" if results else ""
    yield term + "\n    " + "\n\n    ".join(comment.paragraphs)
    for argument in (each.attrib["name"] for each in arguments):
        if argument not in comment.tags:
            raise ValueError(f"{argument} of {name} has no description")
        yield f"    *{argument}*\n        {comment.tags[argument]}"


def heading(text: str, mark: str) -> str:
    return f"{text}\n{mark * len(text)}"


def format_page(path: Path) -> Iterator[str]:
    builder = ElementTree.TreeBuilder(insert_comments=True)
    node = ElementTree.parse(path, ElementTree.XMLParser(target=builder)).getroot()
    yield heading(path.stem, "#")
    yield heading("a D-Bus service of Croft", "~")
    yield ":Manual section: 5\n:Manual group: Croft"
    yield heading("INTERFACES", "=")
    for interface, comment in described(node):
        yield heading(interface.attrib["name"], "-")
        yield comment.tags["short_description"] + "."
        yield from comment.paragraphs
        for member, member_comment in described(interface):
            yield from format_member(member, member_comment)
    yield heading("SEE ALSO", "=")
    yield r"**busctl**\(1), **croft-machined**\(8), **croft-snapshotd**\(8)"


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_text("\n\n".join(format_page(Path(sys.argv[1]))) + "\n")
    except (OSError, ValueError, ElementTree.ParseError) as error:
        sys.exit(f"{sys.argv[1]}: {error}")
