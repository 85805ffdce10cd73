# SPDX-License-Identifier: LGPL-2.1-or-later
# For the tests that run outside the test host, where pytest does not.
# shellcheck shell=bash
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib.sh"

readonly testhost=$top/tools/testhost

inside() { "$testhost" run "$@" </dev/null; }

# as USER COMMAND...
as() { inside runuser -u "$1" -- env --chdir=/ "${@:2}"; }

# Filters standard input with jq.
pick() { "$testhost" run jq -cr "$1"; }

# expect WHAT EXPECTED FOUND
expect() {
    [[ $3 == "$2" ]] || fail "$1: expected $2, found $3"
}

# expect_in WHAT PART FOUND
expect_in() {
    [[ $3 == *"$2"* ]] || fail "$1: expected $2 in $3"
}

# spare COMMAND...: with a second host as the one that these functions act on.
spare() { CROFT_TESTHOST=${CROFT_TESTHOST:-default}-spare "$@"; }

# in_harness PROGRAM: Python, with the tests' own modules.
in_harness() { inside env --chdir=/opt/croft/tests/system python3 -B -c "$1"; }

expect_nothing_runs() {
    expect "processes" "" "$(inside pgrep -l '^(croft|qemu)' || true)"
    expect "units" "" "$(inside systemctl list-units --no-legend --state=active,failed 'croft*')"
    expect "rules" "" "$(inside nft list tables | grep croft || true)"
}

# A guest of the host's own, under a profile that libvirt compiles.
expect_other_guests_start() {
    "$testhost" run virsh --quiet create --autodestroy /dev/stdin <<<"<domain type='kvm'>
        <name>other</name><memory unit='MiB'>64</memory><os><type arch='x86_64'>hvm</type></os>
        </domain>" || fail "the host's other guests do not start"
}

# A kernel parameter that adds a flag to /proc/cpuinfo, as a security update can.
restart_with_a_new_flag() {
    ! inside grep -qw pti /proc/cpuinfo || fail "the host has that flag already"
    CROFT_VM_KERNEL=pti=on "$testhost" restart
    inside grep -qw pti /proc/cpuinfo || fail "the host has no new flag"
}

# Gives alice some of everything that must last.
make_belongings() {
    local name
    for name in working resting; do
        as alice croft new $name -l test=belongings -e GIVEN=yes >/dev/null
        as alice croft exec $name -- "echo $name | tee note >/dev/shm/note"
        as alice croft exec $name --detach -- sleep 1d >/dev/null
    done
    as alice croft snapshot save resting kept --memory >/dev/null
    as alice croft stop resting >/dev/null
}

remove_belongings() {
    as alice croft rm -y -l test=belongings >/dev/null
    as alice croft snapshot rm -y kept >/dev/null
}

expect_belongings() {
    # shellcheck disable=SC2016
    local name probe='echo $(cat note /dev/shm/note) $GIVEN $(pgrep -cx sleep) $(curl -sS public.test)'
    expect "the one that ran" running "$(as alice croft show working | pick .state)"
    expect "the one that did not" stopped "$(as alice croft show resting | pick .state)"
    as alice croft resume resting >/dev/null
    for name in working resting; do
        expect "$name" "$name $name yes 1 public.test" "$(as alice croft exec $name -- "$probe")"
    done
    as alice croft stop resting >/dev/null
    as alice croft new copy --from kept -l test=belongings >/dev/null
    expect "the snapshot" "resting resting yes 1 public.test" "$(as alice croft exec copy -- "$probe")"
    as alice croft rm -y copy >/dev/null
}
