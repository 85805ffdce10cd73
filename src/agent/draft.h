/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A file that is being written, and takes its name in one step when it is whole. Where the old file
 * may be written but not replaced, the whole draft is copied into it instead.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DRAFT_TEMPORARY_SIZE 32

typedef struct {
    int fd;
    int dir; /* borrowed, like the name */
    const char *name;
    char temporary[DRAFT_TEMPORARY_SIZE]; /* empty while it has no such name */
    bool in_place;
    bool is_elsewhere; /* than in @dir, which takes no new file */
    int64_t written;   /* the end of the last write */
    /* Large files are gathered in aligned memory, for direct writes. */
    uint8_t *batch;
    int64_t batch_offset;
    size_t batch_size;
    int64_t direct_from;
    bool is_direct, direct_failed;
} Draft;

/* A draft that is dropped with its scope unless it was committed. */
#define AUTO_DRAFT(name) __attribute__((cleanup(draft_drop))) Draft name = {.fd = -1}

/* These set errno. @quick lets a file that is new be written under its own name. */
bool draft_begin(Draft *draft, int dir, const char *name, bool quick);

/* Leaves holes for blocks of zeros. Offsets must rise. */
bool draft_write(Draft *draft, int64_t offset, const uint8_t *data, size_t size);

/* The same, in place of draft_write(), for long pieces that start on a page: it gathers nothing. */
bool draft_write_pages(Draft *draft, int64_t offset, const uint8_t *data, size_t size);

/* Comes after the last write. */
bool draft_set_size(Draft *draft, int64_t size);
bool draft_commit(Draft *draft);
void draft_drop(Draft *draft);

void draft_make_temporary_name(char *name);
bool draft_is_temporary_name(const char *name);
