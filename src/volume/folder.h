/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names in folders. Those that change one belong in a transaction. */
#pragma once

#include "volume/fs.h"

#define CROFT_FS_NAME_MAX 255
#define CROFT_FS_LINKS_MAX 65000

typedef struct {
    gint64 place; /* it rises, and stays the same for as long as the name does */
    char *name;
    guint64 inode;
    mode_t mode;
} CroftFsEntry;

int croft_fs_lookup(const CroftFsClient *client, guint64 folder, const char *name,
                    CroftFsInode *inode);

/* The root's is the root. */
int croft_fs_get_parent(CroftFs *fs, guint64 folder, guint64 *parent);

/* Up to @count CroftFsEntry after the one at @place. */
int croft_fs_list(const CroftFsClient *client, guint64 folder, gint64 place, int count,
                  GArray **entries);

/* Makes an inode as croft_fs_make() does, and names it. */
int croft_fs_create(const CroftFsClient *client, guint64 folder, const char *name,
                    CroftFsInode *inode, const char *target);
int croft_fs_link(const CroftFsClient *client, guint64 folder, const char *name,
                  CroftFsInode *inode);

/* As rmdir() with @is_folder, and else as unlink(). */
int croft_fs_unlink(const CroftFsClient *client, guint64 folder, const char *name,
                    gboolean is_folder);
int croft_fs_rename(const CroftFsClient *client, guint64 folder, const char *name,
                    guint64 new_folder, const char *new_name, gboolean may_replace);
