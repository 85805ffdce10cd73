/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/volumes.h"

#include <glib/gi18n.h>

#include "machine/records/records.h"
#include "machine/records/row.h"

/* A key that was derived for a volume has that one's id in place of a sandbox's. */
#define REACHED                                                                                    \
    "SELECT * FROM volumes WHERE owner = ?1 AND name NOT NULL AND ?2 IN ('', maker)"               \
    " AND ?3 IN ('', id)"
#define MOUNTS                                                                                     \
    "SELECT sandbox, s.name AS sandbox_name, volume, v.name AS volume_name,"                       \
    " v.size AS volume_size, path, read_only FROM mounts m"                                        \
    " JOIN volumes v ON v.id = volume JOIN sandboxes s ON s.id = sandbox"

CROFT_ROW_TYPE(volume_type, CroftVolumeRecord, CROFT_COLUMN(CroftVolumeRecord, id),
               CROFT_COLUMN(CroftVolumeRecord, name), CROFT_COLUMN(CroftVolumeRecord, maker),
               CROFT_COLUMN(CroftVolumeRecord, size), CROFT_COLUMN(CroftVolumeRecord, created_at),
               CROFT_COLUMN(CroftVolumeRecord, for_e2b));
CROFT_ROW_TYPE(mount_type, CroftMountRecord, CROFT_COLUMN(CroftMountRecord, sandbox),
               CROFT_COLUMN(CroftMountRecord, sandbox_name), CROFT_COLUMN(CroftMountRecord, volume),
               CROFT_COLUMN(CroftMountRecord, volume_name),
               CROFT_COLUMN(CroftMountRecord, volume_size), CROFT_COLUMN(CroftMountRecord, path),
               CROFT_COLUMN(CroftMountRecord, read_only));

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
        "INSERT INTO mounts (sandbox, volume, path, read_only) VALUES (?, ?, ?, ?)", "sssi",
        mount->sandbox, mount->volume, mount->path, mount->read_only);
}

gboolean croft_records_copy_mounts(CroftHost *host, const char *from, const char *to,
                                   gboolean read_only, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "INSERT INTO mounts (sandbox, volume, path, read_only)"
                                " SELECT ?, volume, path, read_only OR ? FROM mounts"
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
