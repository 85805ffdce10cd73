#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
echo "The builder has no verb $1" >&2
exit 2
