/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A stream can be cut with requests unanswered, and the agent then repeats them on the next. So the
 * reply to one that must not run twice is stored, in the transaction of its change.
 *
 * An append's change is in no transaction. Its reply is stored first, with the range that it will
 * fill, and croft_fs_open() takes back one that a crash left unfinished.
 */
#pragma once

#include "volume/fs.h"

typedef struct {
    guint64 session, request;
    const guint8 *body;
    gsize size;
    /* Of an append. */
    guint64 inode;
    gint64 start, end;
} CroftFsReply;

int croft_fs_store_reply(CroftFs *fs, CroftFsReply reply);

/* Follows an append, before the lock is let go. */
void croft_fs_end_append(CroftFs *fs, gboolean is_written);

/* Its body, or NULL. */
guint8 *croft_fs_find_reply(CroftFs *fs, guint64 session, guint64 request, gsize *size);
