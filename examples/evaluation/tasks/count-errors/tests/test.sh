#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
solved() {
    [[ $(cat /srv/site/count.txt) == 3 ]]
}

if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
