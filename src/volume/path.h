/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Paths within a volume, for the API. A guest's kernel resolves its own. */
#pragma once

#include "volume/folder.h"

typedef struct {
    guint64 folder;
    char name[CROFT_FS_NAME_MAX + 1]; /* empty if the path ends in "." or "..", or is the start */
    gboolean exists;
    CroftFsInode inode;
} CroftFsPlace;

typedef struct {
    guint64 start;
    gboolean follows;            /* a link at the end too */
    const CroftFsInode *parents; /* NULL, or missing folders are made like this, in a transaction */
} CroftFsWalk;

/*
 * Only the last name may be missing. EXDEV if the path leaves the start, as an absolute link does:
 * what that means depends on where a sandbox has the volume.
 */
int croft_fs_resolve(const CroftFsClient *client, const CroftFsWalk *walk, const char *path,
                     CroftFsPlace *place);

/* The same from the root, for what must exist. It takes the lock. */
int croft_fs_find(const CroftFsClient *client, const char *path, gboolean follows,
                  CroftFsPlace *place);
