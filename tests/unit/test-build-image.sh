#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# How croft-build-image reads recipes. The output is a folder, so a good recipe gets only that far.
set -u
readonly builder=$CROFT_SOURCE_DIR/images/croft-build-image
readonly ACCEPTED='is not a regular file'
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
count=0

# expect TITLE MESSAGE RECIPE
expect() {
    local output status=0
    count=$((count + 1))
    output=$("$builder" "$3" "$work" 2>&1) || status=$?
    if ((status == 1)) && [[ $output == *"$2"* ]]; then
        echo "ok $count - $1"
    else
        echo "not ok $count - $1: status $status: $output"
    fi
}

# expect_of_text TITLE MESSAGE TEXT
expect_of_text() {
    printf '%b' "$3" >"$work/my recipe"
    expect "$1" "$2" "$work/my recipe"
}

expect 'a recipe is found by name' "$ACCEPTED" base
expect 'a missing recipe is named' 'nosuch is neither' nosuch
expect_of_text 'a byte-order mark, CRLF, spaces and no last newline' "$ACCEPTED" \
    '\xef\xbb\xbf[Image]\r\n\r\n; note\r\n Packages = g++, git\t jq \r\nSuite = bookworm'
expect_of_text 'an empty file' 'Suite is missing' ''
expect_of_text 'no section' 'recipe:1: a recipe starts with [Image]' 'Suite=bookworm\n'
expect_of_text 'an unknown key' 'recipe:3: unknown key Package' '[Image]\n\nPackage=git\n'
expect_of_text 'a line with no value' 'recipe:2: expected KEY=VALUE' '[Image]\ngit\n'
expect_of_text 'a bad package' "recipe:2: '--purge' is not a package" '[Image]\nPackages=jq --purge'
expect_of_text 'a bad suite' 'recipe:2: Suite is a codename' '[Image]\nSuite=../x\n'
truncate -s 2M "$work/huge"
expect 'a huge file' 'at most 1 MiB' "$work/huge"

echo "1..$count"
