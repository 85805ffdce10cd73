/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/images.h"

#include "machine/records/row.h"

CROFT_ROW_TYPE(image_type, CroftImage, CROFT_COLUMN(CroftImage, owner),
               CROFT_COLUMN(CroftImage, key), CROFT_COLUMN(CroftImage, name),
               CROFT_COLUMN(CroftImage, maker), CROFT_COLUMN(CroftImage, kind),
               CROFT_COLUMN(CroftImage, source), CROFT_COLUMN(CroftImage, digest),
               CROFT_COLUMN(CroftImage, config), CROFT_COLUMN(CroftImage, build),
               CROFT_COLUMN(CroftImage, layers), CROFT_COLUMN(CroftImage, disk_item),
               CROFT_COLUMN(CroftImage, memory_item),
               CROFT_COLUMN_AS(CroftImage, size.cpus, "cpus"),
               CROFT_COLUMN_AS(CroftImage, size.memory, "memory"),
               CROFT_COLUMN_AS(CroftImage, size.disk, "disk"), CROFT_COLUMN(CroftImage, disk_used),
               CROFT_COLUMN(CroftImage, created_at), CROFT_COLUMN(CroftImage, used_at));

CroftImage *croft_image_copy(const CroftImage *image)
{
    return croft_row_copy(&image_type, image);
}

GVariant *croft_image_encode(const CroftImage *image)
{
    CroftImage common = *image;

    common.owner = common.used_at = 0;
    return croft_row_encode(&image_type, &common);
}

CroftImage *croft_image_decode(GVariant *fields)
{
    return croft_row_decode(&image_type, g_variant_ref(fields));
}

CroftImage *croft_records_find_image(CroftHost *host, gint64 owner, const char *key, GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error, "SELECT * FROM images WHERE owner = ? AND key = ?", "xs", owner, key);

    return croft_row_decode(&image_type, row);
}

GPtrArray *croft_records_list_images(CroftHost *host, gint64 owner, GError **error)
{
    GPtrArray *rows = croft_database_query(host->records, error,
                                           "SELECT * FROM images WHERE owner = ?", "x", owner);

    return croft_rows_decode(&image_type, rows);
}

gint64 croft_records_count_images(CroftHost *host, gint64 owner, GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error, "SELECT count(*) AS count FROM images WHERE owner = ?", "x", owner);

    return croft_row_take_number(row, "count");
}

static gboolean forget_published(CroftHost *host, gint64 owner, const char *key, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM published_images WHERE owner = ? AND key = ?", "xs",
                                owner, key);
}

gboolean croft_records_put_image(CroftHost *host, const CroftImage *image, GError **error)
{
    return forget_published(host, image->owner, image->key, error) &&
           croft_database_write(
               host->records, CROFT_COMMIT_DURABLE, error,
               "INSERT OR REPLACE INTO images (owner, key, name, maker, kind, source, digest, "
               "config,"
               " layers, build, disk_item, memory_item, cpus, memory, disk, disk_used, created_at)"
               " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               "xsssssssxsssxxxxx", image->owner, image->key, image->name, image->maker,
               image->kind, image->source, image->digest, image->config, image->layers,
               image->build, image->disk_item, image->memory_item, image->size.cpus,
               image->size.memory, image->size.disk, image->disk_used, image->created_at);
}

gboolean croft_records_delete_image(CroftHost *host, gint64 owner, const char *key, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM build_caches WHERE owner = ? AND key = ?", "xs", owner,
                                key) &&
           croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "DELETE FROM images WHERE owner = ? AND key = ?", "xs", owner,
                                key) &&
           forget_published(host, owner, key, error);
}

gboolean croft_images_use_disk(CroftHost *host, const char *disk_item)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, NULL, "SELECT key FROM images WHERE disk_item = ? LIMIT 1", "s", disk_item);

    return rows == NULL || rows->len > 0;
}

GStrv croft_records_list_image_items(CroftHost *host, gint64 owner, const char *except,
                                     GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT disk_item AS item FROM images WHERE owner = ?1 AND key IS NOT ?2"
        "   AND used_at IS NULL"
        " UNION SELECT memory_item FROM images"
        "   WHERE owner = ?1 AND key IS NOT ?2 AND memory_item NOT NULL AND used_at IS NULL"
        " UNION SELECT disk_item FROM build_caches WHERE owner = ?1",
        "xs", owner, except);

    return croft_rows_get_texts(rows, "item");
}

gboolean croft_records_set_image_bytes(CroftHost *host, gint64 owner, gint64 bytes, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE accounts SET images = ? WHERE owner = ?", "xx", bytes,
                                owner);
}

GArray *croft_records_list_image_owners(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) rows =
        croft_database_query(host->records, error, "SELECT DISTINCT owner FROM images", "");
    GArray *owners = rows != NULL ? g_array_new(FALSE, FALSE, sizeof(gint64)) : NULL;

    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        gint64 owner = croft_vardict_number(rows->pdata[i], "owner");

        g_array_append_val(owners, owner);
    }
    return owners;
}

gboolean croft_records_set_image_use(CroftHost *host, const CroftImage *image, gint64 time,
                                     GError **error)
{
    return croft_database_write(
        host->records, time != 0 ? CROFT_COMMIT_LAZY : CROFT_COMMIT_DURABLE, error,
        "UPDATE images SET used_at = nullif(?, 0) WHERE owner = ? AND key = ?", "xxs", time,
        image->owner, image->key);
}

gboolean croft_records_rename_image(CroftHost *host, const CroftImage *image,
                                    const CroftImage *renamed, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE images SET key = ?, name = ? WHERE owner = ? AND key = ?",
                                "ssxs", renamed->key, renamed->name, image->owner, image->key);
}

gint64 croft_records_get_published(CroftHost *host, const CroftImage *image, GError **error)
{
    GVariant *row = croft_database_get(host->records, error,
                                       "SELECT max(revision) AS revision FROM published_images"
                                       " WHERE owner = ? AND key = ? AND item = ?",
                                       "xss", image->owner, image->key, image->disk_item);

    return croft_row_take_number(row, "revision");
}

gboolean croft_records_set_published(CroftHost *host, const CroftImage *image, gint64 revision,
                                     GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "INSERT OR REPLACE INTO published_images VALUES (?, ?, ?, ?)",
                                "xssx", image->owner, image->key, image->disk_item, revision);
}

gboolean croft_records_prune_published(CroftHost *host, gint64 owner, GPtrArray *images,
                                       GError **error)
{
    g_autoptr(GString) items = g_string_new(NULL);

    for (guint i = 0; i < images->len; i++)
        g_string_append_printf(items, "%s ", ((CroftImage *)images->pdata[i])->disk_item);
    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "DELETE FROM published_images WHERE owner = ? AND NOT instr(?, item)", "xs", owner,
        items->str);
}

gboolean croft_records_clear_published(CroftHost *host, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "DELETE FROM published_images", "");
}
