/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The job unpacks the archive. Unless that holds a finished disk, the job then asks what to build
 * on, and is given the deepest disk that has its first layers, and files for the disks to come.
 * They are recorded together or not at all. What a job says can harm only its own scope.
 */
#include "snapshot/image-import.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/image-name.h"
#include "common/settings.h"
#include "job/overlay.h"
#include "snapshot/image-layers.h"
#include "snapshot/image.h"
#include "snapshot/item.h"
#include "snapshot/kernel.h"

typedef struct {
    CroftStore *store;
    const char *name, *holder; /* one of them is NULL */
    const char *scope;
    gint64 max_bytes;
    gboolean must_borrow;

    CroftItem *lender; /* of a kernel, or NULL */
    CroftItem *image;
    CroftTask *task;
    GVariant *question;
} Import;

static void import_clear(Import *import)
{
    g_clear_pointer(&import->task, croft_task_free);
    g_clear_pointer(&import->question, g_variant_unref);
    g_clear_pointer(&import->image, croft_item_close);
    g_clear_pointer(&import->lender, croft_item_close);
    /* An image that lost its name, or a kernel's disk that was not needed after all. */
    croft_store_note_garbage(import->store);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Import, import_clear)

static CroftItem *open_default(CroftStore *store)
{
    CroftSettings settings;

    if (!croft_settings_load(&settings, NULL))
        croft_settings_init(&settings);
    return croft_image_open(store, settings.default_image, NULL);
}

static gboolean fail_answer(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERNAL, "A job's answer is malformed");
}

/* @disks are the new ones, parents first. */
static gboolean record(Import *import, GPtrArray *disks, GError **error)
{
    gint64 bytes = 0;

    for (guint i = 0; i < disks->len; i++)
        bytes += croft_folder_usage(((CroftItem *)disks->pdata[i])->directory);
    if (bytes > import->max_bytes)
        return croft_fail_over_allowance(error);
    g_ptr_array_add(disks, NULL);
    return croft_items_record((CroftItem **)disks->pdata, import->holder, error);
}

/* Puts a new disk for each cut between the image and its parent, and lists all that are new. */
static gboolean begin_disks(Import *import, GStrv keys, const GArray *cuts, GPtrArray *disks,
                            GError **error)
{
    CroftItem *image = import->image;

    for (guint i = 0; i < cuts->len; i++) {
        CroftItem *disk = croft_item_begin(import->store, CROFT_KIND_IMAGE, error);

        if (disk == NULL)
            return FALSE;
        disk->image = g_strdup(CROFT_IMAGE_UNNAMED);
        disk->scope = g_strdup(import->scope);
        disk->key = g_strdup(keys[g_array_index(cuts, guint32, i)]);
        disk->parent = image->parent;
        image->parent = disk;
        g_ptr_array_add(disks, disk);
    }
    g_ptr_array_add(disks, image);
    for (guint i = 0; i < disks->len; i++) {
        g_autofree char *path = croft_item_disk_path(disks->pdata[i]);
        croft_task_add_file(import->task, "disks", path, O_RDWR | O_CREAT | O_EXCL);
    }
    return TRUE;
}

