/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/files.h"

#include <errno.h>
#include <glib/gi18n.h>

#include "api/limits.h"
#include "volume/archive.h"
#include "volume/contents.h"
#include "volume/inode.h"
#include "volume/sync.h"
#include "volume/tree.h"

#define FILE_MODE 0644
#define FOLDER_MODE 0755

/* What a transaction works on. */
typedef struct {
    CroftVolumeCall *call;
    CroftFsPlace place;
    CroftFsInode *file;
} Change;

static int transact(Change *change, CroftFsFunc func)
{
    CroftFs *fs = change->call->client->fs;

    g_mutex_lock(&fs->lock);
    int result = croft_fs_transact(fs, func, change);
    g_mutex_unlock(&fs->lock);
    return result != 0 ? result : croft_fs_sync_names(fs);
}

static int resolve(Change *change, const char *path, gboolean follows)
{
    const CroftVolumeCall *call = change->call;
    CroftFsInode parents = croft_volume_new_inode(call, S_IFDIR | FOLDER_MODE);
    CroftFsWalk walk = {CROFT_FS_ROOT, follows,
                        croft_fields_get_flag(call->request, "noParents") ? NULL : &parents};

    return croft_fs_resolve(call->client, &walk, path, &change->place);
}

static mode_t get_mode(const CroftVolumeCall *call, mode_t type, mode_t usual)
{
    return type | (croft_fields_get_number(call->request, "mode", usual) & ALLPERMS);
}

static gboolean answer(CroftVolumeCall *call, int result, const char *action, const char *path,
                       const CroftFsInode *inode, GError **error)
{
    if (result == EEXIST && croft_fields_get_flag(call->request, "exclusive")) {
        g_autofree char *quoted = croft_quote(path);
        return croft_fail(error, CROFT_ERROR_WRONG_STATE, _("%s already exists"), quoted);
    }
    if (result != 0)
        return croft_volume_fail(result, action, path, error);
    croft_volume_add_entry(call, path, inode, call->result);
    return TRUE;
}

static gboolean stat_file(CroftVolumeCall *call, GError **error)
{
    CroftFsPlace place;

    return answer(call, croft_fs_find(call->client, call->path, FALSE, &place), _("Cannot find"),
                  call->path, &place.inode, error);
}

static int check_regular(const CroftFsInode *inode)
{
    if (S_ISREG(inode->mode))
        return 0;
    return S_ISDIR(inode->mode) ? EISDIR : EINVAL;
}

