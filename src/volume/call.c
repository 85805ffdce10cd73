/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/call.h"

#include <errno.h>
#include <glib/gi18n.h>

#include "volume/contents.h"
#include "volume/inode.h"

gboolean croft_volume_fail(int cause, const char *action, const char *path, GError **error)
{
    g_autofree char *quoted = croft_quote(path);
    CroftError code = CROFT_ERROR_INVALID_REQUEST;
    const char *text = g_strerror(cause);

    if (cause == ENOSPC || cause == EDQUOT) {
        code = CROFT_ERROR_DISK_FULL;
        text = _("the volume or the host's disk is full: delete some files, or use \"croft volume "
                 "resize\"");
    } else if (cause == ENOENT || cause == ESTALE) {
        code = CROFT_ERROR_NOT_FOUND;
        text = g_strerror(ENOENT);
    } else if (cause == EXDEV) {
        text = _("it leads outside the folder or the volume");
    } else if (cause == EFBIG) {
        code = CROFT_ERROR_TOO_LARGE;
    } else if (cause == EIO) {
        code = CROFT_ERROR_INTERNAL;
    }
    return croft_fail(error, code, "%s %s: %s", action, quoted, text);
}

gboolean croft_volume_send(CroftVolumeCall *call, CroftRecordType type, const void *payload,
                           gsize size, GError **error)
{
    return croft_record_send(call->socket, type, payload, size, -1, CROFT_NO_DEADLINE, error);
}

GBytes *croft_volume_receive(CroftVolumeCall *call, GError **error)
{
    for (;;) {
        g_autoptr(CroftRecord) record =
            croft_record_receive(call->socket, CROFT_NO_DEADLINE, error);

        if (record == NULL)
            return NULL;
        if (record->type == CROFT_RECORD_EOF)
            return g_bytes_new(NULL, 0);
        if (record->type == CROFT_RECORD_DATA && record->fields.size > 0)
            return g_bytes_ref(record->payload);
    }
}

CroftFsInode croft_volume_new_inode(const CroftVolumeCall *call, mode_t mode)
{
    return (CroftFsInode){
        .mode = mode,
        .uid = croft_fields_get_number(call->request, "uid", CROFT_VOLUME_USER),
        .gid = croft_fields_get_number(call->request, "gid", CROFT_VOLUME_USER),
    };
}

static void add_name_and_path(GByteArray *fields, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    g_autoptr(GString) absolute = g_string_new(NULL);
    const char *last = "";

    for (char **name = names; *name != NULL; name++) {
        if (**name != '\0' && !g_str_equal(*name, "."))
            g_string_append_printf(absolute, "/%s", last = *name);
    }
    croft_fields_add(fields, "name", last);
    croft_fields_add(fields, "path", absolute->len > 0 ? absolute->str : "/");
}

void croft_volume_add_entry(CroftVolumeCall *call, const char *path, const CroftFsInode *inode,
                            GByteArray *fields)
{
    g_autofree char *target = NULL;
    CroftFsPlace place;

    if (S_ISLNK(inode->mode)) {
        CROFT_FS_LOCK(call->client->fs);

        if (croft_fs_get_target(call->client->fs, inode->id, &target) == 0)
            croft_fields_add(fields, "target", target);
    }
    if (target != NULL && croft_fs_find(call->client, path, TRUE, &place) == 0)
        inode = &place.inode;
    add_name_and_path(fields, path);
    croft_fields_add(fields, "type",
                     S_ISREG(inode->mode) ? "file"
                                          : (S_ISDIR(inode->mode) ? "directory" : "other"));
    croft_fields_add_number(fields, "size", inode->size);
    croft_fields_add_number(fields, "mode", inode->mode & ALLPERMS);
    croft_fields_add_number(fields, "modifiedAt", inode->mtime / 1000);
    croft_fields_add_number(fields, "changedAt", inode->ctime / 1000);
    croft_fields_add_number(fields, "owner", inode->uid);
    croft_fields_add_number(fields, "group", inode->gid);
}

static int hold(CroftVolumeFile *file, CroftFsClient *client)
{
    int result = croft_fs_hold(client, file->inode.id, 1);

    file->client = result == 0 ? client : NULL;
    return result;
}

int croft_volume_file_open(CroftVolumeFile *file, CroftFsClient *client, guint64 id)
{
    CROFT_FS_LOCK(client->fs);
    int result = croft_fs_get(client, id, &file->inode);

    return result != 0 ? result : hold(file, client);
}

static int make(CroftFs *fs, gpointer inode)
{
    return croft_fs_make(fs, inode, NULL);
}

int croft_volume_file_make(CroftVolumeFile *file, CroftFsClient *client, CroftFsInode inode)
{
    CROFT_FS_LOCK(client->fs);
    int result = croft_fs_transact(client->fs, make, &inode);

    file->inode = inode;
    return result != 0 ? result : hold(file, client);
}

int croft_volume_file_write(CroftVolumeFile *file, guint64 offset, const void *data, gsize size)
{
    CROFT_FS_LOCK(file->client->fs);

    return croft_fs_write(file->client->fs, &file->inode, offset, data, size);
}

void croft_volume_file_close(CroftVolumeFile *file)
{
    CroftFsClient *client = g_steal_pointer(&file->client);

    if (client != NULL) {
        CROFT_FS_LOCK(client->fs);

        croft_fs_release(client, file->inode.id);
    }
}
