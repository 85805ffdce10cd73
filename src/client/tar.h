/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The user's folders to and from tar streams. */
#pragma once

#include <sys/stat.h>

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

/* A tar for a request that has been begun, whose entries the caller chooses. They are root's. */
typedef struct CroftTarWriter CroftTarWriter;

CroftTarWriter *croft_tar_writer_new(CroftHttp *http, GError **error);
/* Without croft_tar_writer_close() first, the archive is left without its end. */
void croft_tar_writer_free(CroftTarWriter *tar);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftTarWriter, croft_tar_writer_free)

/* @status is from lstat(). A folder's contents are not added, and a socket or device is not. */
CROFT_MUST_USE gboolean croft_tar_writer_add_path(CroftTarWriter *tar, const char *name,
                                                  const char *path, const struct stat *status,
                                                  GError **error);
CROFT_MUST_USE gboolean croft_tar_writer_add_bytes(CroftTarWriter *tar, const char *name,
                                                   const void *bytes, gsize size, GError **error);
CROFT_MUST_USE gboolean croft_tar_writer_close(CroftTarWriter *tar, GError **error);

/*
 * Unpacks the answer in @folder, which is made if it is missing. The archive comes from a guest:
 * nothing is written outside the folder or through a link, and no device or set-id bit is made.
 * Changes the working directory.
 */
CROFT_MUST_USE gboolean croft_tar_download(CroftHttp *http, const char *folder, GError **error);

/* Writes the first entry's bytes as croft_download_file() would. */
CROFT_MUST_USE gboolean croft_tar_download_file(CroftHttp *http, const char *path, mode_t mode,
                                                GError **error);