static gboolean read_file(CroftVolumeCall *call, GError **error)
{
    g_autofree guint8 *bytes = g_malloc(CROFT_VOLUME_CHUNK_BYTES);
    g_autoptr(GByteArray) info = g_byte_array_new();
    g_auto(CroftVolumeFile) file = {0};
    CroftFsPlace place;
    gsize size = 1;
    int result;

    if ((result = croft_fs_find(call->client, call->path, TRUE, &place)) != 0 ||
        (result = check_regular(&place.inode)) != 0 ||
        (result = croft_volume_file_open(&file, call->client, place.inode.id)) != 0)
        return croft_volume_fail(result, _("Cannot read"), call->path, error);
    croft_volume_add_entry(call, call->path, &file.inode, info);
    if (!croft_volume_send(call, CROFT_RECORD_INFO, info->data, info->len, error))
        return FALSE;
    for (gint64 at = 0; size > 0 && at < file.inode.size; at += (gint64)size) {
        result = croft_fs_read(call->client->fs, file.inode.id, at, bytes,
                               MIN(CROFT_VOLUME_CHUNK_BYTES, file.inode.size - at), &size);
        if (result != 0)
            return croft_volume_fail(result, _("Cannot read"), call->path, error);
        if (!croft_volume_send(call, CROFT_RECORD_DATA, bytes, size, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean receive_contents(CroftVolumeCall *call, CroftVolumeFile *file, GError **error)
{
    gint64 expected = croft_fields_get_number(call->request, "size", -1);

    for (gsize size = 1; size > 0;) {
        g_autoptr(GBytes) bytes = croft_volume_receive(call, error);

        if (bytes == NULL)
            return FALSE;

        const void *data = g_bytes_get_data(bytes, &size);
        int result = croft_volume_file_write(file, file->inode.size, data, size);
        if (result != 0)
            return croft_volume_fail(result, _("Cannot write"), call->path, error);
    }
    return expected < 0 || file->inode.size == expected ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("The upload does not have the size that was announced"));
}

/* A file that is replaced passes on its mode and its owner. */
static int put_in_place(CroftFs *fs, gpointer data)
{
    Change *change = data;
    const CroftVolumeCall *call = change->call;
    const CroftFsPlace *place = &change->place;
    int result = croft_fs_get(call->client, change->file->id, change->file);

    if (result == 0 && (result = resolve(change, call->path, TRUE)) == 0 && place->exists) {
        change->file->mode = get_mode(call, S_IFREG, place->inode.mode & ACCESSPERMS);
        change->file->uid = croft_fields_get_number(call->request, "uid", place->inode.uid);
        change->file->gid = croft_fields_get_number(call->request, "gid", place->inode.gid);
        if (croft_fields_get_flag(call->request, "exclusive"))
            result = EEXIST;
        else if ((result = check_regular(&place->inode)) == 0)
            result = croft_fs_unlink(call->client, place->folder, place->name, FALSE);
    }
    return result != 0 ? result
                       : croft_fs_link(call->client, place->folder, place->name, change->file);
}

static gboolean write_file(CroftVolumeCall *call, GError **error)
{
    g_auto(CroftVolumeFile) file = {0};
    Change change = {call, .file = &file.inode};
    CroftFsInode inode = croft_volume_new_inode(call, get_mode(call, S_IFREG, FILE_MODE));
    int result = g_str_has_suffix(call->path, "/")
                     ? EISDIR
                     : croft_volume_file_make(&file, call->client, inode);

    if (result == 0 && !receive_contents(call, &file, error))
        return FALSE;
    if (result == 0 && (result = croft_fs_sync_file(call->client->fs, file.inode.id)) == 0)
        result = transact(&change, put_in_place);
    return answer(call, result, _("Cannot write"), call->path, &file.inode, error);
}

static int unlink_place(CroftFs *fs, gpointer data)
{
    const Change *change = data;

    return croft_fs_unlink(change->call->client, change->place.folder, change->place.name,
                           S_ISDIR(change->place.inode.mode));
}

static gboolean remove_visited(const CroftFsVisit *visit, gpointer data, GError **error)
{
    CroftVolumeCall *call = data;
    Change change = {call, {visit->folder, .inode = visit->inode}};
    CROFT_FS_LOCK(call->client->fs);

    if (S_ISDIR(visit->inode.mode) && !visit->is_leaving)
        return TRUE;
    g_strlcpy(change.place.name, visit->name, sizeof change.place.name);

    int result = croft_fs_transact(call->client->fs, unlink_place, &change);
    return result == 0 || result == ENOENT || result == ESTALE ||
           croft_volume_fail(result, _("Cannot remove"), visit->path, error);
}

static gboolean remove_file(CroftVolumeCall *call, GError **error)
{
    g_autofree char *quoted = croft_quote(call->path);
    Change change = {call};
    int result = croft_fs_find(call->client, call->path, FALSE, &change.place);

    if (result == 0 && change.place.name[0] == '\0')
        result = EINVAL;
    if (result == 0 && S_ISDIR(change.place.inode.mode) &&
        croft_fields_get_flag(call->request, "recursive") &&
        !croft_fs_visit(call->client, change.place.inode.id, G_MAXINT64, remove_visited, call,
                        error))
        return FALSE;
    if (result == 0 && (result = transact(&change, unlink_place)) == ENOTEMPTY)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The folder %s is not empty: remove it recursively"), quoted);
    return result == 0 || croft_volume_fail(result, _("Cannot remove"), call->path, error);
}

typedef struct {
    CroftVolumeCall *call;
    guint count;
} Listing;

static gboolean list_visited(const CroftFsVisit *visit, gpointer data, GError **error)
{
    Listing *listing = data;
    g_autofree char *path = g_strconcat(listing->call->path, "/", visit->path, NULL);
    g_autoptr(GByteArray) info = g_byte_array_new();

    if (visit->is_leaving)
        return TRUE;
    if (++listing->count > CROFT_LIST_ENTRIES_MAX)
        return croft_fail(
            error, CROFT_ERROR_TOO_LARGE,
            _("The folder has too many entries, or too long ones: list a part of it"));
    croft_volume_add_entry(listing->call, path, &visit->inode, info);
    return croft_volume_send(listing->call, CROFT_RECORD_INFO, info->data, info->len, error);
}

static gboolean list_folder(CroftVolumeCall *call, GError **error)
{
    gint64 depth = MIN(croft_fields_get_number(call->request, "depth", 1), CROFT_LIST_DEPTH_MAX);
    CroftFsPlace place;
    int result = croft_fs_find(call->client, call->path, TRUE, &place);

    if (result != 0 || !S_ISDIR(place.inode.mode))
        return croft_volume_fail(result != 0 ? result : ENOTDIR, _("Cannot read"), call->path,
                                 error);
    return croft_fs_visit(call->client, place.inode.id, depth, list_visited, &(Listing){call},
                          error);
}

static int make_place(CroftFs *fs, gpointer data)
{
    Change *change = data;
    CroftVolumeCall *call = change->call;
    CroftFsPlace *place = &change->place;
    int result = resolve(change, call->path, TRUE);

    if (result != 0)
        return result;
    if (place->exists)
        return S_ISDIR(place->inode.mode) && !croft_fields_get_flag(call->request, "exclusive")
                   ? 0
                   : EEXIST;
    place->inode = croft_volume_new_inode(call, get_mode(call, S_IFDIR, FOLDER_MODE));
    return croft_fs_create(call->client, place->folder, place->name, &place->inode, NULL);
}

static gboolean make_folder(CroftVolumeCall *call, GError **error)
{
    Change change = {call};
    int result = transact(&change, make_place);

    croft_fields_add_flag(call->result, "existed", change.place.exists);
    return answer(call, result, _("Cannot make"), call->path, &change.place.inode, error);
}

static int move_place(CroftFs *fs, gpointer data)
{
    Change *change = data;
    const CroftVolumeCall *call = change->call;
    CroftFsPlace from;
    int result;

    if ((result = croft_fs_resolve(call->client, &(CroftFsWalk){CROFT_FS_ROOT}, call->path,
                                   &from)) != 0 ||
        (result = resolve(change, croft_fields_get(call->request, "to"), FALSE)) != 0)
        return result;
    change->place.inode = from.inode;
    return croft_fs_rename(call->client, from.folder, from.name, change->place.folder,
                           change->place.name, TRUE);
}

static gboolean move_file(CroftVolumeCall *call, GError **error)
{
    const char *to = croft_fields_get(call->request, "to");
    Change change = {call};
    int result = to != NULL ? transact(&change, move_place) : EINVAL;

    return answer(call, result, _("Cannot move"), result == 0 ? to : call->path,
                  &change.place.inode, error);
}

static int change_place(CroftFs *fs, gpointer data)
{
    Change *change = data;
    const CroftVolumeCall *call = change->call;
    CroftFsInode *inode = &change->place.inode;
    int result = croft_fs_resolve(call->client, &(CroftFsWalk){CROFT_FS_ROOT, TRUE}, call->path,
                                  &change->place);

    if (result != 0 || !change->place.exists)
        return result != 0 ? result : ENOENT;
    inode->mode = get_mode(call, inode->mode & S_IFMT, inode->mode);
    inode->uid = croft_fields_get_number(call->request, "uid", inode->uid);
    inode->gid = croft_fields_get_number(call->request, "gid", inode->gid);
    return croft_fs_put(fs, inode);
}

static gboolean change_file(CroftVolumeCall *call, GError **error)
{
    Change change = {call};

    return answer(call, transact(&change, change_place), _("Cannot change"), call->path,
                  &change.place.inode, error);
}

CroftVolumeOperation croft_volume_find_operation(const char *name)
{
    static const struct {
        const char *name;
        CroftVolumeOperation run;
    } operations[] = {
        {"file.stat", stat_file},
        {"file.read", read_file},
        {"file.write", write_file},
        {"file.remove", remove_file},
        {"file.list", list_folder},
        {"file.mkdir", make_folder},
        {"file.move", move_file},
        {"file.change", change_file},
        {"archive.read", croft_volume_pack},
        {"archive.write", croft_volume_unpack},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(operations); i++) {
        if (g_str_equal(operations[i].name, name))
            return operations[i].run;
    }
    return NULL;
}
