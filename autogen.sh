#!/bin/sh
# Prepares a git checkout for ./configure.
set -eu
cd "$(dirname "$0")"
grep -rlE '\bN?_\(|ngettext ?\(' --include='*.c' --include='*.h' src | LC_ALL=C sort >po/POTFILES.in
autoreconf --install
