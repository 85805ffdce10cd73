/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/merge.h"

#include "common/file.h"
#include "snapshot/item.h"
#include "snapshot/task.h"

/*
 * A long chain loses at least one file, and then all that are no more than twice what is merged so
 * far: a large one is shared on, not copied at every seal.
 */
const CroftItem *croft_merge_choose_parent(const CroftItem *disk)
{
    const CroftItem *parent = disk->parent;
    gint64 merged = croft_folder_usage(disk->directory);
    /* Then they hold much that was overwritten, and more than their sandbox was promised. */
    gboolean too_large = merged + croft_item_layers_usage(disk) > disk->size;
    guint length = 2;

    for (const CroftItem *item = parent; item->kind == CROFT_KIND_DISK; item = item->parent)
        length++;
    if (length <= CROFT_SEALED_CHAIN_MAX && !too_large)
        return parent;
    for (; parent->kind == CROFT_KIND_DISK; parent = parent->parent, length--) {
        gint64 next = croft_folder_usage(parent->directory);

        if (length <= CROFT_SEALED_CHAIN_MAX && (too_large ? !parent->layer : next > 2 * merged))
            break;
        merged += next;
    }
    return parent;
}

/* The merged file reads the same over the old parent as over the new, so a crash does no harm. */
gboolean croft_merge(const CroftItem *disk, const CroftItem *parent, gboolean sealed,
                     GCancellable *cancellable, GError **error)
{
    g_autofree char *path = croft_item_disk_path(disk);
    croft_autofd int merged = croft_store_scratch(disk->store, error);

    if (merged < 0)
        return FALSE;

    g_autoptr(CroftTask) task = croft_task_new("merge");
    croft_task_add_chain(task, disk, parent);
    croft_task_add_fd(task, "merged", merged);
    croft_task_set_cancellable(task, cancellable);

    g_autoptr(GVariant) answer = croft_task_run(task, error);
    if (answer == NULL ||
        !croft_scratch_install(merged, path, sealed ? CROFT_MODE_SEALED : CROFT_MODE_UNSEALED,
                               error) ||
        !croft_database_write(croft_store_records(disk->store), CROFT_COMMIT_DURABLE, error,
                              "UPDATE items SET sealed = ?, parent = ? WHERE id = ?", "iss", sealed,
                              parent->id, disk->id))
        return FALSE;
    croft_store_note_garbage(disk->store);
    return TRUE;
}

static gboolean is_unshared_layer(const CroftItem *item)
{
    if (!item->layer)
        return FALSE;

    g_autoptr(GVariant) row =
        croft_database_get(croft_store_records(item->store), NULL,
                           "SELECT (SELECT count(*) FROM items WHERE parent = ?1) +"
                           " (SELECT count(*) FROM holds WHERE item = ?1) AS users",
                           "s", item->id);
    return row != NULL && croft_vardict_number(row, "users") == 1;
}

gboolean croft_merge_unshared(CroftStore *store, const char *id, GError **error)
{
    g_autoptr(CroftItem) disk = croft_item_open_locked(store, id, CROFT_KIND_DISK, error);

    if (disk == NULL || !croft_item_check_sealed(disk, FALSE, error))
        return FALSE;

    const CroftItem *parent = disk->parent;
    while (is_unshared_layer(parent))
        parent = parent->parent;
    return parent == disk->parent || croft_merge(disk, parent, FALSE, NULL, error);
}
