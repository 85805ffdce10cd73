/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* It keeps a stack of its own, since a guest can nest folders without end. */
#include "volume/tree.h"

#include <errno.h>
#include <glib/gi18n.h>

#include "volume/call.h"
#include "volume/inode.h"

typedef struct {
    CroftFsInode inode;
    gint64 place; /* of the last entry that was visited */
    gsize path_length;
} Level;

/* Appends the next entry's name to @path. Leaves @inode's id 0 at the end. */
static int step(const CroftFsClient *client, Level *level, GString *path, CroftFsInode *inode)
{
    g_autoptr(GArray) entries = NULL;
    CROFT_FS_LOCK(client->fs);
    int result = croft_fs_list(client, level->inode.id, level->place, 1, &entries);

    inode->id = 0;
    if (result != 0 || entries->len == 0)
        return result == ESTALE ? 0 : result;

    const CroftFsEntry *entry = &g_array_index(entries, CroftFsEntry, 0);
    level->place = entry->place;
    g_string_append_printf(path, "%s%s", path->len > 0 ? "/" : "", entry->name);
    return croft_fs_get(client, entry->inode, inode);
}

static gboolean report(const GString *path, guint64 folder, const CroftFsInode *inode,
                       gboolean is_leaving, CroftFsVisitFunc func, gpointer data, GError **error)
{
    const char *slash = memrchr(path->str, '/', path->len);
    CroftFsVisit visit = {folder, slash != NULL ? slash + 1 : path->str, path->str, *inode,
                          is_leaving};

    return func(&visit, data, error);
}

gboolean croft_fs_visit(const CroftFsClient *client, guint64 folder, gint64 depth,
                        CroftFsVisitFunc func, gpointer data, GError **error)
{
    g_autoptr(GArray) levels = g_array_new(FALSE, FALSE, sizeof(Level));
    g_autoptr(GString) path = g_string_new(NULL);

    g_array_append_vals(levels, &(Level){{folder}}, 1);
    for (;;) {
        Level *level = &g_array_index(levels, Level, levels->len - 1);
        CroftFsInode inode;

        int result = step(client, level, g_string_truncate(path, level->path_length), &inode);
        if (result != 0)
            return croft_volume_fail(result, _("Cannot read"), path->str, error);
        if (inode.id == 0 && levels->len == 1)
            return TRUE;
        if (inode.id == 0) {
            if (!report(path, level[-1].inode.id, &level->inode, TRUE, func, data, error))
                return FALSE;
            g_array_set_size(levels, levels->len - 1);
            continue;
        }
        if (!report(path, level->inode.id, &inode, FALSE, func, data, error))
            return FALSE;
        if (S_ISDIR(inode.mode) && levels->len < depth)
            g_array_append_vals(levels, &(Level){inode, 0, path->len}, 1);
    }
}
