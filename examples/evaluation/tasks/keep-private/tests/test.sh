#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
solved() {
    [[ $(id -un) == analyst && $(stat -c '%u %a' /home/analyst/notes.txt) == '1500 600' ]]
}

if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
