/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/volumes.h"

#include <glib/gi18n.h>

#include "machine/records/records.h"
#include "machine/records/row.h"

/* A key that was derived for a volume has that one's id in place of a sandbox's. */
#define REACHED                                                                                    \
    "SELECT * FROM volumes WHERE owner = ?1 AND name NOT NULL AND ?2 IN ('', maker)"               \
    " AND ?3 IN ('', id)"
#define MOVING "(SELECT sandbox FROM transits)"
#define MOUNTS                                                                                     \
    "SELECT sandbox, s.name AS sandbox_name, volume, volume_host, path, read_only,"                \
    " coalesce(v.name, volume_name) AS volume_name, v.size AS volume_size,"                        \
    " v.name IS NULL OR volume IN " MOVING " AS is_remote"                                         \
    " FROM mounts m LEFT JOIN volumes v ON v.id = volume JOIN sandboxes s ON s.id = sandbox"

CROFT_ROW_TYPE(volume_type, CroftVolumeRecord, CROFT_COLUMN(CroftVolumeRecord, id),
               CROFT_COLUMN(CroftVolumeRecord, name), CROFT_COLUMN(CroftVolumeRecord, maker),
               CROFT_COLUMN(CroftVolumeRecord, size), CROFT_COLUMN(CroftVolumeRecord, created_at),
               CROFT_COLUMN(CroftVolumeRecord, for_e2b), CROFT_COLUMN(CroftVolumeRecord, owner));
CROFT_ROW_TYPE(mount_type, CroftMountRecord, CROFT_COLUMN(CroftMountRecord, sandbox),
               CROFT_COLUMN(CroftMountRecord, sandbox_name), CROFT_COLUMN(CroftMountRecord, volume),
               CROFT_COLUMN(CroftMountRecord, volume_name),
               CROFT_COLUMN(CroftMountRecord, volume_size), CROFT_COLUMN(CroftMountRecord, path),
               CROFT_COLUMN(CroftMountRecord, read_only), CROFT_COLUMN(CroftMountRecord, is_remote),
               CROFT_COLUMN(CroftMountRecord, volume_host));

CroftMountRecord *croft_mount_copy(const CroftMountRecord *mount)
{
    return croft_row_copy(&mount_type, mount);
}

GVariant *croft_mounts_encode(const GPtrArray *mounts)
{
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    for (guint i = 0; i < mounts->len; i++)
        g_variant_builder_add_value(&rows, croft_row_encode(&mount_type, mounts->pdata[i]));
    return g_variant_builder_end(&rows);
}

GPtrArray *croft_mounts_decode(GVariant *rows)
{
    GPtrArray *mounts = g_ptr_array_new_with_free_func(g_free);

    for (gsize i = 0; i < g_variant_n_children(rows); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(rows, i);

        /* JSON has each in a variant. */
        g_ptr_array_add(
            mounts, croft_row_decode(&mount_type, g_variant_is_of_type(row, G_VARIANT_TYPE_VARIANT)
                                                      ? g_variant_get_variant(row)
                                                      : g_variant_ref(row)));
    }
    return mounts;
}

GVariant *croft_volume_encode(const CroftVolumeRecord *volume)
{
    return croft_row_encode(&volume_type, volume);
}

CroftVolumeRecord *croft_volume_decode(GVariant *fields)
{
    return croft_row_decode(&volume_type, g_variant_ref(fields));
}

gboolean croft_records_volume_is_here(CroftHost *host, const char *id)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, NULL,
        "SELECT id FROM volumes WHERE id = ? AND name NOT NULL AND id NOT IN " MOVING, "s", id);

    return row != NULL;
}

GStrv croft_records_list_moving_volumes(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(host->records, error,
                                           "SELECT id FROM volumes WHERE id IN " MOVING, "");

    return croft_rows_get_texts(rows, "id");
}

CroftVolumeRecord *croft_records_get_volume(CroftHost *host, const char *id, GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error, "SELECT * FROM volumes WHERE id = ? AND name NOT NULL", "s", id);

    return croft_row_decode(&volume_type, row);
}

CroftVolumeRecord *croft_records_find_volume(CroftHost *host, const CroftOwner *owner,
                                             const char *name, GError **error)
{
    GVariant *row = croft_database_get(host->records, error,
                                       croft_id_is_valid(name) ? REACHED " AND id = ?4"
                                                               : REACHED " AND name = ?4",
                                       "xsss", owner->id, owner->maker, owner->sandbox, name);
    g_autofree char *quoted = croft_quote(name);

    if (row == NULL)
        croft_error_reword_missing(
            error, _("There is no volume %s: \"croft volume list\" shows yours"), quoted);
    return croft_row_decode(&volume_type, row);
}

GPtrArray *croft_records_list_volumes(CroftHost *host, const CroftOwner *owner, GError **error)
{
    GPtrArray *rows = croft_database_query(host->records, error, REACHED " ORDER BY name", "xss",
                                           owner->id, owner->maker, owner->sandbox);

    return croft_rows_decode(&volume_type, rows);
}

