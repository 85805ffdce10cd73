#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""The template has the code's messages, and each translation has them all."""

import tap
from tap import assert_same
from tree import SCRATCH, SOURCE, find, read, run


def messages(path):
    return find(r'^msgid(?:_plural)? ((?:".*"\n)+)', run("msgcat", "--no-wrap", path).stdout)


def test_the_template_is_current():
    """If it is not: ./autogen.sh, then make -C po update-po."""
    [options] = find(r"^XGETTEXT_OPTIONS = (.*)", read("po/Makevars"))
    run("xgettext", *options.split(), f"--output={SCRATCH}/now.pot", *SOURCE.glob("src/**/*.[ch]"))
    assert_same(code=messages(SCRATCH / "now.pot"), template=messages(SOURCE / "po/croft.pot"))


def test_each_translation_is_whole_and_keeps_the_placeholders():
    languages = find(r"^\w+", read("po/LINGUAS"))
    assert_same(linguas=languages, files=[path.stem for path in SOURCE.glob("po/*.po")])
    for language in languages:
        run("msgcmp", SOURCE / f"po/{language}.po", SOURCE / "po/croft.pot")
        run("msgfmt", "--check-format", "--output=/dev/null", SOURCE / f"po/{language}.po")


tap.run(globals())
