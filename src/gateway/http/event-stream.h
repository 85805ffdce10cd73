/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Responses that are Server-Sent Events. */
#pragma once

#include "gateway/http/request.h"

#define CROFT_EVENT_STREAM_HEARTBEAT_MS (15 * 1000)

/* Appends events, or none once a heartbeat is due. Sets request->stream_ended after the last. */
typedef gboolean (*CroftEventsFunc)(CroftHttpRequest *request, GString *events, GError **error);

/* @produce should be a call of croft_event_stream_produce(). */
void croft_event_stream_begin(CroftHttpRequest *request, CroftProduceFunc produce);

/* Returns what @next appends, or else a comment. A failure becomes a final "error" event. */
GBytes *croft_event_stream_produce(CroftHttpRequest *request, CroftEventsFunc next);

/* An @id below 0 and a NULL @name are left out. A floating @data is consumed. */
void croft_event_stream_append(GString *events, gint64 id, const char *name, GVariant *data);

/* Puts Last-Event-ID in @field: a client that reconnects sends it along with its first URL. */
CROFT_MUST_USE gboolean croft_event_stream_resume(CroftHttpRequest *request, const char *field,
                                                  GError **error);
