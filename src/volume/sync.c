/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A commit of rows may reach the disk at any time after it, and a host file's removal too. So a
 * host file is removed only when the deletion of its row is known to be there.
 */
#include "volume/sync.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/file.h"
#include "volume/locks.h"

int croft_fs_sync_names(CroftFs *fs)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) one_at_a_time = g_mutex_locker_new(&fs->sync_lock);
    g_autoptr(GArray) deleted = g_array_new(FALSE, FALSE, sizeof(guint64));
    GError *error = NULL;
    int result = 0;

    g_mutex_lock(&fs->lock);
    gboolean has_files = fs->has_new_files, has_rows = fs->has_new_rows;
    fs->has_new_files = fs->has_new_rows = FALSE;
    g_array_append_vals(deleted, fs->deleted->data, fs->deleted->len);
    g_array_set_size(fs->deleted, 0);
    g_mutex_unlock(&fs->lock);

    if (has_files && fsync(fs->contents) < 0)
        result = errno;
    /* SQLite flushes its log only for a commit that changes something. */
    else if (has_rows && !croft_database_write(fs->database, CROFT_COMMIT_DURABLE, &error,
                                               "UPDATE state SET syncs = syncs + 1", ""))
        result = croft_fs_errno(error);

    for (guint i = 0; result == 0 && i < deleted->len; i++)
        croft_fs_remove_contents(fs, g_array_index(deleted, guint64, i));

    CROFT_FS_LOCK(fs);
    if (result != 0) {
        fs->has_new_files |= has_files;
        fs->has_new_rows |= has_rows;
        g_array_append_vals(fs->deleted, deleted->data, deleted->len);
    }
    return result;
}

/* The kernel reports a failed write once, so it is kept for whoever next syncs that file. */
static void sync_contents(CroftFs *fs, gpointer key)
{
    g_mutex_lock(&fs->lock);
    gpointer version = g_hash_table_lookup(fs->unsynced, key);
    g_mutex_unlock(&fs->lock);
    if (version == NULL)
        return;

    croft_autofd int fd = croft_fs_open_contents(fs, GPOINTER_TO_SIZE(key), O_RDONLY);
    int result = (fd >= 0 ? fsync(fd) == 0 : errno == ENOENT) ? 0 : errno;

    CROFT_FS_LOCK(fs);
    if (result != 0)
        g_hash_table_insert(fs->failed, key, GINT_TO_POINTER(result));
    if (g_hash_table_lookup(fs->unsynced, key) == version)
        g_hash_table_remove(fs->unsynced, key);
}

int croft_fs_sync_file(CroftFs *fs, guint64 id)
{
    gpointer failure = NULL;

    sync_contents(fs, CROFT_FS_KEY(id));
    g_mutex_lock(&fs->lock);
    g_hash_table_steal_extended(fs->failed, CROFT_FS_KEY(id), NULL, &failure);
    g_mutex_unlock(&fs->lock);
    return failure != NULL ? GPOINTER_TO_INT(failure) : croft_fs_sync_names(fs);
}

static int mark_clean(CroftFs *fs, GTimeSpan quiet)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) one_at_a_time = g_mutex_locker_new(&fs->sync_lock);
    GError *error = NULL;
    CROFT_FS_LOCK(fs);

    if (fs->is_clean || g_get_monotonic_time() - fs->changed_at < quiet || fs->has_new_files ||
        fs->has_new_rows || g_hash_table_size(fs->unsynced) > 0 || croft_fs_has_locks(fs))
        return 0;
    /* For the files that were removed. */
    if (fsync(fs->contents) < 0)
        return errno;
    if (!croft_database_write(fs->database, CROFT_COMMIT_DURABLE, &error,
                              "UPDATE state SET clean = 1, bytes = ?, names = ?", "xx", fs->bytes,
                              fs->names))
        return croft_fs_errno(error);
    fs->is_clean = TRUE;
    return 0;
}

int croft_fs_sync_all(CroftFs *fs, GTimeSpan quiet)
{
    guint count;

    g_mutex_lock(&fs->lock);
    g_autofree gpointer *keys = g_hash_table_get_keys_as_array(fs->unsynced, &count);
    g_mutex_unlock(&fs->lock);
    for (guint i = 0; i < count; i++)
        sync_contents(fs, keys[i]);

    int result = croft_fs_sync_names(fs);
    return result != 0 ? result : mark_clean(fs, quiet);
}
