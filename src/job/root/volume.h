/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An ext4 filesystem that is open for writing: a new one, or a parent's behind an overlay. */
#pragma once

#include "job/device.h"
#include "job/overlay.h"

#define CROFT_VOLUME_BLOCK_BYTES CROFT_PAGE_BYTES
#define CROFT_VOLUME_INODE_BYTES 256

typedef struct {
    ext2_filsys fs;
    CroftDevice device;
    CroftOutput *output;
    CroftOverlay *overlay; /* NULL for a new one */
} CroftVolume;

/*
 * @output is empty, and open for reading too. It becomes a qcow2 over @parent, or without one a raw
 * file with a filesystem that has no root folder yet.
 */
CroftVolume *croft_volume_open(CroftChain *parent, CroftOutput *output, GError **error);
void croft_volume_free(CroftVolume *volume);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftVolume, croft_volume_free)

/* Turns what libext2fs returned into an error. */
CROFT_MUST_USE gboolean croft_volume_check(CroftVolume *volume, errcode_t code, GError **error);

/* Grows it until that many are free, with some to spare. */
CROFT_MUST_USE gboolean croft_volume_make_room(CroftVolume *volume, gint64 blocks, gint64 inodes,
                                               GError **error);

CROFT_MUST_USE gboolean croft_volume_finish(CroftVolume *volume, gint64 *size, GError **error);
