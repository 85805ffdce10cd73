/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tar streams, for both kinds of archive. No entry's name is ever used as a path on the host. */
#pragma once

#include <archive_entry.h>
#include <nettle/sha2.h>

#include "job/sparse.h"

#define CROFT_MANIFEST_BYTES_MAX (512 << 10)
#define CROFT_BOOT_FILE_BYTES_MAX (256 << 20)

typedef struct CroftTar CroftTar;

void croft_tar_free(CroftTar *tar);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftTar, croft_tar_free)

typedef struct archive_entry CroftTarEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftTarEntry, archive_entry_free)

/* "The archive cannot be used", and why. Returns FALSE. */
gboolean croft_tar_refuse(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* It may be compressed with gzip, xz or zstd. */
CroftTar *croft_tar_open(int fd, GError **error);

/* The same, for @size bytes of a file. */
CroftTar *croft_tar_open_part(int fd, gint64 offset, gint64 size, GError **error);

/* After such a part's last entry: the digest of all of it, uncompressed. */
char *croft_tar_digest(CroftTar *tar, GError **error);

/* Ends @hash, and gives it as "sha256:" and its digits. */
char *croft_digest_finish(struct sha256_ctx *hash);

/* Such a part that is no tar, whether it is compressed or not. It may grow to @limit bytes. */
GString *croft_decompress_part(int fd, gint64 offset, gint64 size, gint64 limit, GError **error);

/* Lends the next entry, of any kind, which has a name. It is NULL at the end. */
CROFT_MUST_USE gboolean croft_tar_next_entry(CroftTar *tar, CroftTarEntry **entry, GError **error);

/* Makes the last entry the next one again. */
void croft_tar_put_back(CroftTar *tar);

/* Goes to the next file; @name is NULL at the end. Folders are passed over, and links refused. */
CROFT_MUST_USE gboolean croft_tar_next(CroftTar *tar, const char **name, gint64 *size,
                                       GError **error);

/* Gives the file's contents to @func, in rising order and within its size. */
CROFT_MUST_USE gboolean croft_tar_read(CroftTar *tar, CroftExtentFunc func, gpointer data,
                                       GError **error);

/* The contents of a file of up to CROFT_MANIFEST_BYTES_MAX. */
GString *croft_tar_read_text(CroftTar *tar, GError **error);

/* Parses a manifest, and checks that @group has the Version that we know. */
GKeyFile *croft_manifest_parse(const GString *text, const char *group, int version, GError **error);

typedef gboolean (*CroftTarWriteFunc)(const void *bytes, gsize length, gpointer data,
                                      GError **error);

/* Writes ustar, with pax headers where it needs them. Names are bytes in no encoding. */
CroftTar *croft_tar_create(CroftTarWriteFunc func, gpointer data);
CROFT_MUST_USE gboolean croft_tar_add(CroftTar *tar, struct archive_entry *entry, GError **error);
CROFT_MUST_USE gboolean croft_tar_write(CroftTar *tar, const void *bytes, gsize length,
                                        GError **error);
CROFT_MUST_USE gboolean croft_tar_finish(CroftTar *tar, GError **error);
