/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Visits all that is in a folder. It takes the lock for each step, so others may change it. */
#pragma once

#include "volume/fs.h"

typedef struct {
    guint64 folder;
    const char *name;
    const char *path; /* from the folder at which the walk began */
    CroftFsInode inode;
    gboolean is_leaving; /* a folder is visited before its contents, and again after them */
} CroftFsVisit;

typedef gboolean (*CroftFsVisitFunc)(const CroftFsVisit *visit, gpointer data, GError **error);

/* Folders deeper than @depth are visited but not entered. */
CROFT_MUST_USE gboolean croft_fs_visit(const CroftFsClient *client, guint64 folder, gint64 depth,
                                       CroftFsVisitFunc func, gpointer data, GError **error);
