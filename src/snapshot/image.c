/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/image.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/image-name.h"
#include "common/names.h"
#include "common/sizes.h"
#include "job/qcow2.h"
#include "snapshot/item.h"

static const char *const files[] = {CROFT_FILE_KERNEL, CROFT_FILE_MODULES, CROFT_FILE_RAW};

void croft_image_prepare(const CroftItem *image, CroftTask *task)
{
    for (gsize i = 0; i < G_N_ELEMENTS(files); i++)
        croft_task_add_item_file(task, files[i], image, files[i], O_RDWR | O_CREAT | O_EXCL);
}

gboolean croft_image_finish(CroftItem *image, GError **error)
{
    g_autofree char *path = croft_item_disk_path(image);
    struct stat info;

    if (stat(path, &info) < 0)
        return croft_fail_errno(error, "Cannot measure %s", path);
    if (info.st_size == 0 || info.st_size > CROFT_DISK_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The archive cannot be used: its disk is empty or too large"));

    image->size = (info.st_size + CROFT_SECTOR_BYTES - 1) / CROFT_SECTOR_BYTES * CROFT_SECTOR_BYTES;
    image->sealed = TRUE;
    if (truncate(path, image->size) < 0)
        return croft_fail_errno(error, "Cannot write %s", path);
    for (gsize i = 0; i < G_N_ELEMENTS(files); i++) {
        if (!croft_item_seal_file(image, files[i], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean fail_no_image(const char *name, GError **error)
{
    g_autofree char *quoted = croft_quote(name);

    return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("There is no image %s: \"croftctl image list\" shows them"), quoted);
}

CroftItem *croft_image_open(CroftStore *store, const char *name, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        croft_store_records(store), error, "SELECT id FROM items WHERE name = ?", "s", name);

    if (rows == NULL || (rows->len == 0 && !fail_no_image(name, error)))
        return NULL;
    return croft_item_open(store, croft_vardict_text(rows->pdata[0], "id"), CROFT_KIND_IMAGE,
                           error);
}

GPtrArray *croft_images_list(CroftStore *store, GError **error)
{
    g_autoptr(GPtrArray) images = g_ptr_array_new_with_free_func((GDestroyNotify)croft_item_close);
    g_autoptr(GPtrArray) rows =
        croft_database_query(croft_store_records(store), error,
                             "SELECT id FROM items WHERE name IS NOT NULL ORDER BY name", "");

    if (rows == NULL)
        return NULL;
    for (guint i = 0; i < rows->len; i++) {
        g_autoptr(CroftItem) image = NULL;

        if (!croft_item_try_open(store, croft_vardict_text(rows->pdata[i], "id"), &image, error))
            return NULL;
        /* It was replaced or removed this instant. */
        if (image == NULL || image->name == NULL)
            return croft_images_list(store, error);
        g_ptr_array_add(images, g_steal_pointer(&image));
    }
    return g_steal_pointer(&images);
}

gboolean croft_image_remove(CroftStore *store, const char *name, GError **error)
{
    CroftDatabase *records = croft_store_records(store);
    g_autoptr(GPtrArray) rows =
        croft_database_query(records, error, "SELECT id FROM items WHERE name = ?", "s", name);

    if (rows == NULL)
        return FALSE;
    if (rows->len == 0)
        return fail_no_image(name, error);
    if (!croft_database_write(records, CROFT_COMMIT_DURABLE, error,
                              "UPDATE items SET name = NULL WHERE name = ?", "s", name))
        return FALSE;
    croft_store_note_garbage(store);
    return TRUE;
}

gboolean croft_image_set_name(CroftStore *store, const char *id, const char *name, GError **error)
{
    g_autoptr(CroftItem) image = croft_item_open(store, id, CROFT_KIND_IMAGE, error);

    if (image == NULL || (name[0] != '\0' && !croft_image_name_check(name, error)) ||
        !croft_database_write(
            croft_store_records(store), CROFT_COMMIT_DURABLE, error,
            "UPDATE items SET name = ?1, image = coalesce(?1, image) WHERE id = ?2", "ss",
            name[0] != '\0' ? name : NULL, id))
        return FALSE;
    croft_store_note_garbage(store);
    return TRUE;
}
