/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* No entry leaves the folder, and the last part of a name is never followed: it is replaced. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <glib/gi18n.h>
#include <limits.h>

#include "volume/archive.h"
#include "volume/contents.h"
#include "volume/inode.h"
#include "volume/sync.h"

#define FOLDER_MODE 0755
/* Further ones have the time of the unpacking. */
#define FOLDER_TIMES_MAX (1024 * 1024)

typedef struct {
    CroftVolumeCall *call;
    struct archive *archive;
    GBytes *input;
    GError *input_error;
    guint64 root;
    GArray *files;   /* their ids, to be synced */
    GArray *folders; /* CroftFsInode, whose times are set last */

    struct archive_entry *entry;
    CroftVolumeFile file;
} Unpacker;

static gboolean has_ended(const Unpacker *unpacker)
{
    return unpacker->input != NULL && g_bytes_get_size(unpacker->input) == 0;
}

static la_ssize_t receive_bytes(struct archive *archive, void *data, const void **bytes)
{
    Unpacker *unpacker = data;
    gsize size = 0;

    if (has_ended(unpacker))
        return 0;
    g_clear_pointer(&unpacker->input, g_bytes_unref);
    if (unpacker->input_error != NULL ||
        (unpacker->input = croft_volume_receive(unpacker->call, &unpacker->input_error)) == NULL)
        return -1;
    *bytes = g_bytes_get_data(unpacker->input, &size);
    return (la_ssize_t)size;
}

static gboolean fail_archive(Unpacker *unpacker, GError **error)
{
    const char *cause = archive_error_string(unpacker->archive);
    g_autofree char *quoted = croft_quote(cause != NULL ? cause : "");

    if (unpacker->input_error == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The archive cannot be used: %s"),
                          quoted);
    g_propagate_error(error, g_steal_pointer(&unpacker->input_error));
    return FALSE;
}

static int transact(Unpacker *unpacker, CroftFsFunc func)
{
    CROFT_FS_LOCK(unpacker->call->client->fs);

    return croft_fs_transact(unpacker->call->client->fs, func, unpacker);
}

static int resolve(const Unpacker *unpacker, guint64 start, const char *path, gboolean follows,
                   CroftFsPlace *place)
{
    CroftFsInode parents = croft_volume_new_inode(unpacker->call, S_IFDIR | FOLDER_MODE);

    return croft_fs_resolve(unpacker->call->client, &(CroftFsWalk){start, follows, &parents}, path,
                            place);
}

static int make_root(CroftFs *fs, gpointer data)
{
    Unpacker *unpacker = data;
    g_autofree char *inside = g_strconcat(unpacker->call->path, "/.", NULL);
    CroftFsPlace place;
    int result = resolve(unpacker, CROFT_FS_ROOT, inside, TRUE, &place);

    unpacker->root = place.folder;
    return result;
}

static gint64 get_mtime(struct archive_entry *entry)
{
    return croft_fs_nanoseconds(archive_entry_mtime(entry), archive_entry_mtime_nsec(entry));
}

/* Without set-id bits, since it now has another owner. */
static CroftFsInode new_inode(const Unpacker *unpacker)
{
    return croft_volume_new_inode(unpacker->call, archive_entry_mode(unpacker->entry) &
                                                      (S_IFMT | S_ISVTX | ACCESSPERMS));
}

static int place_folder(Unpacker *unpacker, const CroftFsPlace *place)
{
    CroftFsClient *client = unpacker->call->client;
    CroftFsInode inode = new_inode(unpacker);
    int result = EEXIST;

    if (!place->exists) {
        result = croft_fs_create(client, place->folder, place->name, &inode, NULL);
    } else if (place->inode.id == unpacker->root) {
        return 0;
    } else if (S_ISDIR(place->inode.mode)) {
        inode = (CroftFsInode){place->inode.id, inode.mode, place->inode.uid, place->inode.gid, 1};
        result = croft_fs_put(client->fs, &inode);
    }
    inode.mtime = get_mtime(unpacker->entry);
    if (result == 0 && unpacker->folders->len < FOLDER_TIMES_MAX)
        g_array_append_val(unpacker->folders, inode);
    return result;
}

static int place_hard_link(Unpacker *unpacker, const CroftFsPlace *place, const char *source)
{
    CroftFsClient *client = unpacker->call->client;
    CroftFsPlace first;
    int result = croft_fs_resolve(client, &(CroftFsWalk){unpacker->root}, source, &first);

    if (result != 0 || !first.exists)
        return result != 0 ? result : ENOENT;
    if (place->exists && place->inode.id == first.inode.id)
        return 0;
    if (place->exists)
        result = croft_fs_unlink(client, place->folder, place->name, FALSE);
    return result != 0 ? result : croft_fs_link(client, place->folder, place->name, &first.inode);
}

