/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the writer and the reader of a snapshot archive agree on. docs/storage.md has the format. */
#pragma once

#include <nettle/sha2.h>

#include "job/job.h"

#define CROFT_SNAPSHOT_VERSION 1
#define CROFT_SNAPSHOT_GROUP "Snapshot"
#define CROFT_SNAPSHOT_SIZES_GROUP "Sizes"
#define CROFT_SNAPSHOT_MEMORY_PREFIX "memory/"
#define CROFT_SNAPSHOT_OFFSET_DIGITS 16

/* Adds an extent's offset and length to a part's checksum. Its bytes follow. */
static inline void croft_snapshot_hash_extent(struct sha256_ctx *hash, gint64 offset, gint64 length)
{
    const guint64 place[] = {GUINT64_TO_BE(offset), GUINT64_TO_BE(length)};

    sha256_update(hash, sizeof place, (const guint8 *)place);
}

/* Appends a part's line of the file "checksums". */
static inline void croft_snapshot_add_checksum(GString *text, struct sha256_ctx *hash,
                                               const char *name)
{
    guint8 digest[SHA256_DIGEST_SIZE];

    sha256_digest(hash, sizeof digest, digest);
    for (gsize i = 0; i < sizeof digest; i++)
        g_string_append_printf(text, "%02x", digest[i]);
    g_string_append_printf(text, "  %s\n", name);
}
