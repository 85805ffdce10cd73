/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A detached command's output: both streams in one run of bytes, of which the latest are kept.
 * It starts in memory and moves to an unnamed file when it grows. If the disk is full it goes
 * back to memory, so that the command is never held up.
 */
#pragma once

#include <sys/types.h>

#include "channel/buffer.h"

#define TRANSCRIPT_MEMORY_MAX (256 * 1024)
#define TRANSCRIPT_DISK_MAX (256 * 1024 * 1024)
/* Changes between stdout and stderr that are remembered; older output counts as stdout. */
#define TRANSCRIPT_SWITCHES_MAX (128 * 1024)

/* All zeros is an empty one. */
typedef struct {
    int64_t start, end; /* the offsets of what is kept */
    CroftBuffer memory;
    bool on_disk, disk_failed;
    int fd;                   /* a ring of TRANSCRIPT_DISK_MAX bytes */
    CroftBuffer stderr_spans; /* pairs of offsets, where stderr starts and where it ends */
} Transcript;

void transcript_add(Transcript *transcript, CroftRecordType type, const uint8_t *data, size_t size);

/* Reads bytes of one type from @offset, which must be among those kept. 0 or less on failure. */
ssize_t transcript_read(const Transcript *transcript, int64_t offset, uint8_t *data, size_t size,
                        CroftRecordType *type);
void transcript_clear(Transcript *transcript);
