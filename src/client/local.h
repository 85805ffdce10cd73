/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writing the user's own files, and reporting errors about them. */
#pragma once

#include "common/error.h"

/* "ACTION PATH: the text of errno", with the code that fits errno. Returns FALSE. */
gboolean croft_local_fail(GError **error, const char *action, const char *path);

/* Waits if need be, even on a descriptor that was left non-blocking. FALSE with errno. */
gboolean croft_local_write_all(int fd, const void *bytes, gsize size);

/* Replaces the file, as a CroftLocalFile does, but always with mode 600. */
CROFT_MUST_USE gboolean croft_local_write_private(const char *path, const char *text,
                                                  GError **error);

gboolean croft_local_is_stdout(const char *path);

/*
 * A file being written, or stdout for "-". A regular file is replaced only on commit, keeps its
 * mode or is made with @mode, and has holes where zeros came. Freeing it uncommitted discards it.
 */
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
