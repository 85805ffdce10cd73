/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/addresses.h"

#include "machine/records/row.h"
#include "machine/records/sandboxes-private.h"

CROFT_ROW_TYPE(address_type, CroftAddressRecord, CROFT_COLUMN_AS(CroftAddressRecord, sandbox, "id"),
               CROFT_COLUMN_AS(CroftAddressRecord, index, "place"));

GPtrArray *croft_records_list_addresses(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT id, place FROM sandboxes WHERE place > 0 ORDER BY place", "");

    return croft_rows_decode(&address_type, rows);
}

gboolean croft_sandbox_set_address(CroftSandbox *sandbox, gint64 index, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_DURABLE, error, "place = ?", "x", index);
}
