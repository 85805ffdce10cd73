/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/replies.h"

#define REPLIES_KEPT 4096
#define NEWEST " WHERE id = (SELECT max(id) FROM replies)"

static int store(CroftFs *fs, gpointer data)
{
    const CroftFsReply *reply = data;
    g_autofree char *body = g_base64_encode(reply->body, reply->size);
    GError *error = NULL;

    return CROFT_FS_WRITE(
               fs, &error,
               "INSERT INTO replies (session, request, reply, inode, size_before, size_after)"
               " VALUES (?, ?, ?, ?, ?, ?)",
               "xxsxxx", (gint64)reply->session, (gint64)reply->request, body, (gint64)reply->inode,
               reply->start, reply->end) &&
                   CROFT_FS_WRITE(fs, &error,
                                  "DELETE FROM replies WHERE id <= last_insert_rowid() - ?", "i",
                                  REPLIES_KEPT)
               ? 0
               : croft_fs_errno(error);
}

int croft_fs_store_reply(CroftFs *fs, CroftFsReply reply)
{
    return croft_fs_transact(fs, store, &reply);
}

void croft_fs_end_append(CroftFs *fs, gboolean is_written)
{
    g_autoptr(GError) error = NULL;

    if (!CROFT_FS_WRITE(
            fs, &error,
            is_written ? "UPDATE replies SET inode = 0" NEWEST : "DELETE FROM replies" NEWEST, ""))
        g_warning("%s", error->message);
}

guint8 *croft_fs_find_reply(CroftFs *fs, guint64 session, guint64 request, gsize *size)
{
    g_autoptr(GVariant) row = croft_database_get(
        fs->database, NULL, "SELECT reply FROM replies WHERE session = ? AND request = ?", "xx",
        (gint64)session, (gint64)request);

    return row != NULL ? g_base64_decode(croft_vardict_text(row, "reply"), size) : NULL;
}
