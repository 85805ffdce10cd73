/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scheduling: keeps other processes from delaying the work that a caller is waiting for. */
#pragma once

#include <stdbool.h>

void priority_init(void);

/*
 * A freeze, a thaw and a clock change each give systemd work, just when a copy's first command
 * needs the processor. So systemd gets the lowest priority, until a second after the last call
 * and for as long as the guest is frozen.
 */
void priority_lower_systemd(void);
void priority_pump(bool frozen);

/* A real-time agent is not preempted. Only for a call that does not block. */
void priority_set_realtime(bool realtime);
