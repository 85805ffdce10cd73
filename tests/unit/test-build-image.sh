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
expect_of_text 'an empty file' 'Distribution is missing' ''
expect_of_text 'no section' 'recipe:1: a recipe starts with [Image]' 'Suite=bookworm\n'
expect_of_text 'an unknown key' 'recipe:3: unknown key Package' '[Image]\n\nPackage=git\n'
expect_of_text 'a line with no value' 'recipe:2: expected KEY=VALUE' '[Image]\ngit\n'
expect_of_text 'a bad package' "recipe:2: '--purge' is not a package" '[Image]\nPackages=jq --purge'
expect_of_text 'a bad suite' 'recipe:2: Suite is a codename' '[Image]\nSuite=../x\n'
truncate -s 2M "$work/huge"
expect 'a huge file' 'at most 1 MiB' "$work/huge"
expect_of_text 'a bad distribution' 'recipe:2: Distribution is debian-12' '[Image]\nDistribution=arch'
expect_of_text 'a bad condition' "recipe:2: unknown condition 'debian'" '[Image]\n[If debian]'
expect_of_text 'a missing parent' 'recipe:2: nosuch is neither' '[Image]\nFrom=nosuch'
expect_of_text 'a flag for npm' "'--prefix=/' is not a package" '[Image]\nNpm=--prefix=/'
expect_of_text 'a flag for pip' "'--target=/' is not a package" '[Image]\nPip=--target=/'
expect_of_text 'a channel for conda' "'other::uv' is not a package" '[Image]\nConda=other::uv'

# plan TITLE PATTERN ARGUMENT...: the pattern is matched against the plan, on one line.
plan() {
    local output
    count=$((count + 1))
    output=$("$builder" --dry-run "${@:3}" 2>&1 | tr '\n' '|')
    if [[ $output =~ $2 ]]; then echo "ok $count - $1"; else echo "not ok $count - $1: $output"; fi
}

printf '%s\n' '[Image]' From=b '[If debian-13]' Run=new '[If !debian-13]' Run=old '[Image]' \
    Distribution=debian-13 >"$work/a.recipe"
printf '%s\n' '[Image]' 'From=a base' Run=parent >"$work/b.recipe"
printf '%s\n' '[Image]' From=base Packages=mine >"$work/base.recipe"
plan 'recipes that name each other count once, parents first' \
    '^Suite=trixie\|Packages=python3 .* mine .*Npm=\|.*Run=parent\|Run=new\|$' "$work/a.recipe"
plan 'the flag wins over the recipe' '^Suite=bookworm.*Run=parent\|Run=old\|$' \
    --distribution debian-12 "$work/a.recipe"
plan 'full, on Debian 12' '^Suite=bookworm.* docker.io .* chromium .* rustc-web .*Npm=pnpm bun\|' full
plan 'full, on Debian 13' '^Suite=trixie.* docker-buildx .* rustc ' --distribution=debian-13 full
plan 'Ubuntu has a kernel of its own' '^Suite=noble.* linux-image-virtual\|' \
    --distribution=ubuntu-24.04 full
plan 'code has base, and packages from pip' ' nodejs .*Pip=ipykernel<7 .*pandas' code
plan 'the agents are an option' 'Npm=pnpm bun @anthropic-ai/claude-code @openai/codex\|' full-agents

# sources TITLE PATTERN [ORIGIN]: on a machine whose apt has the lists of one archive, or of none.
sources() {
    local output apt=$work/apt-$count
    count=$((count + 1))
    mkdir -p "$apt"/{etc/apt/{apt.conf,preferences}.d,var/lib/apt/lists/partial,var/cache/apt,archive}
    echo 'Package: any' >"$apt/archive/Packages"
    printf '%s\n' "Origin: ${3-}" "Label: ${3-}" "Date: $(date -uR)" SHA256: \
        " $(sha256sum <"$apt/archive/Packages" | cut -d ' ' -f 1) 13 Packages" >"$apt/archive/Release"
    echo "deb [trusted=yes] copy:$apt/archive ./" >"$apt/etc/apt/sources.list"
    echo "Dir \"$apt\"; Dir::State::status \"/dev/null\";" >"$apt/config"
    [[ -z ${3-} ]] || APT_CONFIG=$apt/config apt-get update &>/dev/null
    output=$(APT_CONFIG=$apt/config "$builder" --sources bookworm 2>&1 | tr '\n' '|')
    if [[ $output =~ $2 ]]; then echo "ok $count - $1"; else echo "not ok $count - $1: $output"; fi
}

public='deb \[signed-by=[^]]*debian-archive-keyring.gpg\] http://deb.debian.org/debian'
sources "Debian's own mirror is used" '^deb copy:[^ ]*/archive/ bookworm main\|' Debian
sources "on Ubuntu, the public archive is used with Debian's keys" \
    "^$public bookworm main\|$public bookworm-updates main\|$public-security bookworm-security" Ubuntu
sources 'without lists, no mirror is guessed' 'run apt-get update'

echo "1..$count"
