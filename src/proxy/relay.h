/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Carries one request to an application, and its answer back. */
#pragma once

#include "proxy/answer.h"
#include "proxy/dial.h"

/* How long the last bytes of a visitor who has left may take to reach the application. */
#define CROFT_RELAY_LINGER_SECONDS 5
/* While an application takes no bytes, the edge cannot see that their sender has left. */
#define CROFT_RELAY_STALL_SECONDS 300

/*
 * @early is what came behind the request's head. TRUE when the answer, or the tunnel, has been
 * carried to its end. The error is not_listening, invalid_request for an answer that is not HTTP,
 * or another for a connection that was cut.
 */
CROFT_MUST_USE gboolean croft_relay(int socket, const GByteArray *early, CroftDial *dial,
                                    CroftAnswer *answer, GError **error);
