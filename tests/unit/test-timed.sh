#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# What ./try and the test host say of their steps, into a pipe.
set -u
count=0

# expect TITLE PATTERN SCRIPT: reading to the end also shows that nothing is left holding the pipe.
expect() {
    local output
    count=$((count + 1))
    output=$(bash -ec ". \"\$CROFT_SOURCE_DIR/tools/lib.sh\"; REMINDER_SECONDS=0.1; $3" 2>&1 |
        timeout 10 tr '\n' '|') || output+=' and the pipe stayed open'
    if [[ $output =~ $2 ]]; then echo "ok $count - $1"; else echo "not ok $count - $1: $output"; fi
}

expect 'a step has a start, reminders and an end' \
    '^Work\|(Work: 0:0. so far\|)+Work: done in 0:0[1-9]\|' 'timed Work sleep 1'
expect 'a failure keeps its status, and is not called done' '^Work\|[^d]*status 7\|[^d]*$' \
    'timed Work sh -c "exit 7" || echo status $?'
expect 'a failure inside a function ends the script' '^Work\|(Work: 0:0. so far\|)*$' \
    'work() { false; echo went on; }; timed Work work'
expect 'minutes and seconds' '^10:0[5-9]$' 'SECONDS=700; minutes_since 95'

echo "1..$count"
