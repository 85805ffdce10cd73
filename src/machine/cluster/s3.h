/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The S3 store, through croft-s3@.service, since this service has no network. A name is relative to
 * the cluster's prefix in the bucket. Every call blocks, and fails with UNAVAILABLE.
 */
#pragma once

#include "machine/base/host.h"

/* Whether this host is in a cluster, and has a store in its settings. */
gboolean croft_s3_is_configured(CroftHost *host);

/* Whether the store answers, and takes this host's credentials. */
CROFT_MUST_USE gboolean croft_s3_check(CroftHost *host, GError **error);

typedef struct {
    CroftHost *host;
    GCancellable *cancellable;
} CroftS3;

/* A set of the names below @prefix, which ends with a slash, relative to that. */
GHashTable *croft_s3_list(const CroftS3 *s3, const char *prefix, GError **error);

/* An object or, with a last slash, all below a prefix. There need not be any. */
CROFT_MUST_USE gboolean croft_s3_delete(const CroftS3 *s3, const char *name, GError **error);

/* A JSON object. It is replaced whole or not at all. */
CROFT_MUST_USE gboolean croft_s3_put(const CroftS3 *s3, const char *name, GVariant *object,
                                     GError **error);
GVariant *croft_s3_get(const CroftS3 *s3, const char *name, GError **error);

/* Writes or reads a socket, and leaves it open. */
typedef gboolean (*CroftS3StreamFunc)(int fd, gpointer data, GError **error);

/* Of about @bytes at most. After a failure, a part of it may be stored. */
CROFT_MUST_USE gboolean croft_s3_upload(const CroftS3 *s3, const char *name, gint64 bytes,
                                        CroftS3StreamFunc write, gpointer data, GError **error);

/* A failure only ends the stream early, so @read must be able to tell. */
CROFT_MUST_USE gboolean croft_s3_download(const CroftS3 *s3, const char *name,
                                          CroftS3StreamFunc read, gpointer data, GError **error);
