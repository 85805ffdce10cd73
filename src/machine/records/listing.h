/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pages of sandboxes and of snapshots, whose cost does not grow with those that are passed over. */
#pragma once

#include "api/limits.h"
#include "machine/records/owners.h"

typedef struct {
    const CroftOwner *owner; /* NULL for all */
    GVariant *labels;        /* or NULL */
    GVariant *states;        /* of type s or as, or NULL */
    const char *cursor;      /* or NULL */
    gint64 limit;            /* 0 for all */
    gboolean newest_first;
    gboolean evicted_runs; /* for the states, one that is down for lack of memory is running */
} CroftListing;

/* Arrays of CroftSandbox, and of CroftSnapshot. */
GPtrArray *croft_listing_get_sandboxes(CroftHost *host, const CroftListing *listing,
                                       GError **error);
GPtrArray *croft_listing_get_snapshots(CroftHost *host, const CroftListing *listing,
                                       GError **error);

/* Adds the floating a{sv} @entry to an aa{sv}. In a page it gets its cursor. */
void croft_listing_add(GVariantBuilder *list, const CroftListing *listing, GVariant *entry,
                       gint64 created_at, const char *id);