gint64 croft_records_count_volumes(CroftHost *host, gint64 owner, GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error, "SELECT count(name) AS n FROM volumes WHERE owner = ?", "x", owner);

    return croft_row_take_number(row, "n");
}

gboolean croft_records_add_volume(CroftHost *host, gint64 owner, const CroftVolumeRecord *volume,
                                  GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_DURABLE, error,
        "INSERT INTO volumes (id, owner, name, maker, size, created_at, for_e2b)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        "sxssxxi", volume->id, owner, volume->name, volume->maker, volume->size, volume->created_at,
        volume->for_e2b);
}

gboolean croft_records_resize_volume(CroftHost *host, const char *id, gint64 size, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE volumes SET size = ? WHERE id = ?", "xs", size, id);
}

gboolean croft_records_unname_volume(CroftHost *host, const char *id, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE volumes SET name = NULL WHERE id = ?", "s", id);
}

GStrv croft_records_list_unnamed_volumes(CroftHost *host, GError **error)
{
    GPtrArray *rows =
        croft_database_query(host->records, error, "SELECT id FROM volumes WHERE name IS NULL", "");

    return croft_rows_get_texts(rows, "id");
}

gboolean croft_records_delete_volume(CroftHost *host, const char *id, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "DELETE FROM volumes WHERE id = ?", "s", id);
}

GPtrArray *croft_records_list_mounts(CroftHost *host, const char *sandbox, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, MOUNTS " WHERE sandbox = ? ORDER BY m.rowid", "s", sandbox);

    return croft_rows_decode(&mount_type, rows);
}

GPtrArray *croft_records_list_volume_users(CroftHost *host, const char *volume, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, MOUNTS " WHERE volume = ? ORDER BY m.rowid", "s", volume);

    return croft_rows_decode(&mount_type, rows);
}

gboolean croft_records_add_mount(CroftHost *host, const CroftMountRecord *mount, GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_DURABLE, error,
        "INSERT INTO mounts (sandbox, volume, path, read_only, volume_name, volume_host)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        "sssiss", mount->sandbox, mount->volume, mount->path, mount->read_only, mount->volume_name,
        mount->volume_host);
}

gboolean croft_records_copy_mounts(CroftHost *host, const char *from, const char *to,
                                   gboolean read_only, GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_DURABLE, error,
        "INSERT INTO mounts (sandbox, volume, path, read_only, volume_name, volume_host)"
        " SELECT ?, volume, path, read_only OR ?, volume_name, volume_host FROM mounts"
        " WHERE sandbox = ? ORDER BY rowid",
        "sis", to, read_only, from);
}

gboolean croft_records_delete_mount(CroftHost *host, const char *sandbox, const char *volume,
                                    GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "DELETE FROM mounts WHERE sandbox = ? AND volume = ?", "ss",
                                sandbox, volume);
}

gboolean croft_records_locate_mounts(CroftHost *host, const char *volume, const char *name,
                                     const char *home, GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "UPDATE mounts SET volume_name = ?, volume_host = ? WHERE volume = ?", "sss", name, home,
        volume);
}

gboolean croft_records_set_volume_host(CroftHost *host, const char *volume, const char *name,
                                       gboolean may_have, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                may_have ? "INSERT OR IGNORE INTO volume_hosts VALUES (?, ?)"
                                         : "DELETE FROM volume_hosts WHERE volume = ? AND host = ?",
                                "ss", volume, name);
}

GStrv croft_records_list_volume_hosts(CroftHost *host, const char *volume, GError **error)
{
    GPtrArray *rows =
        croft_database_query(host->records, error,
                             volume != NULL ? "SELECT host FROM volume_hosts WHERE volume = ?"
                                            : "SELECT DISTINCT host FROM volume_hosts",
                             volume != NULL ? "s" : "", volume);

    return croft_rows_get_texts(rows, "host");
}

GStrv croft_records_list_claimed_volumes(CroftHost *host, const char *name, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT volume FROM volume_hosts WHERE host = ?", "s", name);

    return croft_rows_get_texts(rows, "volume");
}

gboolean croft_records_set_lock_release(CroftHost *host, const CroftMountRecord *mount,
                                        gboolean is_due, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                is_due
                                    ? "INSERT OR IGNORE INTO lock_releases VALUES (?, ?)"
                                    : "DELETE FROM lock_releases WHERE volume = ? AND sandbox = ?",
                                "ss", mount->volume, mount->sandbox);
}

gboolean croft_records_has_lock_release(CroftHost *host, const CroftMountRecord *mount)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, NULL, "SELECT volume FROM lock_releases WHERE volume = ? AND sandbox = ?",
        "ss", mount->volume, mount->sandbox);

    return row != NULL;
}

GPtrArray *croft_records_list_lock_releases(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT volume, volume AS volume_name, sandbox FROM lock_releases",
        "");

    return croft_rows_decode(&mount_type, rows);
}
