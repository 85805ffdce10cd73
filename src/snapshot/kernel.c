/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Every scope stands on these disks, so a job that sees no archive makes them. */
#include "snapshot/kernel.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/file.h"
#include "snapshot/image.h"
#include "snapshot/item.h"

#define KEY_PREFIX "kernel-1:"

gboolean croft_item_is_kernel_disk(const CroftItem *item)
{
    return item->key != NULL && item->parent == NULL;
}

static gboolean link_file(const CroftItem *from, const CroftItem *to, const char *name,
                          GError **error)
{
    g_autofree char *existing = croft_item_path(from, name);
    g_autofree char *path = croft_item_path(to, name);

    return (unlink(path) == 0 && link(existing, path) == 0) ||
           croft_fail_errno(error, "Cannot link %s", path);
}

static CroftItem *make(CroftStore *store, const CroftItem *lender, const char *key, GError **error)
{
    g_autoptr(CroftItem) disk = croft_item_begin(store, CROFT_KIND_IMAGE, error);
    croft_autofd int scratch = disk != NULL ? croft_store_scratch(store, error) : -1;
    g_autoptr(CroftTask) task = croft_task_new("kernel");

    if (scratch < 0)
        return NULL;
    disk->image = g_strdup(CROFT_IMAGE_UNNAMED);
    disk->scope = g_strdup(CROFT_ADMINISTRATOR_SCOPE);
    disk->key = g_strdup(key);
    croft_task_add_fd(task, "scratch", scratch);
    croft_image_prepare(disk, task);
    if (lender != NULL)
        croft_task_add_chain(task, lender, NULL);

    g_autoptr(GVariant) answer = croft_task_run(task, error);
    if (answer == NULL ||
        (lender != NULL && !(link_file(lender, disk, CROFT_FILE_KERNEL, error) &&
                             link_file(lender, disk, CROFT_FILE_MODULES, error))) ||
        !croft_image_finish(disk, error) ||
        !croft_items_record((CroftItem *[]){disk, NULL}, NULL, error))
        return NULL;
    return g_steal_pointer(&disk);
}

CroftItem *croft_kernel_disk_get(CroftStore *store, const CroftItem *lender, GError **error)
{
    lender = lender != NULL ? croft_item_kernel(lender) : NULL;
    if (lender != NULL && croft_item_is_kernel_disk(lender))
        return croft_item_open(store, lender->id, CROFT_KIND_IMAGE, error);

    g_autofree char *key = g_strconcat(KEY_PREFIX, lender != NULL ? lender->id : "", NULL);
    g_autoptr(CroftStoreLock) lock = croft_store_lock(store, key);
    CroftItem *found = NULL;

    if (!croft_item_find(store, key, &found, error))
        return NULL;
    return found != NULL ? found : make(store, lender, key, error);
}
