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
    gboolean evicted_runs;    /* for the states, one that is down for lack of memory is running */
    gboolean notes_departure; /* with a last row that has only the flag below, if there was one */
} CroftListing;

#define CROFT_LISTING_DEPARTED "departed"

/* Arrays of CroftSandbox, and of CroftSnapshot. */
GPtrArray *croft_listing_get_sandboxes(CroftHost *host, const CroftListing *listing,
                                       GError **error);
GPtrArray *croft_listing_get_snapshots(CroftHost *host, const CroftListing *listing,
                                       GError **error);

/* A state of lists alone, for a sandbox whose host does not answer. */
#define CROFT_STATE_UNREACHABLE "unreachable"

/*
 * Whether a valid @listing asks for the a{sv} @entry, which is not from these records and whose
 * host does not answer. It does not judge the owner.
 */
gboolean croft_listing_wants(const CroftListing *listing, GVariant *entry, gint64 created_at);

/* Before the record of a sandbox that another host now has is dropped. It does not block. */
void croft_listing_note_departure(void);
/* Whether one was so recent that a list of all hosts may have begun before it. */
gboolean croft_listing_had_departure(void);

/* A sandbox, a snapshot or a volume. */
typedef struct {
    const char *kind; /* as the directory calls it */
    const char *id;
    gint64 owner;
    const char *owner_name;
    gint64 created_at;
    const char *makers;  /* with spaces between them */
    const char *version; /* changes with all by which a list can be filtered */
} CroftListed;

/* Of all owners. */
GPtrArray *croft_listing_get_all(CroftHost *host, GError **error);

/* Adds the floating a{sv} @entry to an aa{sv}. In a page it gets its cursor. */
void croft_listing_add(GVariantBuilder *list, const CroftListing *listing, GVariant *entry,
                       gint64 created_at, const char *id);
