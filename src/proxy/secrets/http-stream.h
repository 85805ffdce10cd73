/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads and writes HTTP/1 messages on blocking streams. Errors are worded to follow a colon. */
#pragma once

#include "common/error.h"
#include "proxy/http/body.h"

typedef struct {
    GIOStream *stream;
    GCancellable *cancellable;
    GByteArray *unread;
    CroftBody *body;
} CroftHttpReader;

/* Skips 1xx responses, and sets up the reader's body. */
CroftHead *croft_http_stream_read_response(const CroftHttpReader *reader, GError **error);

/* Appends what has come of the body, without its framing. What follows the body is dropped. */
gboolean croft_http_stream_read_body(const CroftHttpReader *reader, GByteArray *piece,
                                     GError **error);

gboolean croft_http_stream_write(GIOStream *stream, const void *bytes, gsize size,
                                 GCancellable *cancellable, GError **error);
gboolean croft_http_stream_write_head(GIOStream *stream, const CroftHead *head,
                                      GCancellable *cancellable, GError **error);

/* Sends the first @size bytes of @piece, and removes them. */
gboolean croft_http_stream_write_body(GIOStream *stream, GByteArray *piece, gsize size,
                                      gboolean chunked, gboolean is_last, GCancellable *cancellable,
                                      GError **error);
