/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The entries of sandboxes' histories. They outlast their sandbox. */
#pragma once

#include "api/limits.h"
#include "machine/records/owners.h"

typedef struct {
    gint64 id; /* these two are set by the records */
    gint64 time;
    const char *action;
    const char *detail;
    const char *command; /* a JSON array */
    gboolean truncated;
    gboolean redacted; /* FALSE in entries of version 4 */
    const char *user;
    const char *cwd;
    /* The actor. Each may be empty in an entry that is to be added. */
    const char *key;
    const char *guest;
    const char *request_id;
} CroftHistoryEntry;

/* It adds nothing for a sandbox that is gone. */
CROFT_MUST_USE gboolean croft_records_add_history(CroftHost *host, const char *sandbox,
                                                  const CroftHistoryEntry *entry, GError **error);

/* The id of the newest sandbox with that name or id, also of a deleted one that has a history. */
char *croft_records_find_in_history(CroftHost *host, const CroftOwner *owner, const char *name,
                                    GError **error);

/* Newest first. */
GPtrArray *croft_records_list_history(CroftHost *host, const char *sandbox, gint64 before,
                                      gint64 limit, GError **error);

CROFT_MUST_USE gboolean croft_history_prune(CroftHost *host, GError **error);
