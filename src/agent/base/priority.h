/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A freeze, a thaw and a new time each give systemd chores, just when a copy's first command is
 * waiting for the processor. So for a moment systemd gets only the time that nobody else wants.
 */
#pragma once

#include <stdbool.h>

void priority_init(void);

/* Until a moment after the last call, or after the thaw. */
void priority_lower_systemd(void);
void priority_pump(bool frozen);

/* While it holds, no other process takes our processor. Only for a call that does not block. */
void priority_set_realtime(bool hold);
