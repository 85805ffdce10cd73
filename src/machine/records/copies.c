/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/copies.h"

gboolean croft_records_keep_item(CroftHost *host, const char *id, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT OR REPLACE INTO kept_items VALUES (?, ?)", "sx", id,
                                g_get_real_time());
}

gboolean croft_records_prune_kept_items(CroftHost *host, gint64 used_before, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM kept_items WHERE used_at < ?", "x", used_before);
}