static int place_entry(CroftFs *fs, gpointer data)
{
    Unpacker *unpacker = data;
    CroftFsClient *client = unpacker->call->client;
    struct archive_entry *entry = unpacker->entry;
    CroftFsInode inode = unpacker->file.client != NULL ? unpacker->file.inode : new_inode(unpacker);
    const char *target = S_ISLNK(inode.mode) ? archive_entry_symlink(entry) : NULL;
    CroftFsPlace place;
    int result = resolve(unpacker, unpacker->root, archive_entry_pathname(entry),
                         S_ISDIR(inode.mode), &place);

    if (result != 0)
        return result;
    if (archive_entry_hardlink(entry) != NULL)
        return place_hard_link(unpacker, &place, archive_entry_hardlink(entry));
    if (S_ISDIR(inode.mode))
        return place_folder(unpacker, &place);
    if (S_ISLNK(inode.mode) && (target == NULL || target[0] == '\0' || strlen(target) >= PATH_MAX))
        return EINVAL;
    if (place.exists && (result = croft_fs_unlink(client, place.folder, place.name, FALSE)) != 0)
        return result;
    if (!S_ISREG(inode.mode))
        result = croft_fs_create(client, place.folder, place.name, &inode, target);
    else if ((result = croft_fs_truncate(fs, &unpacker->file.inode, archive_entry_size(entry))) ==
             0)
        result = croft_fs_link(client, place.folder, place.name, &inode);
    return result != 0 ? result : croft_fs_set_mtime(fs, &inode, get_mtime(entry));
}

static gboolean would_replace(Unpacker *unpacker)
{
    CroftFsPlace place;
    CROFT_FS_LOCK(unpacker->call->client->fs);

    return croft_fs_resolve(unpacker->call->client, &(CroftFsWalk){unpacker->root},
                            archive_entry_pathname(unpacker->entry), &place) == 0 &&
           place.exists;
}

/* Returns an errno, or -1 if the archive is damaged. */
static int receive_file(Unpacker *unpacker)
{
    CroftFsClient *client = unpacker->call->client;
    int result = croft_volume_file_make(&unpacker->file, client, new_inode(unpacker));

    while (result == 0) {
        const void *bytes;
        size_t size;
        la_int64_t offset;
        int status = archive_read_data_block(unpacker->archive, &bytes, &size, &offset);

        if (status == ARCHIVE_EOF)
            break;
        result = status == ARCHIVE_OK
                     ? croft_volume_file_write(&unpacker->file, offset, bytes, size)
                     : -1;
    }
    if (result != 0)
        return result;
    g_array_append_val(unpacker->files, unpacker->file.inode.id);
    /* A power cut must not take the old file and leave an empty one. */
    return would_replace(unpacker) ? croft_fs_sync_file(client->fs, unpacker->file.inode.id) : 0;
}

static gboolean unpack_entry(Unpacker *unpacker, GError **error)
{
    const char *path = archive_entry_pathname(unpacker->entry);
    mode_t mode = archive_entry_mode(unpacker->entry);
    gboolean is_link = archive_entry_hardlink(unpacker->entry) != NULL;

    if (path == NULL)
        return fail_archive(unpacker, error);
    if (!is_link && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode))
        return TRUE;

    int result = S_ISREG(mode) && !is_link ? receive_file(unpacker) : 0;
    if (result == 0)
        result = transact(unpacker, place_entry);
    croft_volume_file_close(&unpacker->file);
    if (result < 0)
        return fail_archive(unpacker, error);
    return result == 0 || croft_volume_fail(result, _("Cannot unpack"), path, error);
}

static int set_folders_times(CroftFs *fs, gpointer data)
{
    const Unpacker *unpacker = data;
    int result = 0;

    for (guint i = 0; result == 0 && i < unpacker->folders->len; i++) {
        CroftFsInode *folder = &g_array_index(unpacker->folders, CroftFsInode, i);

        result = croft_fs_set_mtime(fs, folder, folder->mtime);
    }
    return result;
}

static gboolean unpack(Unpacker *unpacker, GError **error)
{
    CroftVolumeCall *call = unpacker->call;
    int result = transact(unpacker, make_root), status = ARCHIVE_FATAL;
    const void *padding;

    if (result != 0)
        return croft_volume_fail(result, _("Cannot make"), call->path, error);
    /* A name that is not ASCII gives a warning, and its bytes as they are. */
    if (archive_read_open(unpacker->archive, unpacker, NULL, receive_bytes, NULL) == ARCHIVE_OK) {
        while ((status = archive_read_next_header(unpacker->archive, &unpacker->entry)) ==
                   ARCHIVE_OK ||
               status == ARCHIVE_WARN) {
            if (!unpack_entry(unpacker, error))
                return FALSE;
        }
    }
    while (status == ARCHIVE_EOF && receive_bytes(NULL, unpacker, &padding) > 0)
        continue;
    if (status != ARCHIVE_EOF || !has_ended(unpacker))
        return fail_archive(unpacker, error);

    result = transact(unpacker, set_folders_times);
    for (guint i = 0; result == 0 && i < unpacker->files->len; i++)
        result = croft_fs_sync_file(call->client->fs, g_array_index(unpacker->files, guint64, i));
    return (result == 0 && (result = croft_fs_sync_names(call->client->fs)) == 0) ||
           croft_volume_fail(result, _("Cannot write"), call->path, error);
}

gboolean croft_volume_unpack(CroftVolumeCall *call, GError **error)
{
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(guint64));
    g_autoptr(GArray) folders = g_array_new(FALSE, FALSE, sizeof(CroftFsInode));
    Unpacker unpacker = {call, archive_read_new(), .files = files, .folders = folders};

    archive_read_support_format_tar(unpacker.archive);

    gboolean done = unpack(&unpacker, error);
    archive_read_free(unpacker.archive);
    g_clear_pointer(&unpacker.input, g_bytes_unref);
    g_clear_error(&unpacker.input_error);
    return done;
}
