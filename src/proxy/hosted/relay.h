/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Relays one request to an application, and its response back. */
#pragma once

#include "proxy/hosted/pool.h"
#include "proxy/hosted/response.h"

/* How long the last bytes of a client that has left may take to reach the application. */
#define CROFT_RELAY_LINGER_SECONDS 5
/* How long an application may refuse input: meanwhile the edge cannot see the client leave. */
#define CROFT_RELAY_STALL_SECONDS 300

/*
 * @early is what was read after the request's head. TRUE when the response, or the tunnel, has been
 * relayed to its end. The error is not_listening, invalid_request for a response that is not HTTP,
 * unavailable for one that is not TLS, or another for a connection that was cut.
 */
CROFT_MUST_USE gboolean croft_relay(int socket, const GByteArray *early,
                                    CroftAppConnection *connection, CroftHostedResponse *response,
                                    GError **error);
