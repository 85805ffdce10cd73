/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which sandboxes to stop when memory is short. This is arithmetic only. */
#pragma once

#include <glib.h>

/* To wake one sandbox, no other is stopped that was used more recently than this. */
#define CROFT_PLAN_IDLE_FOR_WAKE (10 * G_TIME_SPAN_SECOND)

typedef struct {
    const char *id;
    gint64 bytes; /* what its stop frees in memory, and takes of the disk */
    GTimeSpan idle;
    gboolean busy; /* it has a stream or a detached command */
} CroftCandidate;

/* The first three are bytes of memory to be freed, each counted from the present. */
typedef struct {
    gint64 urgent; /* for the host to be safe: worth any sandbox */
    gint64 wanted; /* for it to stay so a while: worth any that is not busy */
    gint64 wake;   /* for a sandbox to wake: worth the long idle, and only if they are enough */
    gint64 disk;   /* the room for saved memory */
} CroftShortage;

/*
 * Moves those to be stopped to the front, and returns how many they are. The idlest come first.
 * Of the busy ones the largest do, so that the fewest are interrupted.
 */
guint croft_plan_stops(CroftCandidate *candidates, guint count, const CroftShortage *shortage);
