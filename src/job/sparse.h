/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reading and writing large files that are mostly zeros, without filling the host's disk. */
#pragma once

#include "common/file.h"

#define CROFT_EXTENT_BYTES_MAX (1 << 20)

gboolean croft_is_zero(const void *bytes, gsize length);

/* What lies past the end of the file reads as zeros. */
CROFT_MUST_USE gboolean croft_sparse_read(int fd, void *bytes, gsize length, gint64 offset,
                                          GError **error);

typedef gboolean (*CroftExtentFunc)(gint64 offset, const guint8 *bytes, gsize length, gpointer data,
                                    GError **error);

/* Calls @func for each run of pages in @bytes that are not all zeros. */
CROFT_MUST_USE gboolean croft_sparse_split(gint64 offset, const guint8 *bytes, gsize length,
                                           CroftExtentFunc func, gpointer data, GError **error);

/* The same for a file's first @size bytes. Equal contents give equal runs, wherever the holes are.
 */
CROFT_MUST_USE gboolean croft_sparse_foreach(int fd, gint64 size, CroftExtentFunc func,
                                             gpointer data, GError **error);

/* Fails unless the filesystem of @fd can take @bytes and still have @reserve free. */
CROFT_MUST_USE gboolean croft_room_check(int fd, gint64 bytes, gint64 reserve, GError **error);

/* A new, empty file being filled. */
typedef struct {
    int fd;
    gint64 reserve;    /* what must stay free; negative for no check */
    gint64 credit;     /* what may be written before the next check */
    gint64 *allowance; /* what may still be written, perhaps by several together; or NULL */
} CroftOutput;

/* LIMIT_REACHED. Returns FALSE. */
gboolean croft_fail_over_allowance(GError **error);

/* Leaves holes for pages of zeros. */
CROFT_MUST_USE gboolean croft_output_write(CroftOutput *output, const void *bytes, gsize length,
                                           gint64 offset, GError **error);
CROFT_MUST_USE gboolean croft_output_finish(CroftOutput *output, gint64 size, GError **error);
