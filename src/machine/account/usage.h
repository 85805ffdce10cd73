/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* For how long sandboxes ran, and what that cost. The triggers of schema.c open and close spans. */
#pragma once

#include "machine/account/owner.h"

#define CROFT_USAGE_AGE_MAX (400 * G_TIME_SPAN_DAY)
#define CROFT_USAGE_PAGE_MAX 1000

/* The first moment, in UTC, of the month that is @later months after that of @time. */
gint64 croft_month_start(gint64 time, int later);

/* An RFC 3339 time or a date, as the option @name gave it. */
CROFT_MUST_USE gboolean croft_usage_parse_time(const char *name, const char *text, gint64 *time,
                                               GError **error);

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

/* A floating a{sv}, as GetUsage gives it. */
GVariant *croft_usage_get(CroftHost *host, const CroftUsageQuery *query, GError **error);

/* In the transaction that changed a sandbox's labels: from now on it accrues under the new ones. */
CROFT_MUST_USE gboolean croft_usage_note_labels(CroftHost *host, const char *sandbox,
                                                GError **error);

/* Notes durably that what is accruing has lasted until now. */
CROFT_MUST_USE gboolean croft_usage_note_alive(CroftHost *host, GError **error);

/* For a sandbox whose machine ended while no croft-machined watched: it pays until that note. */
CROFT_MUST_USE gboolean croft_usage_cut_short(CroftHost *host, const char *sandbox, GError **error);

/* Makes the settings' prices those from now on. */
CROFT_MUST_USE gboolean croft_usage_apply_prices(CroftHost *host, GError **error);

CROFT_MUST_USE gboolean croft_usage_prune(CroftHost *host, int most, GError **error);
