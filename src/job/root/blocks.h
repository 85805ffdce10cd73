/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The blocks of a volume's files. They are allocated by the run, which libext2fs's files cannot. */
#pragma once

#include "job/root/volume.h"

typedef struct {
    CroftVolume *volume;
    GArray *extents; /* of struct ext2fs_extent: what was written, and has no inode yet */
    blk64_t goal;
} CroftBlockWriter;

/* A CroftExtentFunc. Offsets rise, and only the last call for a file may end within a block. */
gboolean croft_blocks_write(gint64 offset, const guint8 *bytes, gsize length, gpointer writer,
                            GError **error);

/* Gives what was written to an @inode that has no blocks. The caller then writes the inode. */
CROFT_MUST_USE gboolean croft_blocks_assign(CroftBlockWriter *writer, ext2_ino_t number,
                                            struct ext2_inode *inode, GError **error);

/* Frees all the blocks of an inode, and fills them with zeros. */
CROFT_MUST_USE gboolean croft_blocks_free(CroftVolume *volume, ext2_ino_t number,
                                          struct ext2_inode *inode, GError **error);
