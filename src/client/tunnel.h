/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A byte stream into a sandbox, through the API's WebSocket. Each belongs to one thread. */
#pragma once

#include "client/http.h"

typedef struct CroftTunnel CroftTunnel;

/* Returns when the far end is connected, or listens. */
CroftTunnel *croft_tunnel_open(const char *sandbox, const GString *query, GError **error);

/* The same for a socket whose handshake is done. Takes both arguments. */
CroftTunnel *croft_tunnel_adopt(int socket, CroftWebsocket *websocket, GError **error);

/* Unless croft_tunnel_relay() succeeded, the far end sees a reset. */
void croft_tunnel_free(CroftTunnel *tunnel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftTunnel, croft_tunnel_free)

/* For one that listens: waits for a connection to accept. */
CROFT_MUST_USE gboolean croft_tunnel_await_connection(CroftTunnel *tunnel, gint64 *id,
                                                      GError **error);

/*
 * Carries bytes until both directions have ended, or either side breaks off. @input and @output
 * are one socket or two pipes, and @output does not block. A pipe is ended by closing it, which
 * leaves /dev/null at its number. SIGPIPE must be ignored.
 */
CROFT_MUST_USE gboolean croft_tunnel_relay(CroftTunnel *tunnel, int input, int output,
                                           GError **error);
