/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Blocking work on the host's files. */
#pragma once

#include "common/error.h"

#define CROFT_PAGE_BYTES 4096

void croft_fd_clear(int *fd);

/* For an int that holds a descriptor or -1. Give it away with g_steal_fd(). */
#define croft_autofd __attribute__((cleanup(croft_fd_clear)))

/* open() with O_CLOEXEC and O_NOFOLLOW. Returns -1 on failure. */
CROFT_MUST_USE int croft_file_open(const char *path, int flags, mode_t mode, GError **error);

/*
 * Reads to the end or, with @one_line, until a read ends in a newline, as a terminal's does.
 * Returns NULL with errno, which is EFBIG if there are more than @bytes_max.
 */
GString *croft_fd_read(int fd, gsize bytes_max, gboolean one_line);

/* The same for all of @path, which may be a link or a pipe. @flags are added to O_RDONLY. */
GString *croft_file_read(const char *path, int flags, gsize bytes_max);

CROFT_MUST_USE gboolean croft_fd_write_at(int fd, const void *bytes, gsize length, gint64 offset,
                                          GError **error);

/* Makes @to a copy of @from, in place: a reflink if the filesystem has them, else sparse. */
CROFT_MUST_USE gboolean croft_fd_copy(int from, int to, GError **error);

/* Flushes a file, or a folder's list of names, to the disk. */
CROFT_MUST_USE gboolean croft_file_sync(const char *path, GError **error);

/* Follows no link. A path that is already gone is a success. */
CROFT_MUST_USE gboolean croft_file_remove_tree(const char *path, GError **error);
