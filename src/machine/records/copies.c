/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/copies.h"

#include "machine/records/records.h"
#include "machine/records/row.h"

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

static GVariant *select_all(const CroftSnapshot *snapshot, const char *sql, GError **error)
{
    g_autoptr(GPtrArray) rows =
        croft_database_query(snapshot->host->records, error, sql, "s", snapshot->id);

    return rows != NULL ? g_variant_ref_sink(g_variant_new_array(
                              G_VARIANT_TYPE_VARDICT, (GVariant **)rows->pdata, rows->len))
                        : NULL;
}

GVariant *croft_snapshot_pack(const CroftSnapshot *snapshot, GError **error)
{
    g_autoptr(GVariant) pairs = NULL, lineage = NULL;
    g_autoptr(CroftSnapshot) still = NULL;

    if ((pairs = select_all(snapshot, "SELECT kind, name, value FROM pairs WHERE subject = ?",
                            error)) == NULL ||
        (lineage =
             select_all(snapshot, "SELECT distance, kind, id, name FROM lineage WHERE subject = ?",
                        error)) == NULL ||
        (still = croft_snapshot_read(snapshot->host, snapshot->id, error)) == NULL)
        return NULL;

    g_autoptr(GVariant) row = g_variant_ref_sink(croft_snapshot_encode(still));
    g_auto(GVariantDict) packed = G_VARIANT_DICT_INIT(row);
    g_variant_dict_insert_value(&packed, "pairs", pairs);
    g_variant_dict_insert_value(&packed, "lineage", lineage);
    return g_variant_dict_end(&packed);
}

typedef struct {
    const CroftSnapshot *snapshot;
    GVariant *packed;
} Copy;

static gboolean insert_copy(gpointer data, GError **error)
{
    const CroftSnapshot *snapshot = ((Copy *)data)->snapshot;
    g_autoptr(GVariant) pairs = g_variant_lookup_value(((Copy *)data)->packed, "pairs", NULL);
    g_autoptr(GVariant) lineage = g_variant_lookup_value(((Copy *)data)->packed, "lineage", NULL);
    CroftDatabase *records = snapshot->host->records;
    g_autoptr(CroftSnapshot) own = croft_snapshot_read(snapshot->host, snapshot->id, NULL);
    gboolean done =
        own != NULL || croft_database_write(records, CROFT_COMMIT_LAZY, error,
                                            "INSERT INTO snapshot_copies VALUES (?, ?, ?, ?)"
                                            " ON CONFLICT DO UPDATE SET used_at = excluded.used_at",
                                            "sssx", snapshot->id, snapshot->disk_item,
                                            snapshot->memory_item, g_get_real_time());

    for (gsize i = 0; done && i < g_variant_n_children(pairs); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(pairs, i);

        done = croft_database_write(
            records, CROFT_COMMIT_LAZY, error, "INSERT OR IGNORE INTO pairs VALUES (?, ?, ?, ?)",
            "ssss", snapshot->id, croft_vardict_text(row, "kind"), croft_vardict_text(row, "name"),
            croft_vardict_text(row, "value"));
    }
    for (gsize i = 0; done && i < g_variant_n_children(lineage); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(lineage, i);

        done = croft_database_write(records, CROFT_COMMIT_LAZY, error,
                                    "INSERT OR IGNORE INTO lineage VALUES (?, ?, ?, ?, ?)", "sxsss",
                                    snapshot->id, croft_vardict_number(row, "distance"),
                                    croft_vardict_text(row, "kind"), croft_vardict_text(row, "id"),
                                    croft_vardict_text(row, "name"));
    }
    return done;
}

CroftSnapshot *croft_records_copy_snapshot(CroftHost *host, gint64 owner, const char *home,
                                           GVariant *packed, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(packed);

    g_variant_dict_insert(&fields, "owner", "x", owner);
    g_variant_dict_insert(&fields, "home", "s", home);

    g_autoptr(GVariant) row = g_variant_ref_sink(g_variant_dict_end(&fields));
    g_autoptr(CroftSnapshot) snapshot = croft_snapshot_decode(host, row);
    return croft_records_transact(host, CROFT_COMMIT_LAZY, insert_copy, &(Copy){snapshot, packed},
                                  error)
               ? g_steal_pointer(&snapshot)
               : NULL;
}

char *croft_records_get_snapshot_copy(CroftHost *host, const char *id)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, NULL, "SELECT disk_item FROM snapshot_copies WHERE id = ?", "s", id);

    return row != NULL ? g_strdup(croft_vardict_text(row, "disk_item")) : NULL;
}

GStrv croft_records_list_snapshot_copies(CroftHost *host, gint64 used_before, GError **error)
{
    GPtrArray *rows =
        croft_database_query(host->records, error,
                             "SELECT id FROM snapshot_copies WHERE used_at <= ?", "x", used_before);

    return croft_rows_get_texts(rows, "id");
}

gboolean croft_records_delete_snapshot_copy(CroftHost *host, const char *id, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM snapshot_copies WHERE id = ?", "s", id);
}
