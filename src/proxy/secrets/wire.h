/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* HTTP/1 messages on blocking streams. An error is the end of a sentence. */
#pragma once

#include "common/error.h"
#include "proxy/body.h"

/* How many replies of the 1xx kind may come first. They are dropped. */
#define CROFT_WIRE_INTERIM_MAX 16

typedef struct {
    GIOStream *stream;
    GCancellable *cancellable;
    GByteArray *unread;
    CroftBody *body;
} CroftSource;

/* Also sets up the source's body. */
CroftHead *croft_wire_take_reply(const CroftSource *source, guint *status, GError **error);

/* Appends what has come of the body, without its framing. What follows the body is dropped. */
gboolean croft_wire_take_piece(const CroftSource *source, GByteArray *piece, GError **error);

gboolean croft_wire_put(GIOStream *stream, const void *bytes, gsize size, GCancellable *cancellable,
                        GError **error);
gboolean croft_wire_put_head(GIOStream *stream, const CroftHead *head, GCancellable *cancellable,
                             GError **error);

/* Sends the first @size bytes of @piece, and removes them. */
gboolean croft_wire_put_piece(GIOStream *stream, GByteArray *piece, gsize size, gboolean chunked,
                              gboolean is_last, GCancellable *cancellable, GError **error);
