/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Uploads and downloads of single files, and a count of the bytes for the progress line. */
#pragma once

#include "client/http.h"

/* Bytes that this process has sent or received so far. Any thread may ask. */
gint64 croft_transferred_bytes(void);
void croft_transferred_add(gsize size);

/* Writes all that @fd has to a request that has been begun. @name is for an error. */
CROFT_MUST_USE gboolean croft_upload_fd(CroftHttp *http, int fd, const char *name, GError **error);

/* Sends a file, or stdin for "-", and returns the response. */
GVariant *croft_upload_file(const CroftTarget *target, const char *path, GError **error);

/* Writes the response's body to @path, as a CroftLocalFile. */
CROFT_MUST_USE gboolean croft_download_file(const CroftTarget *target, const char *path,
                                            mode_t mode, GError **error);
