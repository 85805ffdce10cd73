/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The frames of a Connect stream: a byte of flags, a big-endian length of 4 bytes, and JSON. */
#pragma once

#include "common/error.h"

#define CROFT_ENVELOPE_HEADER_SIZE 5
#define CROFT_ENVELOPE_MESSAGE 0
#define CROFT_ENVELOPE_END 2

/* Starts a frame at the end of @out. The caller appends its JSON, and closes it with the result. */
gsize croft_envelope_open(GString *out, guint8 flags);
void croft_envelope_close(GString *out, gsize start);

/* A whole frame. A floating @message is consumed. */
void croft_envelope_append(GString *out, guint8 flags, GVariant *message);

/* The size of the frame that @bytes begin with, or 0 if they do not yet hold its header. */
gsize croft_envelope_measure(const char *bytes, gsize size);

/* Finds the message in a request's body, which must be exactly one frame, not compressed. */
CROFT_MUST_USE gboolean croft_envelope_read(const char *body, gsize size, const char **message,
                                            gsize *length, GError **error);
