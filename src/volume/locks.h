/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The locks of flock() and fcntl(), among the sandboxes that may write. Each agent is told its own,
 * and declares them again on a new stream. Only those of a saved sandbox are stored: its processes
 * will go on as if they held them, so they last while croft-machined's mark for it is there.
 */
#pragma once

#include "channel/volume.h"
#include "volume/fs.h"

/* Of one sandbox: on a file, and in all. */
#define CROFT_FS_FILE_LOCKS_MAX 1024
#define CROFT_FS_LOCKS_MAX 65536

/* How long a sandbox has to declare its locks again, after its stream or the server has ended. */
#define CROFT_FS_LOCK_GRACE (5 * G_TIME_SPAN_SECOND)

/* FALSE if nothing is in the way of @wanted. Another sandbox's lock is given without its pid. */
gboolean croft_fs_find_conflict(CroftFsClient *client, guint64 inode, const CroftVolumeLock *wanted,
                                CroftVolumeLock *found);

/* Replaces what its owner has in that range, whatever others have. F_UNLCK only removes. */
int croft_fs_set_lock(CroftFsClient *client, guint64 inode, const CroftVolumeLock *lock);

/*
 * Removes those that were taken through @handle or, if that is 0, @owner's of fcntl(). Returns
 * whether there were any.
 */
gboolean croft_fs_drop_locks(CroftFsClient *client, guint64 inode, guint64 owner, guint64 handle);

/* Appends each CroftVolumeLock that @client has on the file. */
void croft_fs_list_locks(const CroftFsClient *client, guint64 inode, GByteArray *list);

/*
 * Its locks last for the grace period or while it is marked as saved, or until its sandbox declares
 * those of that file again.
 */
void croft_fs_leave_locks(CroftFsClient *client);

/* Removes the mark of a sandbox that runs again, and starts its grace period. */
void croft_fs_resume_locks(CroftFs *fs, const char *sandbox);

CROFT_MUST_USE gboolean croft_fs_load_locks(CroftFs *fs, GError **error);

/* Whether any would be lost in a crash. It also removes those that have lapsed. */
gboolean croft_fs_has_locks(CroftFs *fs);
