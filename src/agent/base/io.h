/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Small blocking helpers for files. They set errno when they fail. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "channel/buffer.h"

#define AUTO_FD __attribute__((cleanup(io_close))) int
#define AUTO_DIR __attribute__((cleanup(io_close_dir))) DIR *

/*
 * Transfers of more than this bypass the page cache. Filling it costs more than the channel does,
 * and every page that it takes is one more to copy at a fork.
 */
#define IO_DIRECT_THRESHOLD (4 * 1024 * 1024)
#define IO_DIRECT_STEP (1024 * 1024)
#define IO_BLOCK 4096

/* Leaves -1 behind, and errno as it was. */
void io_close(int *fd);
void io_close_dir(DIR **dir);

/* The next entry but for "." and "..". NULL at the end, with errno 0, or on failure. */
struct dirent *io_next_entry(DIR *dir);

bool io_write_all(int fd, const void *data, size_t size);

/* Both append to @contents, and fail with EFBIG past @limit. */
bool io_read_all(int fd, CroftBuffer *contents, size_t limit);
bool io_read_file(int dir, const char *path, CroftBuffer *contents, size_t limit);

/* In place, so that it needs no new block on a full disk and reaches through a bind mount. */
bool io_overwrite(const char *path, const void *data, size_t size, mode_t mode);

/* The same, but leaves the disk clean if the file already holds @text. */
bool io_update(const char *path, const char *text, mode_t mode);

/* In one step, by way of a file beside it. */
bool io_replace(const char *path, const void *data, size_t size, mode_t mode);

/* For the kernel's control files. */
bool io_write_setting(int dir, const char *path, const char *value);

/* Like mkdir -p. */
bool io_make_folders(const char *path);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Makes @buffer the concatenation of the strings up to a NULL, and returns its text. */
char *text_join(CroftBuffer *buffer, ...) __attribute__((sentinel));
