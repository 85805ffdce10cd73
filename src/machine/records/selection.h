/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sandboxes, of all owners, that the service's own work goes through. */
#pragma once

#include "machine/base/host.h"

/* A sandbox is "up" unless it is stopped or has failed. */
typedef enum {
    CROFT_SELECT_UP,
    CROFT_SELECT_RUNNING,
    CROFT_SELECT_RUNNING_OR_SUSPENDED,
    CROFT_SELECT_STARTING_OR_STOPPING,
    CROFT_SELECT_STOPPING_FOR_MEMORY,
    CROFT_SELECT_STOPPED,
    CROFT_SELECT_WITH_MACHINE,
    CROFT_SELECT_WITH_CAUSE,
    CROFT_SELECT_UP_OR_SAVED_BY_HOST, /* by owner, and the last used first */
    CROFT_SELECT_OVER_BUDGET,
    /* By their times alone, so these are only candidates. One may appear twice. */
    CROFT_SELECT_DUE_FOR_DELETION,
    CROFT_SELECT_DUE_FOR_STOP,
    CROFT_SELECT_ONE_TIMED_DELETION, /* any one that has a lease or a time of deletion */
    CROFT_N_SELECTIONS
} CroftSelection;

typedef struct {
    const char *id;
    gint64 owner;
    const char *machine;
    gint64 last_activity;
    gboolean is_up;
    gboolean is_running;
} CroftSandboxSummary;

/* Returns a CroftSandboxSummary of each. */
GPtrArray *croft_records_select(CroftHost *host, CroftSelection selection, GError **error);
