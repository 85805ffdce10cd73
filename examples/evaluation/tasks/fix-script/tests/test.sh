#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
solved() {
    [[ $(total 2 3 37) == '42 metric tons' && $(total) == '0 metric tons' ]]
}

if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
