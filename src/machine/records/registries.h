/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Owners' logins to registries. */
#pragma once

#include "machine/base/host.h"

typedef struct {
    const char *name; /* as croft_registry_parse() spells it */
    const char *username;
    const char *password;
    gint64 created_at;
} CroftRegistryLogin;

/* Oldest first. */
GPtrArray *croft_records_list_registries(CroftHost *host, gint64 owner, GError **error);

/* In place of the one for that registry. */
CROFT_MUST_USE gboolean croft_records_put_registry(CroftHost *host, gint64 owner,
                                                   const CroftRegistryLogin *login, GError **error);

CROFT_MUST_USE gboolean croft_records_delete_registry(CroftHost *host, gint64 owner,
                                                      const char *name, GError **error);
