/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The guest may run again as soon as we return. So a job first works out its whole answer in
 * memory, and only if that is too large does a second one get a copy of the disk's file, which it
 * can read at any pace.
 */
#include "snapshot/read-disk.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/socket.h>

#include "common/file.h"
#include "snapshot/item.h"
#include "snapshot/task.h"

typedef struct {
    const CroftItem *disk;
    const char *operation;
    const char *path, *user;
    int stream;
} DiskRead;

/* @copy stands in for the disk's own file, unless it is -1. */
static GVariant *run(const DiskRead *request, int copy, GError **error)
{
    g_autoptr(CroftTask) task = croft_task_new("read");
    const CroftItem *disk = request->disk;

    croft_task_set(task, "operation", g_variant_new_string(request->operation));
    croft_task_set(task, "path", g_variant_new_bytestring(request->path));
    croft_task_set(task, "user", g_variant_new_string(request->user));
    croft_task_set(task, "size", g_variant_new_int64(disk->size));
    croft_task_set(task, "atOnce", g_variant_new_boolean(copy < 0 && !disk->sealed));
    croft_task_add_fd(task, "stream", request->stream);
    if (copy >= 0)
        croft_task_add_fd(task, "layers", copy);
    croft_task_add_chain(task, copy >= 0 ? disk->parent : disk, NULL);
    return croft_task_run(task, error);
}

static gboolean start(const DiskRead *request, GError **error)
{
    g_autoptr(GVariant) first = run(request, -1, error);

    if (first == NULL)
        return FALSE;
    if (request->disk->sealed || !g_variant_lookup(first, "tooLarge", "b", NULL))
        return TRUE;

    g_autofree char *path = croft_item_disk_path(request->disk);
    croft_autofd int original = croft_file_open(path, O_RDONLY, 0, error);
    croft_autofd int copy = original >= 0 ? croft_store_scratch(request->disk->store, error) : -1;
    if (copy < 0 || !croft_copy_within_reserve(original, copy, error))
        return FALSE;

    g_autoptr(GVariant) second = run(request, copy, error);
    return second != NULL;
}

int croft_read_disk_start(CroftStore *store, const char *id, const char *operation,
                          const char *path, const char *user, GError **error)
{
    static const char *const operations[] = {"file.stat", "file.read", "archive.read", "root.read",
                                             NULL};
    g_autoptr(CroftItem) disk = croft_item_open(store, id, CROFT_KIND_BOOTABLE, error);
    int pair[2];

    if (disk == NULL)
        return -1;
    if (!g_strv_contains(operations, operation)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("A disk answers only file.stat, file.read, archive.read and root.read"));
        return -1;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        croft_fail_errno(error, "Cannot make a socket");
        return -1;
    }

    croft_autofd int for_caller = pair[0];
    croft_autofd int for_job = pair[1];
    DiskRead request = {disk, operation, path, user, for_job};
    return start(&request, error) ? g_steal_fd(&for_caller) : -1;
}
