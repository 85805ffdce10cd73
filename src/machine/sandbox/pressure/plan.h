/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which sandboxes to stop when memory is short. This is arithmetic only. */
#pragma once

#include <glib.h>

#include "machine/node/pressure.h"

typedef struct {
    const char *id;
    gint64 bytes; /* what its stop frees in memory, and takes of the disk */
    GTimeSpan idle;
    gboolean busy; /* it has a stream or a detached command */
} CroftCandidate;

/*
 * Moves those to be stopped to the front, and returns how many they are. The idlest come first.
 * Of the busy ones the largest do, so that the fewest are interrupted.
 */
guint croft_plan_stops(CroftCandidate *candidates, guint count, const CroftShortage *shortage);
