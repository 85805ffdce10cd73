#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
solved() {
    [[ $(cat /etc/shop/shop.conf /etc/shop/pages/home.txt) == $'currency = EUR\nrelease = 7\nWelcome' ]]
}

if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
