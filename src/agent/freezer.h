/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Stops everything in the guest but the agent and systemd, for as long as it is being copied. */
#pragma once

#include <stdbool.h>

bool freezer_is_frozen(void);
void freezer_thaw(void);
