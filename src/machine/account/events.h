/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What happened, in order. The triggers of schema.c write most of it. */
#pragma once

#include "machine/account/owner.h"

#define CROFT_EVENTS_AGE_MAX (30 * G_TIME_SPAN_DAY)
#define CROFT_EVENTS_PAGE_MAX 1000

typedef struct {
    const CroftOwner *owner;
    gboolean all_owners;
    gint64 after;
    const char *sandbox; /* a name or an id, or NULL */
    gint64 limit;
    gboolean newest;
} CroftEventsQuery;

/* A floating a{sv}, as ListEvents gives it. */
GVariant *croft_events_list(CroftHost *host, const CroftEventsQuery *query, GError **error);

/* No event has a higher id, and every later one will. It is -1 on failure. */
gint64 croft_events_get_last(CroftHost *host, GError **error);

/* Tells followers to look. Call it after the commit; the timers catch what nobody told. */
void croft_events_announce(CroftHost *host);

/* At the start, before any event is added. */
CROFT_MUST_USE gboolean croft_events_recover(CroftHost *host, GError **error);

CROFT_MUST_USE gboolean croft_events_prune(CroftHost *host, int most, GError **error);
