/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What happens to sandboxes because time passes: idle stops, deadlines, leases and deletions. */
#pragma once

#include "machine/records/sandboxes.h"

#define CROFT_TTL_MAX (30 * G_TIME_SPAN_DAY)
#define CROFT_DELETE_AFTER_MAX (3650 * G_TIME_SPAN_DAY)
#define CROFT_SPAN_UNCHANGED (-1)

typedef struct CroftTimers CroftTimers;

CroftTimers *croft_timers_start(CroftHost *host);
void croft_timers_stop(CroftTimers *timers);

/* Each span counts from now; 0 is never. */
typedef struct {
    GTimeSpan idle_stop;
    GTimeSpan ttl;
    GTimeSpan delete_after;
    GVariant *labels; /* in place of all it has, unless NULL */
} CroftChanges;

/* Needs no turn. */
CROFT_MUST_USE gboolean croft_sandbox_update(CroftHost *host, const char *id,
                                             const CroftChanges *changes, GError **error);
