/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A file that is being written, and replaces its target atomically when it is complete. If the
 * target may be written but not replaced, the finished file is copied into it instead.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TEMP_FILE_NAME_SIZE 32

typedef struct {
    int fd;
    int dir; /* borrowed, like the name */
    const char *name;
    char temp_name[TEMP_FILE_NAME_SIZE]; /* empty while it has no such name */
    bool in_place;
    bool is_outside_dir; /* @dir takes no new file, so it is in /var/tmp or in memory */
    int64_t written;     /* the end of the last write */
    /* Large files are gathered in aligned memory, for direct writes. */
    uint8_t *batch;
    int64_t batch_offset;
    size_t batch_size;
    int64_t direct_from;
    bool is_direct, direct_failed;
} TempFile;

/* A temporary file that is dropped with its scope unless it was committed. */
#define AUTO_TEMP_FILE(name) __attribute__((cleanup(temp_file_drop))) TempFile name = {.fd = -1}

/* These set errno. @quick lets a file that is new be written under its own name. */
bool temp_file_begin(TempFile *temp, int dir, const char *name, bool quick);

/* Leaves holes for blocks of zeros. Offsets must rise. */
bool temp_file_write(TempFile *temp, int64_t offset, const uint8_t *data, size_t size);

/* An unbuffered temp_file_write(), for long pieces that start on a page. Do not mix the two. */
bool temp_file_write_pages(TempFile *temp, int64_t offset, const uint8_t *data, size_t size);

/* Comes after the last write. */
bool temp_file_set_size(TempFile *temp, int64_t size);
bool temp_file_commit(TempFile *temp);
void temp_file_drop(TempFile *temp);

void temp_file_make_name(char *name);
bool temp_file_name_matches(const char *name);
