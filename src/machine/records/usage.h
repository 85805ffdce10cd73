/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The spans for which sandboxes ran. The triggers of schema.c open and close them. */
#pragma once

#include "machine/records/owners.h"
#include "machine/records/usage-copies.h"

#define CROFT_USAGE_AGE_MAX (400 * G_TIME_SPAN_DAY)

typedef struct {
    const CroftOwner *owner; /* NULL for all */
    gint64 from, to;
    const char *by;      /* sandbox, label or owner */
    const char *label;   /* for by label */
    GVariant *labels;    /* or NULL */
    const char *sandbox; /* a name or an id, or NULL */
    const char *cursor;  /* or NULL */
    gint64 limit;
} CroftUsageQuery;

typedef struct {
    const char *key;
    const char *name;
    double seconds;
    double cpu_seconds;
    double memory_gib_seconds;
    double cost;
} CroftUsageSum;

/* The total, then the sums whose keys follow @after: one more than the limit, if there are more. */
GPtrArray *croft_records_sum_usage(CroftHost *host, const CroftUsageQuery *query, const char *after,
                                   GError **error);

/* The same from a copy, for the owner with that name or, for NULL, for all. */
GPtrArray *croft_records_sum_copied_usage(CroftHost *host, const CroftUsageCopy *copy,
                                          const char *owner, const CroftUsageQuery *query,
                                          const char *after, GError **error);

/* In the transaction that changed a sandbox's labels: from now on it accrues under the new ones. */
CROFT_MUST_USE gboolean croft_usage_note_labels(CroftHost *host, const char *sandbox,
                                                GError **error);

/*
 * For a sandbox whose machine ended while no croft-machined watched: it pays until the last
 * croft_records_note_alive().
 */
CROFT_MUST_USE gboolean croft_usage_cut_short(CroftHost *host, const char *sandbox, GError **error);

/* Makes the settings' prices those from now on. */
CROFT_MUST_USE gboolean croft_usage_apply_prices(CroftHost *host, GError **error);

CROFT_MUST_USE gboolean croft_usage_prune(CroftHost *host, int most, GError **error);
