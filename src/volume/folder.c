/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A guest's kernel checks most of this too, but it is not trusted, and others change the volume. */
#include "volume/folder.h"

#include <errno.h>

#include "api/limits.h"
#include "volume/inode.h"

/* Of a folder into which another is moved. Finding out takes a step for each. */
#define DEPTH_MAX 4096

static int get_folder(const CroftFsClient *client, guint64 id, CroftFsInode *folder)
{
    int result = croft_fs_get(client, id, folder);

    return result == 0 && !S_ISDIR(folder->mode) ? ENOTDIR : result;
}

static int check_name(const char *name)
{
    if (name[0] == '\0' || strchr(name, '/') != NULL || g_str_equal(name, ".") ||
        g_str_equal(name, ".."))
        return EINVAL;
    return strlen(name) > CROFT_FS_NAME_MAX ? ENAMETOOLONG : 0;
}

int croft_fs_lookup(const CroftFsClient *client, guint64 folder, const char *name,
                    CroftFsInode *inode)
{
    int result = check_name(name);
    GError *error = NULL;

    if (result != 0)
        return result;

    g_autoptr(GVariant) row = croft_database_get(
        client->fs->database, &error, "SELECT inode FROM entries WHERE parent = ? AND name = ?",
        "xs", (gint64)folder, name);
    if (row != NULL)
        return croft_fs_get(client, croft_vardict_number(row, "inode"), inode);

    int missing = croft_fs_errno(error);
    result = get_folder(client, folder, inode);
    return result != 0 ? result : missing;
}

int croft_fs_get_parent(CroftFs *fs, guint64 folder, guint64 *parent)
{
    GError *error = NULL;

    *parent = CROFT_FS_ROOT;
    if (folder == CROFT_FS_ROOT)
        return 0;

    g_autoptr(GVariant) row = croft_database_get(
        fs->database, &error, "SELECT parent FROM entries WHERE inode = ?", "x", (gint64)folder);
    if (row == NULL)
        return croft_fs_errno(error);
    *parent = croft_vardict_number(row, "parent");
    return 0;
}

static void entry_clear(gpointer entry)
{
    g_free(((CroftFsEntry *)entry)->name);
}

int croft_fs_list(const CroftFsClient *client, guint64 folder, gint64 place, int count,
                  GArray **entries)
{
    CroftFsInode inode;
    int result = get_folder(client, folder, &inode);
    GError *error = NULL;

    if (result != 0)
        return result;

    g_autoptr(GPtrArray) rows =
        croft_database_query(client->fs->database, &error,
                             "SELECT e.id, hex(name) AS name, inode, mode FROM entries e"
                             " INDEXED BY entries_in_order JOIN inodes i ON i.id = inode"
                             " WHERE parent = ? AND e.id > ? ORDER BY e.id LIMIT ?",
                             "xxi", (gint64)folder, place, count);
    if (rows == NULL)
        return croft_fs_errno(error);
    *entries = g_array_sized_new(FALSE, FALSE, sizeof(CroftFsEntry), rows->len);
    g_array_set_clear_func(*entries, entry_clear);
    for (guint i = 0; i < rows->len; i++) {
        GVariant *row = rows->pdata[i];
        CroftFsEntry entry = {croft_vardict_number(row, "id"), croft_fs_decode_text(row, "name"),
                              croft_vardict_number(row, "inode"),
                              croft_vardict_number(row, "mode")};

        g_array_append_val(*entries, entry);
    }
    return 0;
}

static int touch(CroftFs *fs, guint64 folder)
{
    return croft_fs_set_mtime(fs, &(CroftFsInode){folder, S_IFDIR}, croft_fs_now());
}

static int add_entry(CroftFs *fs, guint64 folder, const char *name, guint64 inode)
{
    GError *error = NULL;

    if (!CROFT_FS_WRITE(fs, &error, "INSERT INTO entries (parent, name, inode) VALUES (?, ?, ?)",
                        "xsx", (gint64)folder, name, (gint64)inode))
        return croft_fs_errno(error);
    fs->names++;
    return touch(fs, folder);
}

