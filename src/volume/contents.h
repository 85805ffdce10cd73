/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The bytes of regular files. These keep @inode's size right. */
#pragma once

#include "volume/fs.h"

/* It needs no lock. *@done is less than @size only at the end of the file. */
int croft_fs_read(CroftFs *fs, guint64 id, gint64 offset, void *data, gsize size, gsize *done);

int croft_fs_write(CroftFs *fs, CroftFsInode *inode, guint64 offset, const void *data, gsize size);
int croft_fs_truncate(CroftFs *fs, CroftFsInode *inode, guint64 size);
