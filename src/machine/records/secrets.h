/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names of secrets, and their grants to sandboxes. The values are not here. */
#pragma once

#include "machine/base/host.h"

typedef struct {
    const char *id;
    const char *name;
    const char *upstream;
    const char *header;
    gint64 created_at;
} CroftSecretRecord;

CroftSecretRecord *croft_records_find_secret(CroftHost *host, gint64 owner, const char *name,
                                             GError **error);
GPtrArray *croft_records_list_secrets(CroftHost *host, gint64 owner, GError **error);

/* Every owner's. */
GStrv croft_records_list_secret_ids(CroftHost *host, GError **error);

/* One that has the name already gets the new id, and its grants follow it. */
CROFT_MUST_USE gboolean croft_records_put_secret(CroftHost *host, gint64 owner,
                                                 const CroftSecretRecord *secret, GError **error);

/* Returns the ids of its grants. */
GStrv croft_records_delete_secret(CroftHost *host, const char *id, GError **error);

typedef struct {
    const char *id;
    const char *secret; /* its id */
} CroftGrantRecord;

CroftGrantRecord *croft_records_find_grant(CroftHost *host, const char *sandbox, const char *name,
                                           GError **error);

/* The names of a sandbox's secrets, and the ids of a secret's sandboxes. */
GStrv croft_records_list_granted(CroftHost *host, const char *sandbox, GError **error);
GStrv croft_records_list_grantees(CroftHost *host, const char *secret, GError **error);

CROFT_MUST_USE gboolean croft_records_add_grant(CroftHost *host, const char *sandbox,
                                                const char *secret, GError **error);

/* Returns its id, unless it was gone already. */
GStrv croft_records_delete_grant(CroftHost *host, const char *id, GError **error);
