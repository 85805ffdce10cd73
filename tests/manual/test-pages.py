#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""The man pages say what the code has, and nothing that it lacks."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

import tap
from tap import assert_none, assert_same
from tree import BUILD, SOURCE, find, flags, read, run, verbs

FLAG = r"``(--?[A-Za-z][a-z-]*)``"
COMMANDS = ("croft", "croftctl")
SERVICE_SOURCES = {"Cluster1": "cluster", "Machine1": "machine", "Network1": "network",
                   "Proxy1": "proxy", "Snapshot1": "snapshot"}
INTERFACES = {*SOURCE.glob("dbus/*.xml"), *BUILD.glob("dbus/*.xml")}


def installed(kind):
    return {Path(each).name for each in os.environ[f"CROFT_INSTALLED_{kind}"].split()}


def page(name):
    return read(f"man/{name}.rst")


def all_pages():
    return read("man/*.rst")


def entries(program):
    """Each verb's terms, with what is indented under them."""
    term = {"croft": r"(?:^|, )\*\*([a-z -]+)\*\*",
            "croftctl": r"^([a-z]+(?: [a-z-]+)?)\b"}[program]
    found = {}
    for head, body in find(r"^(\S.*)\n((?:    .*\n|\n(?=    ))+)", page(f"{program}.1")):
        for verb in find(term, head) if body[0] == " " else []:
            found[verb] = found.get(verb, "") + f"{head}\n{body}"
    return found


def accepts(program, verb, flag):
    """--help ends a verb as soon as its flags are read."""
    words = [program, *verb.split(), flag, "value", "--help"]
    if program == "croftctl":
        return flag in (*flags(program, verb), *flags(program, verb).values())
    return run(*words, check=False).returncode == 0


def test_verbs_of_croft():
    hidden = find(r'\{"([a-z -]+)",[^{}]*\.is_hidden = TRUE', read("src/croft/main.c"))
    assert_same(croft=verbs("croft") + hidden, its_page=entries("croft"))


def test_verbs_of_croftctl():
    assert_same(croftctl=verbs("croftctl"), its_page=entries("croftctl"))


def test_each_flag_is_described_with_its_verb():
    def faults(program):
        described = entries(program)
        shared = set.intersection(*(set(flags(program, verb)) for verb in verbs(program)))
        anywhere = find(FLAG, page(f"{program}.1"))
        for verb in verbs(program):
            text = described.get(verb, "")
            for other in find(r"flags of\s+\*\*([a-z ]+)\*\*", text):
                text += described[other]
            for long, short in flags(program, verb).items():
                in_entry = {long, short} & {*find(FLAG, text)}
                if (long not in anywhere or long not in shared and (
                        short and short not in anywhere or not in_entry)):
                    yield f"{program} {verb} {long}"

    assert_none(fault for program in COMMANDS for fault in faults(program))


def test_flags_that_help_leaves_out_are_described():
    hidden = find(r'\{"([a-z-]+)", [^,]+, [A-Z_| ]*FLAG_HIDDEN', read("src/croft*/**/*.c"))
    assert hidden
    assert_none(name for name in hidden if f"``--{name}``" not in read("man/croft*.1.rst"))


def test_each_verb_takes_the_flags_of_its_entry():
    def faults(program):
        for verb, text in entries(program).items():
            terms = find(r"^\S.*|^    \S.*(?=\n        )", text)
            for flag in set(find(FLAG, "\n".join(terms))):
                known = flags(program, verb)
                if flag not in (*known, *known.values()) and not accepts(program, verb, flag):
                    yield f"{program} {verb} {flag}"

    assert_none(fault for program in COMMANDS for fault in faults(program))


def test_no_page_speaks_of_a_flag_that_is_gone():
    code = read("src/croft*/**/*.c", "src/mcp/verb.c")
    known = {"--version", "--help", "--complete"}
    entry = r"""\{"([a-z-]+)", (?:0|'(.)'), [^,]+,\s+(?:G_OPTION_ARG|TEXT)"""
    for long, short in find(entry, code):
        known |= {f"--{long}", f"-{short}"}
    assert_none(set(find(FLAG, read("man/croft*.1.rst", "man/croft-provider.5.rst"))) - known)


def test_flags_of_the_image_builder():
    labels = find(r"^ +(?:[^ ]+:-[a-z-]+ \| )*[^ ]+:(--[a-z-]+)\)",
                  read("images/croft-build-image"))
    assert_same(code=labels, its_page=find(FLAG, page("croft-build-image.8")))


def test_commands_of_the_edge():
    assert_same(code=find(r'g_str_equal\(argv\[1\], "(\w+)"', read("src/edge/main.c")),
                its_page=find(r"^([a-z]+)\b.*\n    ", page("croft-edge.8")))


def keys(name):
    terms = find(r"^([A-Z]\w*=.*)\n    ", page(name))
    return [key for term in terms for key in term.split(", ")]


def test_settings_and_their_defaults():
    table = find(r'\{"(\w+)",\s+\w+,\s+AT\([^)]*\),\s+"([^"]*)"', read("src/common/settings*.c"))
    assert_same(code=map("=".join, table), its_page=keys("croft.conf.5"))


def test_keys_of_a_provider():
    assert_same(code=find(r'^ +\{"([A-Z]\w+)", ["A-Z]', read("src/croft/agents/provider.c")),
                its_page=[key.rstrip("=") for key in keys("croft-provider.5")])


