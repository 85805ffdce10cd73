/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One blocking HTTP exchange with the gateway. libsoup's client is not used: loading it costs more
 * than making a sandbox does, and it hands over no socket after a WebSocket handshake.
 */
#pragma once

#include <signal.h>

#include "common/websocket.h"

#define CROFT_HTTP_CHUNKED (-1)

/* METHOD /api/v1/COLLECTION[/NAME][/REST][?QUERY]. Only the name is escaped. */
typedef struct {
    const char *method;
    const char *collection;
    const char *name;
    const char *rest;
    const GString *query;
    int timeout_seconds;                  /* for each read of the response; 0 is no limit */
    const volatile sig_atomic_t *give_up; /* a signal's handler sets it to end the wait */
} CroftTarget;

typedef struct CroftHttp CroftHttp;

/* Appends NAME=VALUE, unless @value is NULL. */
void croft_query_add(GString *query, const char *name, const char *value);

/* Sends the head of a request whose body has @length bytes. @headers are whole lines, or NULL. */
CroftHttp *croft_http_begin(const CroftTarget *target, gint64 length, const char *headers,
                            GError **error);

/* Without croft_http_finish() first, this abandons an upload. */
void croft_http_free(CroftHttp *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftHttp, croft_http_free)

/* If the gateway refuses the body midway, the error is the gateway's. */
CROFT_MUST_USE gboolean croft_http_write(CroftHttp *http, const void *bytes, gsize size,
                                         GError **error);

/* Ends the request and reads the answer's head. An answer that is an error is a failure. */
CROFT_MUST_USE gboolean croft_http_finish(CroftHttp *http, GError **error);

/* Points @bytes at the next part of the body. Returns its size, 0 at the end, or -1, also if it is
 * cut off. */
gssize croft_http_read(CroftHttp *http, const guint8 **bytes, GError **error);

/* The whole body, as an a{sv}. */
GVariant *croft_http_read_json(CroftHttp *http, GError **error);

/* Opens a WebSocket and returns its socket, or -1. Frames may already be in @websocket's input. */
int croft_http_upgrade(const CroftTarget *target, CroftWebsocket *websocket, GError **error);

/* A request without a body, whose answer is ready to be read. */
CroftHttp *croft_http_open(const CroftTarget *target, GError **error);

/* JSON in, JSON out. @body may be NULL; a floating one is consumed. */
GVariant *croft_http_call(const CroftTarget *target, GVariant *body, GError **error);

/* Follows "next" to the last page, and returns one answer that has all the items under @field. */
GVariant *croft_http_list(const CroftTarget *target, const char *field, GError **error);

/* The API's error object as a GError. Returns FALSE. */
gboolean croft_http_fail_from_json(GVariant *object, GError **error);

/* Whether a request that is safe to repeat may succeed later. */
gboolean croft_http_error_is_transient(const GError *error);

/* A message from the gateway, as an a{sv}. */
GVariant *croft_http_parse_object(const void *text, gsize length, GError **error);
