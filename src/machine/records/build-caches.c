/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/build-caches.h"

#include "machine/records/row.h"

char *croft_records_use_cache(CroftHost *host, const CroftOwner *owner, const char *family,
                              const char *key)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, NULL,
        "SELECT rowid, disk_item FROM build_caches WHERE owner = ? AND maker = ? AND family = ?"
        " AND key = coalesce(?, key) ORDER BY last_used DESC LIMIT 1",
        "xsss", owner->id, owner->maker, family, key);

    if (row == NULL ||
        !croft_database_write(host->records, CROFT_COMMIT_LAZY, NULL,
                              "UPDATE build_caches SET last_used = ? WHERE rowid = ?", "xx",
                              g_get_real_time(), croft_vardict_number(row, "rowid")))
        return NULL;
    return g_strdup(croft_vardict_text(row, "disk_item"));
}

gboolean croft_records_put_cache(CroftHost *host, const CroftOwner *owner, const char *family,
                                 const char *key, const char *disk_item, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT OR REPLACE INTO build_caches VALUES (?, ?, ?, ?, ?, ?)",
                                "xssssx", owner->id, owner->maker, family, key, disk_item,
                                g_get_real_time());
}

GStrv croft_records_list_caches(CroftHost *host, gint64 owner, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT disk_item FROM build_caches WHERE owner = ? ORDER BY last_used DESC", "x", owner);

    return croft_rows_get_texts(rows, "disk_item");
}

gboolean croft_records_prune_caches(CroftHost *host, gint64 owner, guint kept, gint64 used_before,
                                    GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "DELETE FROM build_caches WHERE owner = ?1 AND (last_used < ?2 OR rowid NOT IN"
        " (SELECT rowid FROM build_caches WHERE owner = ?1 ORDER BY last_used DESC LIMIT ?3))",
        "xxx", owner, used_before, (gint64)kept);
}