static int remove_entry(CroftFs *fs, guint64 folder, const char *name)
{
    GError *error = NULL;

    if (!CROFT_FS_WRITE(fs, &error, "DELETE FROM entries WHERE parent = ? AND name = ?", "xs",
                        (gint64)folder, name))
        return croft_fs_errno(error);
    fs->names--;
    return touch(fs, folder);
}

static int check_new_name(const CroftFsClient *client, guint64 folder, const char *name)
{
    CroftFsInode other;
    int result = croft_fs_lookup(client, folder, name, &other);

    if (result != ENOENT)
        return result == 0 ? EEXIST : result;
    return client->fs->names >= CROFT_VOLUME_NAMES_MAX
               ? ENOSPC
               : croft_fs_make_room(client->fs, CROFT_FS_NAME_BYTES);
}

static int add_link(CroftFs *fs, guint64 folder, const char *name, CroftFsInode *inode)
{
    int result = add_entry(fs, folder, name, inode->id);

    inode->links++;
    return result != 0 ? result : croft_fs_put(fs, inode);
}

int croft_fs_create(const CroftFsClient *client, guint64 folder, const char *name,
                    CroftFsInode *inode, const char *target)
{
    CroftFsInode parent;
    int result;

    if ((result = check_new_name(client, folder, name)) != 0 ||
        (result = get_folder(client, folder, &parent)) != 0)
        return result;
    if (parent.mode & S_ISGID) {
        inode->gid = parent.gid;
        inode->mode |= S_ISDIR(inode->mode) ? S_ISGID : 0;
    }
    result = croft_fs_make(client->fs, inode, target);
    return result != 0 ? result : add_link(client->fs, folder, name, inode);
}

int croft_fs_link(const CroftFsClient *client, guint64 folder, const char *name,
                  CroftFsInode *inode)
{
    int result = S_ISDIR(inode->mode) ? EPERM : check_new_name(client, folder, name);

    if (result == 0 && inode->links >= CROFT_FS_LINKS_MAX)
        result = EMLINK;
    return result != 0 ? result : add_link(client->fs, folder, name, inode);
}

static int check_empty(const CroftFsClient *client, guint64 folder)
{
    g_autoptr(GArray) entries = NULL;
    int result = croft_fs_list(client, folder, 0, 1, &entries);

    return entries != NULL && entries->len > 0 ? ENOTEMPTY : result;
}

int croft_fs_unlink(const CroftFsClient *client, guint64 folder, const char *name,
                    gboolean is_folder)
{
    CroftFsInode inode;
    int result = croft_fs_lookup(client, folder, name, &inode);

    if (result != 0)
        return result;
    if (!is_folder && S_ISDIR(inode.mode))
        return EISDIR;
    if ((is_folder && (result = check_empty(client, inode.id)) != 0) ||
        (result = remove_entry(client->fs, folder, name)) != 0)
        return result;
    inode.links--;
    return croft_fs_put(client->fs, &inode);
}

static int check_not_inside(CroftFs *fs, guint64 folder, guint64 moved)
{
    int result = 0;

    for (int depth = 0; result == 0 && folder != CROFT_FS_ROOT; depth++) {
        if (folder == moved)
            return EINVAL;
        result = depth < DEPTH_MAX ? croft_fs_get_parent(fs, folder, &folder) : ELOOP;
    }
    return result;
}

int croft_fs_rename(const CroftFsClient *client, guint64 folder, const char *name,
                    guint64 new_folder, const char *new_name, gboolean may_replace)
{
    CroftFsInode inode, old;
    int result = croft_fs_lookup(client, folder, name, &inode);

    if (result != 0)
        return result;

    int found = croft_fs_lookup(client, new_folder, new_name, &old);
    if (found != 0 && found != ENOENT)
        return found;
    if (found == 0 && !may_replace)
        return EEXIST;
    if (found == 0 && old.id == inode.id)
        return 0;
    if ((S_ISDIR(inode.mode) &&
         (result = check_not_inside(client->fs, new_folder, inode.id)) != 0) ||
        (found == 0 &&
         (result = croft_fs_unlink(client, new_folder, new_name, S_ISDIR(inode.mode))) != 0) ||
        (result = remove_entry(client->fs, folder, name)) != 0 ||
        (result = add_entry(client->fs, new_folder, new_name, inode.id)) != 0)
        return result;
    return croft_fs_put(client->fs, &inode);
}
