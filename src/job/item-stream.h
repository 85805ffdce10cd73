/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Some facts and the sparse files of one folder, as one stream. docs/storage.md has the format. */
#pragma once

#include "job/sparse.h"

#define CROFT_ITEM_FILES_MAX 64

typedef struct CroftItemStream CroftItemStream;

/* For reading or for writing. It does not take @fd. @cancellable may be NULL. */
CroftItemStream *croft_item_stream_new(int fd, GCancellable *cancellable);
void croft_item_stream_free(CroftItemStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftItemStream, croft_item_stream_free)

/* In this order. @facts is an a{sv}; a floating one is consumed. */
CROFT_MUST_USE gboolean croft_item_stream_write_facts(CroftItemStream *stream, GVariant *facts,
                                                      GError **error);
CROFT_MUST_USE gboolean croft_item_stream_write_file(CroftItemStream *stream, const char *name,
                                                     int fd, GError **error);
CROFT_MUST_USE gboolean croft_item_stream_write_end(CroftItemStream *stream, GError **error);

/* They have the types of common/json.h. The checksum comes only after the files. */
GVariant *croft_item_stream_read_facts(CroftItemStream *stream, GError **error);

/* Into an empty folder, while @reserve stays free. Nothing is flushed, or removed on failure. */
CROFT_MUST_USE gboolean croft_item_stream_read_files(CroftItemStream *stream, const char *folder,
                                                     gint64 reserve, GError **error);
