/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/inode.h"

#include <errno.h>
#include <fcntl.h>

#include "common/file.h"
#include "volume/locks.h"

#define VERSIONS_MAX 65536

CroftFsClient *croft_fs_client_new(CroftFs *fs, gboolean read_only)
{
    CroftFsClient *client = g_new(CroftFsClient, 1);
    CROFT_FS_LOCK(fs);

    *client = (CroftFsClient){fs, read_only, g_hash_table_new(NULL, NULL)};
    g_ptr_array_add(fs->clients, client);
    return client;
}

void croft_fs_client_free(CroftFsClient *client)
{
    CROFT_FS_LOCK(client->fs);

    croft_fs_leave_locks(client);
    g_ptr_array_remove_fast(client->fs->clients, client);
    g_hash_table_unref(client->open);
    g_free(client);
}

gboolean croft_fs_holds(const CroftFsClient *client, guint64 id)
{
    return g_hash_table_contains(client->open, CROFT_FS_KEY(id));
}

static gboolean is_held(CroftFs *fs, guint64 id, gboolean by_a_writer)
{
    for (guint i = 0; i < fs->clients->len; i++) {
        const CroftFsClient *client = fs->clients->pdata[i];

        if (!(by_a_writer && client->read_only) && croft_fs_holds(client, id))
            return TRUE;
    }
    return FALSE;
}

static int read_inode(CroftFs *fs, guint64 id, CroftFsInode *inode)
{
    GError *error = NULL;
    g_autoptr(GVariant) row = croft_database_get(
        fs->database, &error,
        "SELECT mode, uid, gid, links, mtime, ctime, length(CAST(target AS BLOB)) AS size"
        " FROM inodes WHERE id = ?",
        "x", (gint64)id);

    if (row == NULL) {
        int result = croft_fs_errno(error);
        return result == ENOENT ? ESTALE : result;
    }
    *inode = (CroftFsInode){
        id,
        croft_vardict_number(row, "mode"),
        croft_vardict_number(row, "uid"),
        croft_vardict_number(row, "gid"),
        croft_vardict_number(row, "links"),
        croft_vardict_number(row, "size"),
        croft_vardict_number(row, "mtime"),
        croft_vardict_number(row, "ctime"),
    };
    if (!S_ISREG(inode->mode))
        return 0;

    croft_autofd int fd = croft_fs_open_contents(fs, id, O_PATH);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return EIO;
    inode->size = status.st_size;
    inode->mtime = croft_fs_nanoseconds(status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    inode->ctime =
        MAX(inode->ctime, croft_fs_nanoseconds(status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
    return 0;
}

int croft_fs_get(const CroftFsClient *client, guint64 id, CroftFsInode *inode)
{
    int result = read_inode(client->fs, id, inode);

    return result == 0 && inode->links == 0 && !croft_fs_holds(client, id) ? ESTALE : result;
}

int croft_fs_get_target(CroftFs *fs, guint64 id, char **target)
{
    GError *error = NULL;
    g_autoptr(GVariant) row = croft_database_get(
        fs->database, &error, "SELECT hex(target) AS target FROM inodes WHERE id = ?", "x",
        (gint64)id);

    if (row == NULL)
        return croft_fs_errno(error);
    *target = croft_fs_decode_text(row, "target");
    return 0;
}

static void add_bytes(CroftFs *fs, gint64 bytes)
{
    fs->bytes += bytes;
    fs->bytes_added += bytes;
}

static int free_inode(CroftFs *fs, gpointer data)
{
    const CroftFsInode *inode = data;
    GError *error = NULL;

    if (!CROFT_FS_WRITE(fs, &error, "DELETE FROM inodes WHERE id = ?", "x", (gint64)inode->id))
        return croft_fs_errno(error);
    add_bytes(fs, -croft_fs_space_for(inode->size));
    if (S_ISREG(inode->mode))
        g_array_append_val(fs->deleted, inode->id);
    return 0;
}

int croft_fs_hold(CroftFsClient *client, guint64 id, guint64 count)
{
    gsize before = GPOINTER_TO_SIZE(g_hash_table_lookup(client->open, CROFT_FS_KEY(id)));
    CroftFsInode inode;
    int result = before > 0 ? 0 : read_inode(client->fs, id, &inode);

    if (result != 0 || count == 0)
        return result;
    /* Or it could tell whether another sandbox that only reads has that file open. */
    if (before == 0 && inode.links == 0 && client->read_only)
        return ESTALE;
    if (before == 0 && g_hash_table_size(client->open) >= CROFT_FS_OPEN_MAX)
        return ENFILE;
    g_hash_table_insert(client->open, CROFT_FS_KEY(id),
                        GSIZE_TO_POINTER(MIN(before + MIN(count, G_MAXUINT32), G_MAXUINT32)));
    return 0;
}

void croft_fs_release(CroftFsClient *client, guint64 id)
{
    gsize count = GPOINTER_TO_SIZE(g_hash_table_lookup(client->open, CROFT_FS_KEY(id)));
    CroftFsInode inode;

    if (count > 1)
        g_hash_table_insert(client->open, CROFT_FS_KEY(id), GSIZE_TO_POINTER(count - 1));
    else if (g_hash_table_remove(client->open, CROFT_FS_KEY(id)) &&
             read_inode(client->fs, id, &inode) == 0 && inode.links == 0 &&
             !is_held(client->fs, id, FALSE))
        croft_fs_transact(client->fs, free_inode, &inode);
}

int croft_fs_make(CroftFs *fs, CroftFsInode *inode, const char *target)
{
    gint64 bytes = croft_fs_space_for(target != NULL ? (gint64)strlen(target) : 0);
    int result = croft_fs_make_room(fs, bytes + CROFT_FS_NAME_BYTES);
    GError *error = NULL;

    if (result != 0)
        return result;

    g_autoptr(GVariant) row =
        croft_database_get(fs->database, &error,
                           "INSERT INTO inodes (mode, uid, gid, links, mtime, ctime, target)"
                           " VALUES (?1, ?2, ?3, 0, ?4, ?4, ?5) RETURNING id",
                           "xxxxs", (gint64)inode->mode, (gint64)inode->uid, (gint64)inode->gid,
                           croft_fs_now(), target);
    if (row == NULL)
        return croft_fs_errno(error);

    guint64 id = croft_vardict_number(row, "id");
    add_bytes(fs, bytes);
    if (S_ISREG(inode->mode)) {
        /* A transaction that failed may have left one. */
        croft_autofd int fd = croft_fs_open_contents(fs, id, O_WRONLY | O_CREAT | O_TRUNC);

        if (fd < 0)
            return errno;
        fs->has_new_files = TRUE;
    }
    return read_inode(fs, id, inode);
}

int croft_fs_put(CroftFs *fs, CroftFsInode *inode)
{
    GError *error = NULL;

    if (inode->links == 0 && !is_held(fs, inode->id, FALSE))
        return free_inode(fs, inode);
    inode->ctime = croft_fs_now();
    return CROFT_FS_WRITE(
               fs, &error,
               "UPDATE inodes SET mode = ?, uid = ?, gid = ?, links = ?, ctime = ? WHERE id = ?",
               "xxxxxx", (gint64)inode->mode, (gint64)inode->uid, (gint64)inode->gid,
               (gint64)inode->links, inode->ctime, (gint64)inode->id)
               ? 0
               : croft_fs_errno(error);
}

int croft_fs_set_mtime(CroftFs *fs, CroftFsInode *inode, gint64 mtime)
{
    GError *error = NULL;

    inode->mtime = mtime;
    if (!S_ISREG(inode->mode))
        return CROFT_FS_WRITE(fs, &error, "UPDATE inodes SET mtime = ?, ctime = ? WHERE id = ?",
                              "xxx", mtime, croft_fs_now(), (gint64)inode->id)
                   ? 0
                   : croft_fs_errno(error);

    croft_autofd int fd = croft_fs_open_contents(fs, inode->id, O_RDONLY);
    if (fd < 0 ||
        futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, croft_fs_timespec(mtime)}) < 0)
        return errno;
    croft_fs_note_change(fs, inode->id);
    return 0;
}

/* Those that were deleted before @time and that no writer has open, oldest first. */
static GArray *list_orphans(CroftFs *fs, gint64 time)
{
    GArray *orphans = g_array_new(FALSE, FALSE, sizeof(CroftFsInode));
    g_autoptr(GPtrArray) rows = croft_database_query(
        fs->database, NULL, "SELECT id FROM inodes WHERE links = 0 AND ctime < ? ORDER BY ctime",
        "x", time);

    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        guint64 id = croft_vardict_number(rows->pdata[i], "id");
        CroftFsInode inode;

        if (!is_held(fs, id, TRUE) && read_inode(fs, id, &inode) == 0)
            g_array_append_val(orphans, inode);
    }
    return orphans;
}

