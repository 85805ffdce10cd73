/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A volume's filesystem. Names and attributes are rows in SQLite, and each file's contents are a
 * host file named by its inode's number. So no name from a guest ever becomes a path on the host,
 * and an inode's number outlasts this process, as saved memory needs.
 *
 * A function that returns an int gives 0 or an errno. Unless it says otherwise, it needs the lock.
 */
#pragma once

#include <sys/stat.h>

#include "common/database.h"
#include "common/names.h"

#define CROFT_FS_ROOT 1
/* What counts against the size: each name, and each inode in whole blocks. */
#define CROFT_FS_NAME_BYTES 512
#define CROFT_FS_BLOCK_BYTES 4096

typedef struct {
    GMutex lock;
    CroftDatabase *database;
    int folder, contents; /* the volume's, and that of its files */
    gint64 size;
    gint64 bytes, names;
    GPtrArray *clients;
    GHashTable *locks;   /* see locks.c */
    gint64 recovered_at; /* in monotonic time; 0 if it had been closed in order */

    /* Files' versions, for the caches of clients. One that is not listed has version_floor. */
    GHashTable *versions;
    guint64 version, version_floor;

    /* Of the transaction under way. */
    gboolean in_transaction;
    gint64 bytes_added;

    /* What is not yet on the disk: see sync.c. */
    GMutex sync_lock;
    GHashTable *unsynced, *failed;
    GArray *deleted; /* their host files go once the deletion is durable */
    gboolean has_new_files, has_new_rows;
    gboolean is_clean; /* the stored totals are right */
    gint64 changed_at;
} CroftFs;

/* A sandbox, or a call of the API. It keeps the files that it has open from being freed. */
typedef struct {
    CroftFs *fs;
    gboolean read_only;
    GHashTable *open; /* counts, by inode */
    char sandbox[CROFT_ID_LENGTH + 1];
    guint locks;
} CroftFsClient;

/* Times are nanoseconds since 1970. */
typedef struct {
    guint64 id;
    mode_t mode;
    guint32 uid, gid, links;
    gint64 size, mtime, ctime;
} CroftFsInode;

#define CROFT_FS_LOCK(fs)                                                                          \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(fs)->lock)
/* Tables that are keyed by an inode's number. */
#define CROFT_FS_KEY(id) GSIZE_TO_POINTER(id)

/* Makes a new filesystem in an empty @folder, and mends one that was not closed. */
CroftFs *croft_fs_open(const char *folder, GError **error);
/* It must have no clients. Without croft_fs_sync_all() first, this is as a crash. */
void croft_fs_close(CroftFs *fs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftFs, croft_fs_close)

/* Takes an error of the database. */
int croft_fs_errno(GError *error);
/* The bytes of a column that was selected with hex(). */
char *croft_fs_decode_text(GVariant *row, const char *column);
/* Runs a statement in the transaction under way. */
#define CROFT_FS_WRITE(fs, error, ...)                                                             \
    croft_database_write((fs)->database, CROFT_COMMIT_LAZY, error, __VA_ARGS__)

/* Changes to rows belong in one. They take effect together, and only if @func returns 0. */
typedef int (*CroftFsFunc)(CroftFs *fs, gpointer data);
int croft_fs_transact(CroftFs *fs, CroftFsFunc func, gpointer data);

/* Comes before a change outside a transaction. */
int croft_fs_begin_change(CroftFs *fs);

gint64 croft_fs_now(void);
gint64 croft_fs_nanoseconds(gint64 seconds, gint64 nanoseconds);
struct timespec croft_fs_timespec(gint64 nanoseconds);

/* Of an inode of that size. An empty one takes a block too, so that their number has a bound. */
gint64 croft_fs_space_for(gint64 bytes);

/* Opens the host's file of an inode. Returns -1 with errno. It needs no lock. */
int croft_fs_open_contents(CroftFs *fs, guint64 id, int flags);
void croft_fs_remove_contents(CroftFs *fs, guint64 id);
