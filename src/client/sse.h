/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Server-Sent Events as the gateway writes them: each has one line of data, a JSON object. */
#pragma once

#include "client/http.h"

/* The gateway sends a heartbeat several times in this long. */
#define CROFT_SSE_TIMEOUT_SECONDS 60

/* Returns FALSE to stop, with @error if that is a failure. @event is "" if it has no name. */
typedef gboolean (*CroftSseFunc)(const char *event, GVariant *data, gpointer user_data,
                                 GError **error);

/* Succeeds only if @function stops it. An event named error, and the body's end, are failures. */
CROFT_MUST_USE gboolean croft_sse_read(CroftHttp *http, CroftSseFunc function, gpointer user_data,
                                       GError **error);
