/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/instance.h"

#include "machine/records/row.h"

CROFT_ROW_TYPE(instance_type, CroftInstance, CROFT_COLUMN(CroftInstance, id),
               CROFT_COLUMN(CroftInstance, secret), CROFT_COLUMN(CroftInstance, drained));

CroftInstance *croft_records_get_instance(CroftHost *host, GError **error)
{
    return croft_row_decode(&instance_type,
                            croft_database_get(host->records, error, "SELECT * FROM instance", ""));
}

gboolean croft_records_set_drained(CroftHost *host, gboolean drained, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE instance SET drained = ?", "x", (gint64)drained);
}

gboolean croft_records_note_alive(CroftHost *host, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE instance SET alive_at = ? WHERE EXISTS"
                                " (SELECT 1 FROM spans INDEXED BY spans_open"
                                " WHERE ended_at IS NULL)"
                                " OR EXISTS (SELECT 1 FROM sandboxes WHERE delete_at NOT NULL)"
                                " OR EXISTS (SELECT 1 FROM sandboxes INDEXED BY sandboxes_by_lease"
                                " WHERE lease NOT NULL)",
                                "x", g_get_real_time());
}

gint64 croft_records_get_alive_at(CroftHost *host)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, NULL,
        "SELECT max(alive_at, (SELECT max(last_activity) FROM sandboxes)) AS time FROM instance",
        "");

    return row != NULL ? croft_vardict_number(row, "time") : 0;
}

gboolean croft_records_flush(CroftHost *host, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE instance SET sweeps = sweeps + 1", "");
}
