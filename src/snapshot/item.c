/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/item.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/quantity.h"

char *croft_item_path(const CroftItem *item, const char *name)
{
    return g_build_filename(item->directory, name, NULL);
}

char *croft_item_disk_path(const CroftItem *item)
{
    return croft_item_path(item, item->parent == NULL ? CROFT_FILE_RAW : CROFT_FILE_QCOW2);
}

const CroftItem *croft_item_image(const CroftItem *item)
{
    while (item->kind != CROFT_KIND_IMAGE && item->parent != NULL)
        item = item->parent;
    return item;
}

const CroftItem *croft_item_kernel(const CroftItem *item)
{
    const CroftItem *image = croft_item_image(item);
    g_autofree char *own = croft_item_path(image, CROFT_FILE_KERNEL);

    if (access(own, F_OK) == 0)
        return image;
    while (image->parent != NULL)
        image = image->parent;
    return image;
}

guint croft_item_count_image_files(const CroftItem *item)
{
    guint count = 0;

    for (item = croft_item_image(item); item != NULL; item = item->parent)
        count++;
    return count;
}

gint64 croft_folder_usage(const char *directory)
{
    g_autoptr(GDir) folder = g_dir_open(directory, 0, NULL);
    const char *name;
    gint64 bytes = 0;

    while (folder != NULL && (name = g_dir_read_name(folder)) != NULL) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat info;

        if (lstat(path, &info) == 0)
            bytes += info.st_blocks * S_BLKSIZE;
    }
    return bytes;
}

gint64 croft_item_layers_usage(const CroftItem *disk)
{
    gint64 bytes = 0;

    /* An unsealed parent is about to become one. */
    for (const CroftItem *item = disk->parent; item != NULL && (item->layer || !item->sealed);
         item = item->parent)
        bytes += croft_folder_usage(item->directory);
    return bytes;
}

/* An image's includes the disks of its layers, shared or not, but not the kernel's. */
static gint64 usage_of(const CroftItem *item)
{
    gint64 bytes = croft_folder_usage(item->directory);

    while (item->kind == CROFT_KIND_IMAGE && item->parent != NULL && item->parent->parent != NULL) {
        item = item->parent;
        bytes += croft_folder_usage(item->directory);
    }
    return bytes;
}

gboolean croft_items_measure(CroftStore *store, const char *const *ids, gint64 *bytes,
                             GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (*bytes = 0; *ids != NULL; ids++) {
        g_autoptr(CroftItem) top = NULL;

        if (!croft_item_try_open(store, *ids, &top, error))
            return FALSE;
        for (const CroftItem *item = top;
             item != NULL && g_strcmp0(item->scope, CROFT_ADMINISTRATOR_SCOPE) != 0 &&
             g_hash_table_add(seen, g_strdup(item->id));
             item = item->parent)
            *bytes += croft_folder_usage(item->directory);
    }
    return TRUE;
}

gboolean croft_item_check_sealed(const CroftItem *item, gboolean wanted, GError **error)
{
    return item->sealed == wanted ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      wanted ? _("Item %s is not sealed yet") : _("Item %s is sealed"), item->id);
}

gboolean croft_item_seal_file(const CroftItem *item, const char *name, GError **error)
{
    g_autofree char *path = croft_item_path(item, name);
    croft_autofd int fd = croft_file_open(path, O_RDONLY | O_NONBLOCK, 0, error);
    struct stat info;

    if (fd < 0)
        return FALSE;
    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return croft_fail(error, CROFT_ERROR_WRONG_STATE, "%s is not a regular file", path);
    /* Its owner could make it writable again. */
    if ((info.st_uid != geteuid() && fchown(fd, geteuid(), getegid()) < 0) ||
        fchmod(fd, CROFT_MODE_SEALED) < 0 || fsync(fd) < 0)
        return croft_fail_errno(error, "Cannot seal %s", path);
    return TRUE;
}

static GVariant *describe_chain(const CroftItem *item)
{
    GVariantBuilder chain = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);

    for (; item != NULL; item = item->parent)
        g_variant_builder_add_value(&chain, g_variant_new_take_string(croft_item_disk_path(item)));
    return g_variant_builder_end(&chain);
}

GVariant *croft_item_describe(const CroftItem *item)
{
    GVariantDict fields = G_VARIANT_DICT_INIT(NULL);
    g_autofree char *created_at = croft_time_format(item->created_at);

    g_variant_dict_insert(&fields, "id", "s", item->id);
    g_variant_dict_insert(&fields, "kind", "s", croft_kind_name(item->kind));
    g_variant_dict_insert(&fields, "directory", "s", item->directory);
    g_variant_dict_insert(&fields, "createdAt", "s", created_at);
    g_variant_dict_insert(&fields, "diskUsed", "x", usage_of(item));
    g_variant_dict_insert(&fields, "sealed", "b", item->sealed);
    if (item->name != NULL)
        g_variant_dict_insert(&fields, "name", "s", item->name);
    if (item->parent != NULL)
        g_variant_dict_insert(&fields, "parent", "s", item->parent->id);
    if (item->properties != NULL)
        g_variant_dict_insert_value(&fields, "properties", item->properties);
    if (item->kind != CROFT_KIND_MEMORY) {
        g_variant_dict_insert(&fields, "size", "x", item->size);
        g_variant_dict_insert(&fields, "image", "s", croft_item_image(item)->image);
        g_variant_dict_insert(&fields, "imageFiles", "x",
                              (gint64)croft_item_count_image_files(item));
        g_variant_dict_insert_value(&fields, "chain", describe_chain(item));
    }
    if (item->kind == CROFT_KIND_DISK && item->parent != NULL) {
        g_variant_dict_insert(&fields, "layer", "b", item->layer);
        g_variant_dict_insert(&fields, "layersUsed", "x", croft_item_layers_usage(item));
        g_variant_dict_insert(&fields, "parentSealed", "b", item->parent->sealed);
    }
    return g_variant_dict_end(&fields);
}
