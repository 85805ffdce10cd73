/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The user's own files, as the source or the destination of a transfer. */
#pragma once

#include "client/http.h"

/* "ACTION PATH: the text of errno", with the code that the cause deserves. Returns FALSE. */
gboolean croft_local_fail(GError **error, const char *action, const char *path);

/* Waits if need be, even on a descriptor that was left non-blocking. FALSE with errno. */
gboolean croft_local_write_all(int fd, const void *bytes, gsize size);

/* Replaces the file whole, with mode 600. */
CROFT_MUST_USE gboolean croft_local_write_private(const char *path, const char *text,
                                                  GError **error);

/* Bytes that this process has sent or received so far. Any thread may ask. */
gint64 croft_local_moved(void);
void croft_local_count(gsize size);

gboolean croft_local_is_stdout(const char *path);

/* Sends a file, or stdin for "-", and returns the answer. */
GVariant *croft_local_upload(const CroftTarget *target, const char *path, GError **error);

/*
 * Writes the answer to a file, or to stdout for "-". A regular file is replaced only by a whole
 * one, keeps its mode or is made with @mode, and has holes where zeros came.
 */
CROFT_MUST_USE gboolean croft_local_download(const CroftTarget *target, const char *path,
                                             mode_t mode, GError **error);

/* The steps of that, for bytes from elsewhere. Freeing one that is not committed removes it. */
typedef struct CroftLocalFile CroftLocalFile;

CroftLocalFile *croft_local_file_create(const char *path, mode_t mode, GError **error);
void croft_local_file_free(CroftLocalFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftLocalFile, croft_local_file_free)

CROFT_MUST_USE gboolean croft_local_file_write(CroftLocalFile *file, const void *bytes, gsize size,
                                               GError **error);
/* Zeros up to @offset. */
CROFT_MUST_USE gboolean croft_local_file_skip_to(CroftLocalFile *file, gint64 offset,
                                                 GError **error);
CROFT_MUST_USE gboolean croft_local_file_commit(CroftLocalFile *file, GError **error);
