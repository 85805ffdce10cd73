/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Authentication. Each endpoint has one source of identity, and ignores the others: peer
 * credentials at api.sock, a key at edge.sock, the link's ticket at guest.sock. croft-machined
 * verifies all three.
 */
#pragma once

#include "gateway/http/request.h"

#define CROFT_AUTH_KEY_MAX 512
#define CROFT_AUTH_TICKET_SECONDS 10

/* A browser can set no header on a WebSocket, so it offers this and "bearer.KEY" as protocols. */
#define CROFT_WEBSOCKET_PROTOCOL "croft"

/* Whether the limit on unidentified connections has been reached. */
gboolean croft_auth_backlog_is_full(CroftConnectionTable *connections);

/* Adds a new connection to the connection table. */
CROFT_MUST_USE gboolean croft_auth_admit(CroftHttpRequest *request, GError **error);

/* At guest.sock: reads the ticket that the link sends first, and verifies it. */
CROFT_MUST_USE gboolean croft_auth_read_ticket(CroftHttpRequest *request, GError **error);

/* At the edge: verifies the key. Call it after routing, and before reading any of the body. */
CROFT_MUST_USE gboolean croft_auth_identify(CroftHttpRequest *request, GError **error);

/* Verifies a key that a keyless route has found by itself. It does nothing except at the edge. */
CROFT_MUST_USE gboolean croft_auth_use_key(CroftHttpRequest *request, const char *key,
                                           GError **error);

/* Charges an anonymous caller at the edge to the limit group of its address. */
CROFT_MUST_USE gboolean croft_auth_count_anonymous(CroftHttpRequest *request, GError **error);

/*
 * Moves a refused request out of the unidentified group, to make room there. FALSE if its new group
 * is full, in which case the request must end at once.
 */
gboolean croft_auth_count_refused(CroftHttpRequest *request);

/* The key in Authorization or among the WebSocket protocols, or NULL. */
char *croft_auth_find_bearer(CroftHttpRequest *request);
