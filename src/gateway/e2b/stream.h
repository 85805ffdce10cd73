/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Connect stream that is fed by call->guest: its keepalives, its deadline and its last frame. */
#pragma once

#include "gateway/e2b/call.h"

#define CROFT_E2B_STREAM_TYPE "application/connect+json"
#define CROFT_E2B_TIMEOUT_MAX (30 * G_TIME_SPAN_DAY)

struct CroftE2bStream {
    const char *keepalive; /* the message, as JSON */
    /* Appends frames. After an END the stream ends well, unless this fails. */
    gboolean (*translate)(CroftE2bCall *call, const CroftRecord *record, GString *frames,
                          GError **error);
};

/* Reads Connect-Timeout-Ms into call->deadline. */
CROFT_MUST_USE gboolean croft_e2b_stream_read_deadline(CroftE2bCall *call, GError **error);

/* Answers with @first, a floating message, and goes on from there. */
gboolean croft_e2b_stream_reply(CroftE2bCall *call, const CroftE2bStream *stream, GVariant *first);

/* The last frame of a stream that has failed. */
void croft_e2b_stream_append_failure(CroftHttpRequest *request, GString *frames, GError *error);

/* Answers with that frame at once, though the client is still sending, and closes the connection.
 */
void croft_e2b_stream_refuse(CroftHttpRequest *request, GError *error);

/* Returns FALSE with the error that reads as "deadline_exceeded". */
gboolean croft_e2b_fail_deadline(GError **error);

/* A floating error object of Connect's, and the status that goes with it in a unary call. */
GVariant *croft_e2b_connect_error(const GError *error, guint *status);
