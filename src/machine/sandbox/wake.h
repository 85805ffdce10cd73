/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Use by other sandboxes. One thread tells croft-networkd which stopped sandboxes use would wake
 * (its "sleepers"), and asks it which sandboxes their peers have used. It starts over from the
 * records whenever either service starts.
 */
#pragma once

#include "machine/records/sandboxes.h"

/* Both from the main loop's thread. */
void croft_wake_start(CroftHost *host);
void croft_wake_stop(void);

/* The sandbox is gone, or its state, cause, name or networks have changed. Any thread may call. */
void croft_wake_note_change(const char *id);

gboolean croft_wake_is_sleeper(const CroftSandbox *sandbox);
