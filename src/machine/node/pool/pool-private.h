/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What pool.c, which hands machines out, shares with refill.c, which puts them in. */
#pragma once

#include "machine/node/pool/pool-limits.h"
#include "machine/node/pool/pool.h"
#include "machine/node/pool/template.h"

typedef enum {
    CROFT_POOL_READY,
    CROFT_POOL_BLANK,
    CROFT_N_POOL_QUEUES
} CroftPoolQueueKind;

typedef struct {
    GQueue machines;
    guint coming; /* being made now */
    gint64 minimum;
    gint64 extra; /* grows with each miss, and falls back with time */
    gint64 changed_at;
} CroftPoolQueue;

struct CroftPool {
    CroftPools *pools;
    char *label;
    CroftStoreItem *source;
    char *memory_id;
    gboolean blanks_only;

    GMutex building; /* held while the template is obtained */

    /* Under the lock of the pools. The template does not change once it is there. */
    CroftTemplate template;
    gboolean has_template;
    char *failure; /* why there is no fast path */
    gboolean retired;
    gboolean template_coming;
    guint failed_refills; /* in a row */
    gint64 retry_at;
    gint64 wanted_at;
    gint64 prefetch_at; /* until then, the template is taken to be in the page cache */
    CroftPoolQueue queues[CROFT_N_POOL_QUEUES];
};

struct CroftPools {
    CroftHost *host;
    CroftPoolLimits limits;
    GThread *planner;
    GThreadPool *refillers;

    GMutex lock; /* guards the fields below */
    GCond changed;
    GCond refilled;
    guint refills; /* under way */
    GPtrArray *all;
    CroftPool *default_pool; /* one of all, or NULL */
    gboolean review;
    gboolean stopping;
    gint64 refill_at; /* refills wait until then, to leave the processors to a new sandbox */
};

CroftPool *croft_pool_ref(CroftPool *pool);
gint64 croft_pool_target(const CroftPool *pool, CroftPoolQueueKind kind);
CROFT_MUST_USE gboolean croft_pool_obtain_template(CroftPool *pool, GError **error);

/* Notes that clones do not work, unless @error is transient. Returns whether it did. */
gboolean croft_pool_note_failure(CroftPool *pool, const GError *error);

/* With the lock held. */
void croft_pool_retire_locked(CroftPool *pool);
