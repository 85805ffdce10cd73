# SPDX-License-Identifier: LGPL-2.1-or-later
# What the scripts in this folder share.
# shellcheck shell=bash

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
readonly top cache=/var/cache/croft-testhost
REMINDER_SECONDS=20
export PATH="$PATH:/usr/sbin:/sbin"
umask 022

say() { printf '%s\n' "$*" >&2; }

fail() {
    say "${0##*/}: $*"
    exit 1
}

need_root() {
    ((EUID == 0)) || fail "this needs root: run it with sudo"
}

# Some virtual machines have a /dev/kvm without these flags, and guests hang on it.
kvm_is_usable() {
    grep -qwE 'vmx|svm' /proc/cpuinfo && [[ -c /dev/kvm ]] && (: <>/dev/kvm) 2>/dev/null
}

minutes_since() { printf '%d:%02d' $(((SECONDS - $1) / 60)) $(((SECONDS - $1) % 60)); }

# timed WHAT COMMAND...: says when it begins and ends, and in between that it still runs.
# In whole lines, since several may run at once, and into a pipe.
timed() {
    local started=$SECONDS alive status
    say "$1"
    # This ends with the pipe, so it cannot outlive a shell that exits or is killed.
    exec {alive}> >(while read -rt $REMINDER_SECONDS || (($? > 128)); do
        say "$1: $(minutes_since "$started") so far"
    done)
    "${@:2}" {alive}>&-
    status=$?
    exec {alive}>&-
    ((status != 0)) || say "$1: done in $(minutes_since "$started")"
    return $status
}

# logged LOG COMMAND...: keeps the output in LOG, and shows its end if the command fails.
# "set -e" does not reach into a function that is run this way.
logged() {
    local log=$1 status=0
    shift
    "$@" >"$log" 2>&1 </dev/null || status=$?
    if ((status != 0)); then
        tail -n 60 "$log" >&2
        say "The whole log is $log"
    fi
    return "$status"
}

# detach COMMAND...: starts what outlives its caller, and must not keep that caller's locks or pipes.
detach() (
    for path in "/proc/$BASHPID"/fd/*; do
        fd=${path##*/}
        ((fd <= 2 || fd == 255)) || exec {fd}>&-
    done
    exec setsid --fork "$@" </dev/null
)

# Mirrors the checkout in a folder, so that root leaves no files in the user's own. Only what
# changed gets a new time, and what the build made there stays.
copy_sources() {
    mkdir -p "$1"
    { sed -n 's/^!/+ /p' "$top/.gitignore" && grep -v '^!' "$top/.gitignore" && echo /.git; } |
        rsync --recursive --links --perms --chmod=go+rX --checksum --delete --exclude-from=- \
            "$top/" "$1/"
}

compiler() {
    if command -v ccache >/dev/null; then echo 'ccache gcc'; else echo gcc; fi
}

this_suite() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

check_suite() {
    [[ $1 =~ ^[a-z]+$ ]] || fail "a suite is a codename of Debian's, such as trixie"
}

# Of the files, or of standard input.
# shellcheck disable=SC2120
digest() { cat "$@" | sha256sum | cut -c 1-16; }

# cached PATH WHAT COMMAND...: has the command make the path, unless another caller already has.
cached() (
    mkdir -p "$cache/logs"
    exec 8>"$cache/logs/${1##*/}.lock"
    flock --nonblock 8 || timed "Waiting for another build of $2" flock 8
    [[ -e $1 ]] || timed "Building $2" logged "$cache/logs/${1##*/}.log" "${@:3}" ||
        fail "could not build $2"
    touch "$1"
)

# bootstrap SUITE FOLDER PACKAGES [MMDEBSTRAP-OPTION...]: makes a minimal Debian, whole or not at all.
bootstrap() (
    # mmdebstrap names a pipe of its own to sh, which takes only descriptors below 10.
    exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
    rm -rf --one-file-system "$2.new" &&
        "$top/images/croft-build-image" --sources "$1" |
        mmdebstrap --mode=root --variant=minbase --format=directory --dpkgopt=force-unsafe-io \
            --include="$3" "${@:4}" "$1" "$2.new" - &&
        mv "$2.new" "$2"
)
