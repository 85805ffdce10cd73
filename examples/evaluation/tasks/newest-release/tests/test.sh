#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
solved() {
    [[ $(readlink -f /opt/app/current) == /opt/app/releases/1.10.1 ]]
}

if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
