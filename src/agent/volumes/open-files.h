/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The files that are open in a mount, with their locks. The host is told them on each new stream.
 */
#pragma once

#include "channel/buffer.h"

/* All zeros is an empty one. */
typedef struct {
    void *tree;
} OpenFiles;

void open_files_clear(OpenFiles *files);
void open_files_count(OpenFiles *files, uint64_t inode, int change);

/* @notice is the body of a CROFT_FUSE_NOTIFY_LOCKS. */
void open_files_note_locks(OpenFiles *files, const uint8_t *notice, size_t size);

/* Appends the messages that declare them all. */
void open_files_declare(const OpenFiles *files, CroftBuffer *messages);
