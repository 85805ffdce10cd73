/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sandboxes, snapshots and volumes of this host, as a cluster's directory lists them. */
#pragma once

#include "machine/records/owners.h"

typedef struct {
    const char *kind, *id, *name;
    const char *owner_name;
    gint64 epoch;
    gboolean is_moving; /* so it is not yet known whether this host has it */
} CroftNamed;

/* Fails with NOT_FOUND. */
CroftNamed *croft_records_get_named(CroftHost *host, const char *id, GError **error);
/* The same by name. */
CroftNamed *croft_records_find_named(CroftHost *host, const char *kind, const char *owner_name,
                                     const char *name, GError **error);
GPtrArray *croft_records_list_named(CroftHost *host, GError **error);

/* Whether there is one with that id, or one of @owner's with that name. */
gboolean croft_records_has_named(CroftHost *host, const char *kind, gint64 owner, const char *name);

/* Durably. Fails with NAME_TAKEN. */
CROFT_MUST_USE gboolean croft_records_rename(CroftHost *host, const char *kind, const char *id,
                                             const char *name, GError **error);

/* Whether this host's records have been given to a cluster. */
gboolean croft_records_is_joined(CroftHost *host);
CROFT_MUST_USE gboolean croft_records_set_joined(CroftHost *host, gboolean is_joined,
                                                 GError **error);
