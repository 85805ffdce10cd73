/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/snapshots.h"

#include <glib/gi18n.h>

#include "machine/records/records.h"
#include "machine/records/row.h"
#include "machine/records/snapshots-private.h"

#define SUM_GUESTS                                                                                 \
    "SELECT count(*) AS count, sum(disk_used) AS bytes FROM snapshots"                             \
    " WHERE owner = ? AND made_by = 'guest'"

CROFT_ROW_TYPE(snapshot_type, CroftSnapshot, CROFT_COLUMN(CroftSnapshot, id),
               CROFT_COLUMN(CroftSnapshot, owner), CROFT_COLUMN(CroftSnapshot, name),
               CROFT_COLUMN(CroftSnapshot, sandbox), CROFT_COLUMN(CroftSnapshot, made_by),
               CROFT_COLUMN(CroftSnapshot, image),
               CROFT_COLUMN_AS(CroftSnapshot, size.cpus, "cpus"),
               CROFT_COLUMN_AS(CroftSnapshot, size.memory, "memory"),
               CROFT_COLUMN_AS(CroftSnapshot, size.disk, "disk"),
               CROFT_COLUMN(CroftSnapshot, isolated), CROFT_COLUMN(CroftSnapshot, no_env),
               CROFT_COLUMN(CroftSnapshot, egress), CROFT_COLUMN(CroftSnapshot, disk_item),
               CROFT_COLUMN(CroftSnapshot, memory_item), CROFT_COLUMN(CroftSnapshot, disk_used),
               CROFT_COLUMN(CroftSnapshot, created_at), CROFT_COLUMN(CroftSnapshot, share_hash),
               CROFT_COLUMN(CroftSnapshot, home));
CROFT_ROW_TYPE(former_type, CroftFormerName, CROFT_COLUMN(CroftFormerName, owner),
               CROFT_COLUMN(CroftFormerName, name), CROFT_COLUMN(CroftFormerName, expires_at));
CROFT_ROW_TYPE(name_type, CroftSnapshotName, CROFT_COLUMN(CroftSnapshotName, made_by),
               CROFT_COLUMN(CroftSnapshotName, was_used));
CROFT_ROW_TYPE(total_type, CroftSnapshotTotal, CROFT_COLUMN(CroftSnapshotTotal, count),
               CROFT_COLUMN(CroftSnapshotTotal, bytes));

GPtrArray *croft_snapshots_from_rows(CroftHost *host, GPtrArray *rows)
{
    GPtrArray *snapshots = croft_rows_decode(&snapshot_type, rows);

    for (guint i = 0; snapshots != NULL && i < snapshots->len; i++)
        ((CroftSnapshot *)snapshots->pdata[i])->host = host;
    return snapshots;
}

static CroftSnapshot *from_row(CroftHost *host, GVariant *row)
{
    CroftSnapshot *snapshot = croft_row_decode(&snapshot_type, row);

    if (snapshot != NULL)
        snapshot->host = host;
    return snapshot;
}

GPtrArray *croft_snapshots_list_former_names(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(host->records, error,
                                           "SELECT * FROM former_names WHERE expires_at > ?", "x",
                                           g_get_real_time());

    return croft_rows_decode(&former_type, rows);
}

GVariant *croft_snapshot_encode(const CroftSnapshot *snapshot)
{
    return croft_row_encode(&snapshot_type, snapshot);
}

CroftSnapshot *croft_snapshot_decode(CroftHost *host, GVariant *fields)
{
    return from_row(host, g_variant_ref(fields));
}

CroftSnapshot *croft_snapshot_read(CroftHost *host, const char *id, GError **error)
{
    return from_row(host, croft_database_get(host->records, error,
                                             "SELECT * FROM snapshots WHERE id = ?", "s", id));
}

CroftSnapshot *croft_snapshot_find(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    GVariant *row =
        croft_database_get(host->records, error,
                           "SELECT * FROM snapshots WHERE owner = ?1 AND name = ?2"
                           " UNION ALL SELECT * FROM snapshots WHERE owner = ?1 AND id = ?2",
                           "xs", owner, name);
    g_autofree char *quoted = croft_quote(name);

    if (row == NULL)
        croft_error_reword_missing(
            error, _("There is no snapshot %s: \"croft snapshot list\" shows yours"), quoted);
    return from_row(host, row);
}

CroftSnapshot *croft_snapshot_find_shared(CroftHost *host, const char *share_hash)
{
    return from_row(host, croft_database_get(host->records, NULL,
                                             "SELECT * FROM snapshots WHERE share_hash = ?", "s",
                                             share_hash));
}

gboolean croft_snapshot_is_owners(const CroftSnapshot *snapshot)
{
    return g_str_equal(snapshot->made_by, CROFT_MADE_BY_OWNER);
}

gboolean croft_snapshots_use_disk(CroftHost *host, const char *disk_item)
{
    g_autoptr(GVariant) row =
        croft_database_get(host->records, NULL,
                           "SELECT id FROM snapshots WHERE disk_item = ?1"
                           " UNION ALL SELECT id FROM snapshot_copies WHERE disk_item = ?1",
                           "s", disk_item);

    return row != NULL;
}

CroftSnapshotName *croft_snapshots_look_up_name(CroftHost *host, gint64 owner, const char *name,
                                                GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT (SELECT made_by FROM snapshots WHERE owner = ?1 AND name = ?2) AS made_by,"
        " EXISTS (SELECT 1 FROM former_names WHERE owner = ?1 AND name = ?2 AND expires_at > ?3)"
        " AS was_used",
        "xsx", owner, name, g_get_real_time());

    return croft_row_decode(&name_type, row);
}

CroftSnapshotTotal *croft_snapshots_sum_guests(CroftHost *host, gint64 owner, const char *sandbox,
                                               GError **error)
{
    GVariant *row = sandbox != NULL
                        ? croft_database_get(host->records, error, SUM_GUESTS " AND sandbox = ?",
                                             "xs", owner, sandbox)
                        : croft_database_get(host->records, error, SUM_GUESTS, "x", owner);

    return croft_row_decode(&total_type, row);
}

gboolean croft_snapshot_insert(const CroftSnapshot *spec, const char *id, GError **error)
{
    return croft_database_write(
        spec->host->records, CROFT_COMMIT_DURABLE, error,
        "INSERT INTO snapshots (id, owner, name, sandbox, image, cpus, memory, disk,"
        " isolated, no_env, created_at, disk_item, memory_item, disk_used, egress, made_by)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "sxsssxxxiixssxss", id, spec->owner, spec->name, spec->sandbox, spec->image,
        spec->size.cpus, spec->size.memory, spec->size.disk, spec->isolated, spec->no_env,
        g_get_real_time(), spec->disk_item, spec->memory_item, spec->disk_used, spec->egress,
        spec->made_by);
}

gboolean croft_snapshots_free_name(CroftHost *host, gint64 owner, const char *name,
                                   const char *new_name, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE snapshots SET name = ?"
                                " WHERE owner = ? AND name = ? AND made_by != 'owner'",
                                "sxs", new_name, owner, name);
}

gboolean croft_snapshot_set_share_hash(const CroftSnapshot *snapshot, const char *hash,
                                       GError **error)
{
    return croft_database_write(snapshot->host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE snapshots SET share_hash = ? WHERE id = ?", "ss", hash,
                                snapshot->id);
}

gboolean croft_snapshot_delete_record(const CroftSnapshot *snapshot, GError **error)
{
    return croft_database_write(snapshot->host->records, CROFT_COMMIT_DURABLE, error,
                                "DELETE FROM snapshots WHERE id = ?", "s", snapshot->id);
}
