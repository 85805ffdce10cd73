/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Who is calling. Each door has one source of identity, and looks at no other: the kernel's word at
 * api.sock, a key at edge.sock, the link's ticket at guest.sock. croft-machined judges all three.
 */
#pragma once

#include "gateway/http/request.h"

#define CROFT_AUTH_KEY_MAX 512
#define CROFT_AUTH_TICKET_MAX 128
#define CROFT_AUTH_TICKET_SECONDS 10

/* A browser can set no header on a WebSocket, so it offers this and "bearer.KEY" as protocols. */
#define CROFT_WEBSOCKET_PROTOCOL "croft"

/* Whether as many connections wait to be identified as may. */
gboolean croft_auth_backlog_is_full(CroftConnectionTable *connections);

/* Enters a new connection in the ledger. */
CROFT_MUST_USE gboolean croft_auth_admit(CroftHttpRequest *request, GError **error);

/* At guest.sock: reads the link's line, and has it judged. */
CROFT_MUST_USE gboolean croft_auth_read_ticket(CroftHttpRequest *request, GError **error);

/* Once the route is known and before any of the body is read: has the key judged, at the edge. */
CROFT_MUST_USE gboolean croft_auth_identify(CroftHttpRequest *request, GError **error);

/* For a keyless route that has found a key by itself. It does nothing but at the edge. */
CROFT_MUST_USE gboolean croft_auth_use_key(CroftHttpRequest *request, const char *key,
                                           GError **error);

/* Counts one who came by the edge and is not identified against their address. */
CROFT_MUST_USE gboolean croft_auth_count_anonymous(CroftHttpRequest *request, GError **error);

/*
 * Makes room at the door by moving a refused request to a share of its own kind. FALSE if that is
 * full, and the request must end at once.
 */
gboolean croft_auth_count_refused(CroftHttpRequest *request);

/* The key in Authorization or among the WebSocket protocols, or NULL. */
char *croft_auth_find_bearer(CroftHttpRequest *request);
