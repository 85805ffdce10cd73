/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/transfer.h"

#include <fcntl.h>
#include <glib/gi18n.h>

#include "common/file.h"
#include "common/image-name.h"
#include "snapshot/image.h"
#include "snapshot/item.h"
#include "snapshot/memory.h"
#include "snapshot/signature.h"

#define MAP_TYPE G_VARIANT_TYPE("a{ss}")

static gboolean add_memory(CroftTask *task, const CroftItem *memory, GVariant *notes,
                           GError **error)
{
    g_auto(GStrv) names = croft_memory_list(memory, error);

    if (names == NULL || !croft_item_check_sealed(memory, TRUE, error))
        return FALSE;
    if (memory->parent != NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Item %s holds only changes to its parent"), memory->id);
    for (guint i = 0; names[i] != NULL; i++) {
        if (i >= CROFT_MEMORY_FILES_MAX || !croft_memory_file_name_is_valid(names[i]))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("An archive takes up to %d memory files, with plain names"),
                              CROFT_MEMORY_FILES_MAX);
        croft_task_add_item_file(task, "memory", memory, names[i], O_RDONLY);
    }

    char *signature = croft_signature_make(memory, notes, error);
    if (signature == NULL)
        return FALSE;
    croft_task_set(task, "signature", g_variant_new_take_string(signature));
    croft_task_set(task, "memoryNames", g_variant_new_strv((const char *const *)names, -1));
    croft_task_set(task, "properties", memory->properties);
    return TRUE;
}

gboolean croft_transfer_export(CroftStore *store, const char *disk_id, const char *memory_id,
                               GVariant *notes, int archive, GError **error)
{
    g_autoptr(CroftItem) disk = croft_item_open(store, disk_id, CROFT_KIND_BOOTABLE, error);
    g_autoptr(CroftItem) memory = NULL;
    g_autoptr(CroftTask) task = croft_task_new("export");

    if (disk == NULL || !croft_item_check_sealed(disk, TRUE, error))
        return FALSE;
    if (memory_id[0] != '\0') {
        memory = croft_item_open(store, memory_id, CROFT_KIND_MEMORY, error);
        if (memory == NULL || !add_memory(task, memory, notes, error))
            return FALSE;
    }

    const CroftItem *kernel = croft_item_kernel(disk);
    croft_task_set(task, "image", g_variant_new_string(croft_item_image(disk)->image));
    croft_task_set(task, "notes", notes);
    croft_task_add_item_file(task, CROFT_FILE_KERNEL, kernel, CROFT_FILE_KERNEL, O_RDONLY);
    croft_task_add_item_file(task, CROFT_FILE_MODULES, kernel, CROFT_FILE_MODULES, O_RDONLY);
    croft_task_add_chain(task, disk, NULL);
    croft_task_add_fd(task, "archive", archive);

    g_autoptr(GVariant) answer = croft_task_run(task, error);
    return answer != NULL;
}

static gboolean fail_answer(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERNAL, "A job's answer is malformed");
}

/* The job could go on writing to the files that it was given, so it is copies that are checked. */
static gboolean fill_memory(CroftItem *memory, const char **names, GUnixFDList *scratches,
                            GError **error)
{
    const int *fds = g_unix_fd_list_peek_fds(scratches, NULL);

    for (guint i = 0; names[i] != NULL; i++) {
        if (i >= CROFT_MEMORY_FILES_MAX || !croft_memory_file_name_is_valid(names[i]))
            return fail_answer(error);

        g_autofree char *path = croft_item_path(memory, names[i]);
        croft_autofd int fd = croft_file_open(path, O_WRONLY | O_CREAT | O_EXCL, 0600, error);
        if (fd < 0 || !croft_copy_within_reserve(fds[i], fd, error))
            return FALSE;
    }
    return TRUE;
}

/* Leaves @kept NULL if the memory may not be used. */
static gboolean take_memory(CroftStore *store, GVariant *answer, GVariant *notes,
                            GUnixFDList *scratches, gboolean trusted, CroftItem **kept,
                            GError **error)
{
    g_autoptr(CroftItem) memory = croft_item_begin(store, CROFT_KIND_MEMORY, error);
    g_autofree const char **names = NULL;

    if (memory == NULL)
        return FALSE;
    memory->sealed = TRUE;
    memory->properties = g_variant_lookup_value(answer, "properties", MAP_TYPE);
    if (memory->properties == NULL || !g_variant_lookup(answer, "memoryNames", "^a&s", &names))
        return fail_answer(error);
    if (!fill_memory(memory, names, scratches, error))
        return FALSE;
    if (!trusted && !croft_signature_verify(memory, notes, croft_vardict_text(answer, "signature"),
                                            &trusted, error))
        return FALSE;
    if (!trusted)
        return TRUE;
    *kept = g_steal_pointer(&memory);
    return croft_memory_seal_files(*kept, error);
}

static GVariant *unpack(CroftItem *image, int archive, GUnixFDList *scratches, GError **error)
{
    g_autoptr(CroftTask) task = croft_task_new("import");

    croft_task_add_fd(task, "archive", archive);
    croft_image_prepare(image, task);
    for (guint i = 0; i < CROFT_MEMORY_FILES_MAX; i++) {
        croft_autofd int scratch = croft_store_scratch(image->store, error);

        if (scratch < 0 || g_unix_fd_list_append(scratches, scratch, error) < 0)
            return NULL;
        croft_task_add_fd(task, "memory", scratch);
    }
    return croft_task_run(task, error);
}

GVariant *croft_transfer_import(CroftStore *store, const char *holder, int archive,
                                gboolean trusted, GError **error)
{
    g_autoptr(GUnixFDList) scratches = g_unix_fd_list_new();
    g_autoptr(CroftItem) image =
        croft_holder_check(holder, error) ? croft_item_begin(store, CROFT_KIND_IMAGE, error) : NULL;
    g_autoptr(GVariant) answer = image != NULL ? unpack(image, archive, scratches, error) : NULL;

    if (answer == NULL)
        return NULL;

    g_autoptr(GVariant) notes = g_variant_lookup_value(answer, "notes", MAP_TYPE);
    g_autoptr(CroftItem) memory = NULL;
    gboolean has_memory = g_variant_lookup(answer, "memoryNames", "*", NULL);
    image->image = g_strdup(croft_vardict_text(answer, "image"));
    if (notes == NULL || image->image == NULL) {
        fail_answer(error);
        return NULL;
    }
    if (!croft_image_name_check(image->image, error) || !croft_image_finish(image, error) ||
        (has_memory && !take_memory(store, answer, notes, scratches, trusted, &memory, error)) ||
        !croft_items_record((CroftItem *[]){image, memory, NULL}, holder, error))
        return NULL;

    GVariantDict result = G_VARIANT_DICT_INIT(NULL);
    g_variant_dict_insert(&result, "disk", "s", image->id);
    g_variant_dict_insert_value(&result, "notes", notes);
    if (memory != NULL)
        g_variant_dict_insert(&result, "memory", "s", memory->id);
    else if (has_memory)
        g_variant_dict_insert(&result, "memoryDropped", "b", TRUE);
    return g_variant_dict_end(&result);
}
