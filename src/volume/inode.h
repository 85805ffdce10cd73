/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Inodes: their attributes, who has them open, the space that they take, and their end. */
#pragma once

#include "volume/fs.h"

/* Files that one client has open at once. */
#define CROFT_FS_OPEN_MAX (256 * 1024)

/* These two take the lock. A deleted file that a client leaves open is kept for its return. */
CroftFsClient *croft_fs_client_new(CroftFs *fs, gboolean read_only);
void croft_fs_client_free(CroftFsClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftFsClient, croft_fs_client_free)

/* ESTALE if it is gone, or is deleted and @client does not have it open. */
int croft_fs_get(const CroftFsClient *client, guint64 id, CroftFsInode *inode);
int croft_fs_get_target(CroftFs *fs, guint64 id, char **target);

/* Counts @count more opens. Only a client that may write gets a deleted file back so. */
int croft_fs_hold(CroftFsClient *client, guint64 id, guint64 count);
void croft_fs_release(CroftFsClient *client, guint64 id);
gboolean croft_fs_holds(const CroftFsClient *client, guint64 id);

/* The rest of these change rows. */

/* Makes an inode without a name, from the mode and owner in @inode, and completes that. */
int croft_fs_make(CroftFs *fs, CroftFsInode *inode, const char *target);

/* Stores the mode, owner and links, and sets the ctime. One that nothing refers to is freed. */
int croft_fs_put(CroftFs *fs, CroftFsInode *inode);
int croft_fs_set_mtime(CroftFs *fs, CroftFsInode *inode, gint64 mtime);

/* ENOSPC unless @bytes more fit. To that end it frees the deleted files that no writer has open. */
int croft_fs_make_room(CroftFs *fs, gint64 bytes);

/* Frees those that were deleted before @time. It starts a transaction if there are any. */
int croft_fs_free_orphans(CroftFs *fs, gint64 time);

/* Without what croft_fs_make_room() could free. */
gint64 croft_fs_count_used(CroftFs *fs);

/* A file's version rises whenever its contents or its mtime change. */
guint64 croft_fs_get_version(CroftFs *fs, guint64 id);
void croft_fs_note_change(CroftFs *fs, guint64 id);
