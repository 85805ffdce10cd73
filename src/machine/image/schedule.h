/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which build runs next. */
#pragma once

#include <glib.h>

typedef enum {
    CROFT_PHASE_NEW, /* it has yet to be told what to do */
    CROFT_PHASE_QUEUED,
    CROFT_PHASE_RUNNING,
    CROFT_PHASE_ENDED,
} CroftBuildPhase;

typedef struct {
    gint64 owner;
    gboolean is_pull;
    CroftBuildPhase phase;
} CroftScheduled;

/*
 * The index of the next to run among @builds, which are oldest first, or -1. That is the oldest of
 * the owner who has the fewest running. Pulls have a queue of their own, since creates wait for
 * them. Each queue runs @at_once, but an owner with none running never waits for others' builds,
 * which can take hours.
 */
gssize croft_schedule_choose(const CroftScheduled *builds, gsize count, gint64 at_once);