static gboolean seal_disks(GPtrArray *disks, GVariant *answer, GError **error)
{
    g_autoptr(GVariant) sizes = g_variant_lookup_value(answer, "sizes", G_VARIANT_TYPE("ax"));

    if (sizes == NULL || g_variant_n_children(sizes) != disks->len)
        return fail_answer(error);
    for (guint i = 0; i < disks->len; i++) {
        CroftItem *disk = disks->pdata[i];

        g_variant_get_child(sizes, i, "x", &disk->size);
        disk->sealed = TRUE;
        if (disk->size < disk->parent->size || disk->size > CROFT_OVERLAY_BYTES_MAX ||
            disk->size % CROFT_SECTOR_BYTES != 0)
            return fail_answer(error);
        if (!croft_item_seal_file(disk, CROFT_FILE_QCOW2, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean remove_file(const CroftItem *image, const char *name, GError **error)
{
    g_autofree char *path = croft_item_path(image, name);

    return unlink(path) == 0 || croft_fail_errno(error, "Cannot remove %s", path);
}

/* Keeps what the job filled of the files that were made for a finished disk. */
static gboolean seal_own_kernel(const CroftItem *image, gboolean allowed, GError **error)
{
    g_autofree char *path = croft_item_path(image, CROFT_FILE_KERNEL);
    struct stat info;
    gboolean (*settle)(const CroftItem *, const char *, GError **) =
        allowed && stat(path, &info) == 0 && info.st_size > 0 ? croft_item_seal_file : remove_file;

    return settle(image, CROFT_FILE_KERNEL, error) && settle(image, CROFT_FILE_MODULES, error) &&
           remove_file(image, CROFT_FILE_RAW, error);
}

/* The image has its parent, which holds the first @applied layers. */
static gboolean write_disks(Import *import, GStrv keys, guint applied, gboolean own_kernel,
                            GError **error)
{
    g_autoptr(GVariant) list =
        g_variant_lookup_value(import->question, "layerSizes", G_VARIANT_TYPE("ax"));
    gsize count = 0;
    const gint64 *sizes =
        list != NULL ? g_variant_get_fixed_array(list, &count, sizeof *sizes) : NULL;
    CroftItem *image = import->image;
    CroftTask *task = import->task;

    if (count + 1 != g_strv_length(keys))
        return fail_answer(error);

    g_autoptr(GArray) cuts = croft_layers_choose_cuts(image->parent, sizes, applied, count);
    g_autoptr(GPtrArray) disks = g_ptr_array_new();
    croft_task_add_chain(task, image->parent, NULL);
    croft_task_set(task, "applied", g_variant_new_uint32(applied));
    croft_task_set(task, "lent", g_variant_new_boolean(import->lender != NULL));
    croft_task_set(
        task, "cuts",
        g_variant_new_fixed_array(G_VARIANT_TYPE_UINT32, cuts->data, cuts->len, sizeof(guint32)));
    if (own_kernel) {
        croft_task_add_item_file(task, CROFT_FILE_KERNEL, image, CROFT_FILE_KERNEL, O_RDWR);
        croft_task_add_item_file(task, CROFT_FILE_MODULES, image, CROFT_FILE_MODULES, O_RDWR);
    }

    g_autoptr(GVariant) answer =
        begin_disks(import, keys, cuts, disks, error) ? croft_task_run(task, error) : NULL;
    return answer != NULL && seal_disks(disks, answer, error) &&
           seal_own_kernel(image, own_kernel, error) && record(import, disks, error);
}

/*
 * Waits for whoever is making the first disk that the image lacks, and looks again. So images that
 * come at once share their base, and then go on side by side.
 */
static gboolean find_or_write(Import *import, const CroftItem *kernel, GStrv keys,
                              gboolean own_kernel, GError **error)
{
    CroftItem *image = import->image;
    g_autoptr(CroftStoreLock) lock = NULL;

    for (const char *locked = NULL;;) {
        CroftItem *same = NULL;
        guint applied;

        if (image->key != NULL && !croft_item_find(import->store, image->key, &same, error))
            return FALSE;
        if (same != NULL) {
            import->image = same;
            croft_item_close(image);
            return croft_item_hold(same, import->holder, error);
        }
        g_clear_pointer(&image->parent, croft_item_close);
        image->parent = croft_layers_find(kernel, keys, &applied, error);
        if (image->parent == NULL)
            return FALSE;

        const char *lacking = keys[applied + 1] != NULL ? keys[applied + 1] : image->key;
        if (lacking == NULL || lacking == locked)
            return write_disks(import, keys, applied, own_kernel, error);
        g_clear_pointer(&lock, croft_store_unlock);
        lock = croft_store_lock(import->store, lacking);
        locked = lacking;
    }
}

static gboolean answer_question(Import *import, GError **error)
{
    GVariant *question = import->question;
    const char *config_digest = croft_vardict_text(question, "configDigest");
    g_autofree const char **diff_ids = NULL;
    gboolean has_kernel = g_variant_lookup(question, "hasKernel", "b", NULL);
    /* Whether a container image has one shows only when its layers are stacked. */
    gboolean own_kernel = !import->must_borrow && (has_kernel || import->name != NULL);
    g_autoptr(CroftItem) kernel = croft_kernel_disk_get(
        import->store, own_kernel && has_kernel ? NULL : import->lender, error);

    if (!g_variant_lookup(question, "diffIds", "^a&s", &diff_ids))
        diff_ids = g_new0(const char *, 1);

    g_auto(GStrv) keys =
        kernel != NULL ? croft_layer_keys(import->scope, kernel, diff_ids, error) : NULL;
    if (keys == NULL)
        return FALSE;
    import->image->properties =
        g_variant_lookup_value(question, "properties", G_VARIANT_TYPE("a{ss}"));
    /* An item has one name at most, so a named image's own disk is not shared. */
    if (import->name == NULL && config_digest != NULL) {
        g_autofree char *step = g_strconcat("config ", config_digest, NULL);
        import->image->key = croft_layer_key_next(keys[g_strv_length(keys) - 1], step);
    }
    return find_or_write(import, kernel, keys, own_kernel, error);
}

static CroftItem *run(Import *import, int archive, GError **error)
{
    CroftItem *image = import->image = croft_item_begin(import->store, CROFT_KIND_IMAGE, error);
    croft_autofd int scratch = image != NULL ? croft_store_scratch(import->store, error) : -1;
    g_autoptr(GPtrArray) disks = g_ptr_array_new();

    if (scratch < 0)
        return NULL;
    image->name = g_strdup(import->name);
    image->image = g_strdup(import->name != NULL ? import->name : CROFT_IMAGE_UNNAMED);
    image->scope = g_strdup(import->scope);
    import->task = croft_task_new("import-image");
    croft_task_set(import->task, "maxBytes", g_variant_new_int64(import->max_bytes));
    croft_task_add_fd(import->task, "archive", archive);
    croft_task_add_fd(import->task, "scratch", scratch);
    croft_image_prepare(image, import->task);
    import->question = croft_task_run(import->task, error);
    g_ptr_array_add(disks, image);
    if (import->question == NULL ||
        !(g_variant_lookup(import->question, "asks", "b", NULL)
              ? answer_question(import, error)
              : croft_image_finish(image, error) && record(import, disks, error)))
        return NULL;
    return g_steal_pointer(&import->image);
}

CroftItem *croft_image_import(CroftStore *store, const char *name, int archive,
                              const char *kernel_from, GError **error)
{
    g_auto(Import) import = {
        store, name, NULL, CROFT_ADMINISTRATOR_SCOPE, G_MAXINT64, kernel_from != NULL};

    if (!croft_image_name_check(name, error))
        return NULL;
    import.lender =
        kernel_from != NULL ? croft_image_open(store, kernel_from, error) : open_default(store);
    return kernel_from == NULL || import.lender != NULL ? run(&import, archive, error) : NULL;
}

static gboolean check_scope(const char *scope, GError **error)
{
    return (scope[0] != '\0' && strlen(scope) <= CROFT_SCOPE_MAX) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("A scope has 1 to %d bytes"),
                      CROFT_SCOPE_MAX);
}

CroftItem *croft_image_add(CroftStore *store, const char *holder, const char *scope, int archive,
                           gint64 max_bytes, GError **error)
{
    g_auto(Import) import = {store, NULL, holder, scope, max_bytes, .lender = open_default(store)};

    return croft_holder_check(holder, error) && check_scope(scope, error)
               ? run(&import, archive, error)
               : NULL;
}

CroftItem *croft_image_find_layers(CroftStore *store, const char *holder, const char *scope,
                                   const char *const *diff_ids, guint *count, GError **error)
{
    g_auto(Import) import = {store, .lender = open_default(store)};
    g_autoptr(CroftItem) kernel = croft_holder_check(holder, error) && check_scope(scope, error)
                                      ? croft_kernel_disk_get(store, import.lender, error)
                                      : NULL;
    g_auto(GStrv) keys = kernel != NULL ? croft_layer_keys(scope, kernel, diff_ids, error) : NULL;
    g_autoptr(CroftItem) found =
        keys != NULL ? croft_layers_find(kernel, keys, count, error) : NULL;

    return found != NULL && croft_item_hold(found, holder, error) ? g_steal_pointer(&found) : NULL;
}
