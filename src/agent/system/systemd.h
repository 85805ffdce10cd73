/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The guest's systemd: its boot, its shutdown, and the services that wait for an identity. */
#pragma once

#include <signal.h>

#include "agent/transport/stream.h"

#define SYSTEMD_SIGNAL_POWER_OFF (SIGRTMIN + 4)
#define SYSTEMD_RUN_UNITS "/run/systemd/system"

/*
 * Before systemd starts: makes the services that a user added skip their start until the sandbox
 * has its name and variables. A condition, unlike an ordering, lets the boot finish without them.
 */
void systemd_hold_units(void);

/* Starts those that were skipped, in the background. Only the first call does anything. */
void systemd_release_units(void);

bool systemd_wait_for_boot(Stream *stream, CroftFields request, Failure *failure);
bool systemd_power_off(Stream *stream, CroftFields request, Failure *failure);
