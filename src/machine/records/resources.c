/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/resources.h"

#include "machine/records/row.h"

CROFT_ROW_TYPE(commitments_type, CroftCommitments, CROFT_COLUMN(CroftCommitments, disk),
               CROFT_COLUMN(CroftCommitments, memory), CROFT_COLUMN(CroftCommitments, starting));

CroftCommitments *croft_records_get_commitments(CroftHost *host, GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT (SELECT sum(disks) FROM accounts) AS disk, sum(memory) AS memory,"
        " sum(state = 'starting' AND machine IS NULL) AS starting"
        " FROM sandboxes INDEXED BY sandboxes_up WHERE state NOT IN ('stopped', 'failed')",
        "");

    return croft_row_decode(&commitments_type, row);
}

gboolean croft_records_address_is_free(CroftHost *host, gint64 address_index)
{
    g_autoptr(GPtrArray) holders = croft_database_query(
        host->records, NULL, "SELECT id FROM sandboxes WHERE place = ?", "x", address_index);

    return holders != NULL && holders->len == 0;
}

GStrv croft_records_list_items(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(host->records, error,
                                           "SELECT item FROM held_items WHERE item NOT NULL", "");

    return croft_rows_get_texts(rows, "item");
}
