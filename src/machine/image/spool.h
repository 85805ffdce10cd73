/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A file without a name, in which a context or an archive waits. No crash can leave it behind. */
#pragma once

#include "machine/base/host.h"

typedef struct {
    CroftHost *host;
    int fd; /* stays at its start */
    gint64 size;
    gint64 size_max;
    gint64 quota; /* what the owner's storage allows */
} CroftSpoolFile;

/* It may hold @size_max, and no more than the owner's limit of storage less @other_bytes. */
CroftSpoolFile *croft_spool_file_new(CroftHost *host, gint64 owner, gint64 size_max,
                                     gint64 other_bytes, GError **error);
void croft_spool_file_free(CroftSpoolFile *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftSpoolFile, croft_spool_file_free)

/* It leaves DiskReserve free. */
CROFT_MUST_USE gboolean croft_spool_file_append(CroftSpoolFile *spool, const void *bytes,
                                                gsize length, GError **error);

/*
 * Appends all that a caller sends on @fd. A socket that is closed, and not just shut down for
 * writing, was cut off.
 */
CROFT_MUST_USE gboolean croft_spool_file_receive(CroftSpoolFile *spool, int fd, GError **error);