static gint64 count_all(const CroftFs *fs)
{
    return fs->bytes + fs->names * CROFT_FS_NAME_BYTES;
}

int croft_fs_make_room(CroftFs *fs, gint64 bytes)
{
    if (bytes <= 0 || count_all(fs) + bytes <= fs->size)
        return 0;
    if (croft_fs_count_used(fs) + bytes > fs->size)
        return ENOSPC;

    g_autoptr(GArray) orphans = list_orphans(fs, G_MAXINT64);
    int result = 0;
    for (guint i = 0; result == 0 && i < orphans->len && count_all(fs) + bytes > fs->size; i++)
        result = croft_fs_transact(fs, free_inode, &g_array_index(orphans, CroftFsInode, i));
    return result;
}

int croft_fs_free_orphans(CroftFs *fs, gint64 time)
{
    g_autoptr(GArray) orphans = list_orphans(fs, time);
    int result = 0;

    for (guint i = 0; result == 0 && i < orphans->len; i++)
        result = croft_fs_transact(fs, free_inode, &g_array_index(orphans, CroftFsInode, i));
    return result;
}

gint64 croft_fs_count_used(CroftFs *fs)
{
    g_autoptr(GArray) orphans = list_orphans(fs, G_MAXINT64);
    gint64 used = count_all(fs);

    for (guint i = 0; i < orphans->len; i++)
        used -= croft_fs_space_for(g_array_index(orphans, CroftFsInode, i).size);
    return used;
}

guint64 croft_fs_get_version(CroftFs *fs, guint64 id)
{
    gpointer version = g_hash_table_lookup(fs->versions, CROFT_FS_KEY(id));

    return version != NULL ? GPOINTER_TO_SIZE(version) : fs->version_floor;
}

void croft_fs_note_change(CroftFs *fs, guint64 id)
{
    if (g_hash_table_size(fs->versions) >= VERSIONS_MAX) {
        g_hash_table_remove_all(fs->versions);
        fs->version_floor = fs->version;
    }
    fs->version++;
    g_hash_table_insert(fs->versions, CROFT_FS_KEY(id), GSIZE_TO_POINTER(fs->version));
    g_hash_table_insert(fs->unsynced, CROFT_FS_KEY(id), GSIZE_TO_POINTER(fs->version));
}
