/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What happened, in order. The triggers of schema.c write all but the notices about budgets. */
#pragma once

#include "api/limits.h"
#include "machine/records/owners.h"

typedef struct {
    const CroftOwner *owner;
    gboolean all_owners;
    gint64 after;
    const char *sandbox; /* a name or an id, or NULL */
    gint64 limit;
    gboolean newest;
} CroftEventsQuery;

typedef struct {
    gint64 id;
    gint64 time;
    const char *type;
    const char *owner; /* a name */
    const char *sandbox;
    const char *snapshot;
    const char *name;
    const char *state;
    const char *previous;
    const char *reason;
    gboolean has_budget;
    double used;
    double budget;
    const char *host; /* in a cluster */
} CroftEventRecord;

/* No event has a higher id, and every later one will. It is -1 on failure. */
gint64 croft_events_get_last(CroftHost *host, GError **error);

/*
 * Those up to the id @last, and of the sandbox with that id unless it is NULL. Going forward there
 * is one more than the query's limit, if there are more.
 */
GPtrArray *croft_records_list_events(CroftHost *host, const CroftEventsQuery *query,
                                     const char *sandbox, gint64 last, GError **error);

/* One event of the type events.expired, if any that the query asks for were pruned; else none. */
GPtrArray *croft_records_list_expired_events(CroftHost *host, const CroftEventsQuery *query,
                                             GError **error);

/* The id of the newest sandbox with that name or id, also of a deleted one that has events. */
char *croft_records_find_in_events(CroftHost *host, const CroftOwner *owner, const char *name,
                                   GError **error);

CROFT_MUST_USE gboolean croft_records_add_budget_event(CroftHost *host, gint64 owner,
                                                       const char *type, double used, double budget,
                                                       GError **error);
CROFT_MUST_USE gboolean croft_records_skip_event_ids(CroftHost *host, int count, GError **error);

CROFT_MUST_USE gboolean croft_events_prune(CroftHost *host, int most, GError **error);

typedef struct {
    const char *type;
    gint64 count;
} CroftEventCount;

/* Of all that there ever were. */
GPtrArray *croft_records_count_events(CroftHost *host, GError **error);
