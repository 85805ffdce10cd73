/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which sandbox has which address index. */
#pragma once

#include "machine/records/sandboxes.h"

typedef struct {
    const char *sandbox;
    gint64 index;
} CroftAddressRecord;

/* A CroftAddressRecord for each sandbox that has an index, in the order of those. */
GPtrArray *croft_records_list_addresses(CroftHost *host, GError **error);

/* Durably. */
CROFT_MUST_USE gboolean croft_sandbox_set_address(CroftSandbox *sandbox, gint64 index,
                                                  GError **error);
