/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The user's folders to and from the tar streams of the archive route. */
#pragma once

#include "client/http.h"

/* Sends the contents of the folder @path or, if @name is given, the file @path under that name. */
CROFT_MUST_USE gboolean croft_tar_upload(const CroftTarget *target, const char *path,
                                         const char *name, GError **error);

/* Decides on a path below the folder. Excluding a folder excludes its contents. */
typedef gboolean (*CroftTarFilter)(const char *relative, gboolean is_folder, gboolean *is_excluded,
                                   gpointer data, GError **error);

CROFT_MUST_USE gboolean croft_tar_upload_filtered(const CroftTarget *target, const char *folder,
                                                  CroftTarFilter filter, gpointer data,
                                                  GError **error);

/*
 * Unpacks the answer in @folder, which is made if it is missing. The archive comes from a guest:
 * nothing is written outside the folder or through a link, and no device or set-id bit is made.
 * Changes the working directory.
 */
CROFT_MUST_USE gboolean croft_tar_download(CroftHttp *http, const char *folder, GError **error);

/* Writes the first entry's bytes as croft_download_file() would. */
CROFT_MUST_USE gboolean croft_tar_download_file(CroftHttp *http, const char *path, mode_t mode,
                                                GError **error);