def test_keys_of_a_recipe():
    assert_same(code=find(r"^    ([A-Z][a-z]+)\)", read("images/croft-build-image")),
                its_page=[key.rstrip("=") for key in keys("croft-build-image.8")])


def test_variables_of_the_client():
    section = re.search(r"\nENVIRONMENT\n=+\n(.*?)\n=+\n", page("croft.1"), re.DOTALL)[1]
    assert_same(code=find(r'"(CROFT_[A-Z_]+)"', read("src/client/*.c")),
                its_page=find(r"``(CROFT_[A-Z_]+)``", section))


def test_polkit_actions():
    assert_same(policy=find(r'<action id="(.*)"', read("polkit/*.policy")),
                its_page=find(r"^\*(org\.croft\.[a-z-]+)\*$", page("croft-machined.8")))


def test_each_page_is_installed():
    written = [path.stem for path in SOURCE.glob("man/*.rst") if path.name.startswith("croft")]
    generated = [f"{path.stem}.5" for path in INTERFACES] + ["croft-api.7"]
    assert_same(sources=written + generated, installation=installed("PAGES"))


def test_each_program_has_a_page():
    libraries = {name for name in installed("PROGRAMS") if name.endswith(".so")}
    assert_same(programs=installed("PROGRAMS") - libraries,
                pages=[name[:-2] for name in installed("PAGES") if name[-1] in "18"])
    assert_none(name for name in libraries if name not in all_pages())


def test_each_unit_is_in_a_page_that_it_points_to():
    def is_described(unit):
        named = find(r"man:([\w.-]+)\((\d)\)", read(f"units/{unit}.in"))
        pattern = re.escape(unit).replace("@", "@[A-Z]*")
        return any(find(pattern, page(f"{name}.{section}")) for name, section in named)

    assert_none(unit for unit in sorted(installed("UNITS")) if not is_described(unit))


def test_each_unit_that_is_named_exists():
    named = find(r"(?<![\w-])croft[\w-]*(?:@\w*)?\.(?:service|socket|timer|target|slice)\b",
                 all_pages())
    in_guests = find(r"\bcroft[\w-]*\.(?:service|socket|slice)\b", read("src/agent/**/*.[ch]"))
    assert_same(pages={re.sub(r"@\w*", "@", unit) for unit in named} - {*in_guests},
                installation=installed("UNITS") - {*in_guests})


def test_each_page_that_is_named_exists():
    text = read("man/*.rst", "units/*.in", "src/**/*.c", "catalog/*.catalog", "tools/*-to-rst.py")
    named = find(r"\b((?:org\.)?croft[A-Za-z\d.-]*)(?:\*\*\\ ?)?\(([1578])\)", text)
    assert_same(references=map(".".join, named), installation=installed("PAGES"))


def test_the_catalogue_explains_each_notice():
    ids = dict(find(r'^#define (CROFT_NOTICE_\w+) "(.*)"', read("src/common/notice.h")))
    assert len(set(ids.values())) == len(ids)
    assert_same(header=ids, code=find(r"\bCROFT_NOTICE_\w+", read("src/**/*.c")))
    assert_same(header=ids.values(),
                catalogue=find(r"^-- ([0-9a-f]{32})\nSubject: ", read("catalog/croft.catalog")))


def test_versions_of_the_databases():
    def latest(path, first):
        migrations = re.search(r"migrations\[\] = \{(.*?)\n    NULL,", read(path), re.DOTALL)[1]
        return str(first - 1 + len(find(r"[\"\w],$", re.sub(r"(?s)/\*.*?\*/", "", migrations))))

    [first] = find(r"FIRST_VERSION (\d+)", read("src/machine/records/schema.h"))
    assert_same(code=[("machine", latest("src/machine/records/schema.c", int(first))),
                      ("store", latest("src/snapshot/store.c", 1)),
                      ("volume", latest("src/volume/fs.c", 1))],
                manual=find(r"^\| `(\w+)\.db`[^|]*\| (\d+) \|", read("docs/storage.md")))


def members(path, kinds):
    return [each.get("name") for each in ElementTree.parse(path).iter() if each.tag in kinds]


def test_each_member_of_an_interface_is_in_its_page():
    for path in INTERFACES:
        text = (BUILD / f"man/{path.stem}.5").read_text().replace("\\%", "")
        assert_same(interface=members(path, ("method", "signal", "property")),
                    its_page=find(r"^\.B (?:signal |property \S+ )?\\fB(\w+)\\fP", text))


def test_interfaces_are_those_that_the_services_implement():
    for service, folder in SERVICE_SOURCES.items():
        paths = [path for path in INTERFACES if path.name.startswith(f"org.croft.{service}.")]
        # The table of Machine1 is generated, so there the linker finds a handler that is missing.
        if service != "Machine1":
            bus_face = read(f"src/{folder}/**/bus.c", f"src/{folder}/bus/*.c",
                            f"src/{folder}/transport.c")
            handled = find(r'^    \{"([A-Z]\w+)",[^"]*\},$', bus_face) + find(
                r'g_str_equal\(method, "(\w+)"', bus_face)
            declared = [name for path in paths for name in members(path, ("method",))]
            assert_same(handlers=handled, interface=declared)
        # A property is a field of the description, which starts in lower case.
        assert_none(name for path in paths for name in members(path, ("signal", "property"))
                    if f'"{name.lower()}"' not in read(f"src/{folder}/**/*.c").lower())
    assert_same(tested=SERVICE_SOURCES,
                interfaces=[path.name.split(".")[2] for path in INTERFACES])


tap.run(globals())
