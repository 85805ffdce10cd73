/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Copies of a sandbox that carry on from where it is. */
#pragma once

#include "api/limits.h"
#include "machine/records/sandboxes.h"

typedef struct {
    const char *name; /* or NULL */
    gint64 count;
    gboolean disk_only;
    gboolean isolated;
    gboolean no_env;
    GTimeSpan ttl;          /* 0 is never, and CROFT_SPAN_UNCHANGED the parent's deadline */
    GTimeSpan delete_after; /* 0 is never */
    const struct CroftIdempotency *idempotency; /* or NULL */
} CroftForkRequest;

/*
 * Returns all the copies, or makes none. The parent's lock is released as soon as it has been
 * copied.
 */
GPtrArray *croft_sandbox_fork(CroftSandbox *parent, const CroftForkRequest *request,
                              GTimeSpan *paused_for, GError **error);
