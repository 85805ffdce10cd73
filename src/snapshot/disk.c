/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/sizes.h"
#include "job/qcow2.h"
#include "snapshot/item.h"
#include "snapshot/merge.h"

static gboolean check_size(gint64 size, gint64 least, GError **error)
{
    if (size >= least && size <= CROFT_DISK_MAX && size % CROFT_SECTOR_BYTES == 0)
        return TRUE;

    g_autofree char *min = croft_bytes_format(least);
    g_autofree char *max = croft_bytes_format(CROFT_DISK_MAX);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A disk cannot shrink: its size must be from %s to %s, and a multiple of "
                        "512 bytes"),
                      min, max);
}

static int open_disk(const CroftItem *disk, int flags, GError **error)
{
    g_autofree char *path = croft_item_disk_path(disk);

    return croft_file_open(path, flags, 0600, error);
}

static gboolean write_empty(const CroftItem *disk, GError **error)
{
    croft_autofd int fd = open_disk(disk, O_WRONLY | O_CREAT | O_EXCL, error);
    CroftOutput output = {.fd = fd, .reserve = -1};
    g_autoptr(CroftQcow2Writer) writer = croft_qcow2_writer_new(&output, disk->size);

    if (fd < 0 || !croft_qcow2_writer_finish(writer, error))
        return FALSE;
    return (fchmod(fd, CROFT_MODE_UNSEALED) == 0 && fsync(fd) == 0) ||
           croft_fail_errno(error, "Cannot write a disk");
}

/* Takes @parent. */
static CroftItem *create_over(CroftItem *parent, const char *holder, gint64 size, GError **error)
{
    g_autoptr(CroftItem) below = parent;
    g_autoptr(CroftItem) disk = NULL;

    if (!croft_holder_check(holder, error) ||
        (disk = croft_item_begin(below->store, CROFT_KIND_DISK, error)) == NULL)
        return NULL;
    disk->parent = g_steal_pointer(&below);
    disk->size = size;
    if (!write_empty(disk, error) ||
        !croft_items_record((CroftItem *[]){disk, NULL}, holder, error))
        return NULL;
    return g_steal_pointer(&disk);
}

CroftItem *croft_disk_create(CroftStore *store, const char *holder, const char *parent, gint64 size,
                             GError **error)
{
    g_autoptr(CroftItem) below = croft_item_open(store, parent, CROFT_KIND_BOOTABLE, error);

    if (below == NULL || !croft_item_check_sealed(below, TRUE, error) ||
        !check_size(size, below->size, error))
        return NULL;
    return create_over(g_steal_pointer(&below), holder, size, error);
}

CroftItem *croft_disk_cover(CroftStore *store, const char *holder, const char *id, GError **error)
{
    g_autoptr(CroftItem) below = croft_item_open(store, id, CROFT_KIND_DISK, error);

    if (below == NULL || !croft_item_check_sealed(below, FALSE, error) ||
        !croft_item_check_sealed(below->parent, TRUE, error))
        return NULL;

    gint64 size = below->size;
    return create_over(g_steal_pointer(&below), holder, size, error);
}

gboolean croft_disk_copy(CroftStore *store, const char *source_id, const char *target_id,
                         GError **error)
{
    g_autoptr(CroftItem) target = croft_item_open_locked(store, target_id, CROFT_KIND_DISK, error);
    g_autoptr(CroftItem) source =
        target != NULL ? croft_item_open(store, source_id, CROFT_KIND_DISK, error) : NULL;

    if (source == NULL || !croft_item_check_sealed(target, FALSE, error))
        return FALSE;
    if (g_str_equal(source->id, target->id) || source->size != target->size ||
        !g_str_equal(source->parent->id, target->parent->id))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A disk can only be copied to another with the same parent and size"));

    croft_autofd int from = open_disk(source, O_RDONLY, error);
    croft_autofd int to = from >= 0 ? open_disk(target, O_WRONLY, error) : -1;
    return to >= 0 && croft_fd_copy(from, to, error);
}

static gboolean record_size(const CroftItem *disk, gint64 size, gboolean growing, GError **error)
{
    return croft_database_write(croft_store_records(disk->store), CROFT_COMMIT_DURABLE, error,
                                "UPDATE items SET size = ?, growing = ? WHERE id = ?", "xis", size,
                                growing, disk->id);
}

static gboolean apply_size(const CroftItem *disk, gint64 size, GError **error)
{
    croft_autofd int fd = open_disk(disk, O_WRONLY, error);

    return fd >= 0 && croft_qcow2_set_size(fd, size, error) &&
           (fsync(fd) == 0 || croft_fail_errno(error, "Cannot flush a disk")) &&
           record_size(disk, size, FALSE, error);
}

gboolean croft_disk_grow(CroftStore *store, const char *id, gint64 size, GError **error)
{
    g_autoptr(CroftItem) disk = croft_item_open_locked(store, id, CROFT_KIND_DISK, error);

    return disk != NULL && croft_item_check_sealed(disk, FALSE, error) &&
           check_size(size, disk->size, error) && record_size(disk, size, TRUE, error) &&
           apply_size(disk, size, error);
}

gboolean croft_disks_finish_growing(CroftStore *store, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(croft_store_records(store), error,
                                                     "SELECT id FROM items WHERE growing", "");

    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        g_autoptr(CroftItem) disk = croft_item_open_locked(
            store, croft_vardict_text(rows->pdata[i], "id"), CROFT_KIND_DISK, error);

        if (disk == NULL || !apply_size(disk, disk->size, error))
            return FALSE;
    }
    return rows != NULL;
}

gboolean croft_disk_seal(const CroftItem *disk, GError **error)
{
    const CroftItem *parent = croft_merge_choose_parent(disk);

    if (!croft_item_check_sealed(disk->parent, TRUE, error))
        return FALSE;
    if (parent != disk->parent)
        return croft_merge(disk, parent, TRUE, NULL, error);
    return croft_item_seal_file(disk, CROFT_FILE_QCOW2, error) &&
           croft_database_write(croft_store_records(disk->store), CROFT_COMMIT_DURABLE, error,
                                "UPDATE items SET sealed = 1 WHERE id = ?", "s", disk->id);
}

/* A QEMU that was broken into could keep the file open, and change what its copies read. */
static gboolean check_no_writer(const CroftItem *disk, GError **error)
{
    croft_autofd int fd = open_disk(disk, O_RDONLY, error);

    if (fd < 0)
        return FALSE;
    /* The signal for a broken lease would otherwise be one that ends us. */
    if (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("The disk is still open for writing: stop its sandbox, and try again"));
    return TRUE;
}

gboolean croft_disk_seal_layer(const CroftItem *disk, GError **error)
{
    return croft_item_check_sealed(disk->parent, TRUE, error) &&
           croft_item_seal_file(disk, CROFT_FILE_QCOW2, error) && check_no_writer(disk, error) &&
           croft_database_write(croft_store_records(disk->store), CROFT_COMMIT_DURABLE, error,
                                "UPDATE items SET sealed = 1, layer = 1 WHERE id = ?", "s",
                                disk->id);
}
