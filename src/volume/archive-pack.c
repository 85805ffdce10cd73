/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <glib/gi18n.h>
#include <limits.h>

#include "volume/archive.h"
#include "volume/contents.h"
#include "volume/inode.h"
#include "volume/tree.h"

typedef struct archive_entry Entry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, archive_entry_free)

typedef struct {
    CroftVolumeCall *call;
    struct archive *archive;
    GHashTable *first_paths; /* of the files that have several */
    guint8 *bytes;
    gboolean has_failed;
} Packer;

static la_ssize_t send_bytes(struct archive *archive, void *data, const void *bytes, size_t size)
{
    Packer *packer = data;

    /* After a failure, freeing the archive would end it as if it were whole. */
    return !packer->has_failed &&
                   croft_volume_send(packer->call, CROFT_RECORD_DATA, bytes, size, NULL)
               ? (la_ssize_t)size
               : -1;
}

static gboolean fail_cut(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The archive could not be sent"));
}

/* libarchive pads a file that has shrunk meanwhile. */
static gboolean add_contents(Packer *packer, const CroftFsInode *file, const char *path,
                             GError **error)
{
    gsize size = 1;

    for (gint64 at = 0; size > 0 && at < file->size; at += (gint64)size) {
        int result = croft_fs_read(packer->call->client->fs, file->id, at, packer->bytes,
                                   MIN(CROFT_VOLUME_CHUNK_BYTES, file->size - at), &size);

        if (result != 0)
            return croft_volume_fail(result, _("Cannot read"), path, error);
        if (archive_write_data(packer->archive, packer->bytes, size) < 0)
            return fail_cut(error);
    }
    return TRUE;
}

static int set_target(Packer *packer, Entry *entry, guint64 link)
{
    g_autofree char *target = NULL;
    CROFT_FS_LOCK(packer->call->client->fs);
    int result = croft_fs_get_target(packer->call->client->fs, link, &target);

    archive_entry_copy_symlink(entry, target);
    return result;
}

static gboolean add_entry(const CroftFsVisit *visit, gpointer data, GError **error)
{
    Packer *packer = data;
    const CroftFsInode *inode = &visit->inode;
    const char *first = g_hash_table_lookup(packer->first_paths, CROFT_FS_KEY(inode->id));
    g_autoptr(Entry) entry = archive_entry_new();
    g_auto(CroftVolumeFile) file = {0};
    int result = 0;

    if (visit->is_leaving || S_ISSOCK(inode->mode))
        return TRUE;
    if (strlen(visit->path) >= PATH_MAX)
        result = ENAMETOOLONG;
    else if (first != NULL)
        archive_entry_copy_hardlink(entry, first);
    else if (S_ISLNK(inode->mode))
        result = set_target(packer, entry, inode->id);
    else if (S_ISREG(inode->mode))
        result = croft_volume_file_open(&file, packer->call->client, inode->id);
    /* What has gone meanwhile is left out. */
    if (result != 0)
        return result == ESTALE || result == ENOENT ||
               croft_volume_fail(result, _("Cannot read"), visit->path, error);

    if (first == NULL && inode->links > 1)
        g_hash_table_insert(packer->first_paths, CROFT_FS_KEY(inode->id), g_strdup(visit->path));
    archive_entry_copy_pathname(entry, visit->path);
    archive_entry_set_mode(entry, inode->mode);
    archive_entry_set_uid(entry, inode->uid);
    archive_entry_set_gid(entry, inode->gid);
    archive_entry_set_mtime(entry, croft_fs_timespec(inode->mtime).tv_sec, 0);
    archive_entry_set_size(entry, file.inode.size);
    if (archive_write_header(packer->archive, entry) < ARCHIVE_WARN)
        return fail_cut(error);
    return add_contents(packer, &file.inode, visit->path, error);
}

gboolean croft_volume_pack(CroftVolumeCall *call, GError **error)
{
    g_autoptr(GHashTable) first_paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree guint8 *bytes = g_malloc(CROFT_VOLUME_CHUNK_BYTES);
    g_autofree char *name = g_path_get_basename(call->path);
    CroftFsPlace place;
    int result = croft_fs_find(call->client, call->path, TRUE, &place);

    if (result != 0)
        return croft_volume_fail(result, _("Cannot read"), call->path, error);

    Packer packer = {call, archive_write_new(), first_paths, bytes};
    archive_write_set_format_pax_restricted(packer.archive);
    archive_write_set_options(packer.archive, "hdrcharset=BINARY");
    archive_write_set_bytes_per_block(packer.archive, CROFT_VOLUME_CHUNK_BYTES);
    archive_write_set_bytes_in_last_block(packer.archive, 1);
    archive_write_open(packer.archive, &packer, NULL, send_bytes, NULL);

    gboolean done =
        (S_ISDIR(place.inode.mode)
             ? croft_fs_visit(call->client, place.inode.id, G_MAXINT64, add_entry, &packer, error)
             : add_entry(&(CroftFsVisit){.path = name, .inode = place.inode}, &packer, error)) &&
        (archive_write_close(packer.archive) == ARCHIVE_OK || fail_cut(error));
    packer.has_failed = !done;
    archive_write_free(packer.archive);
    return done;
}
