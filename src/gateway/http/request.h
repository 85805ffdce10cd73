/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One HTTP request. It has its own thread, so a route is straight-line code that may block. That
 * also gives back-pressure: a body moves no faster than its slower end.
 */
#pragma once

#include <libsoup/soup.h>
#include <sys/socket.h>

#include "api/limits.h"
#include "common/error.h"
#include "gateway/http/site.h"
#include "gateway/limits/limiter.h"

#define CROFT_HTTP_CAPTURES_MAX 2
#define CROFT_HTTP_REPLAYED_HEADER "Idempotency-Replayed"

typedef struct CroftConnectionTable CroftConnectionTable;
typedef struct CroftBackend CroftBackend;

typedef enum {
    CROFT_HTTP_ENDPOINT_LOCAL, /* api.sock */
    CROFT_HTTP_ENDPOINT_EDGE,
    CROFT_HTTP_ENDPOINT_GUEST,
    CROFT_N_HTTP_ENDPOINTS
} CroftHttpEndpoint;

typedef enum {
    CROFT_MEMORY_INPUT,  /* the body, or a WebSocket's message */
    CROFT_MEMORY_OUTPUT, /* data from a guest or croft-machined, and the response made of it */
    CROFT_MEMORY_TOOLS,  /* what MCP's tools keep of such responses */
    CROFT_N_MEMORY_USES
} CroftMemoryUse;

typedef gboolean (*CroftConsumeFunc)(CroftHttpRequest *request, GBytes *chunk, GError **error);
/* Returns the next part of a body, no bytes at its end, or NULL with @error. */
typedef GBytes *(*CroftProduceFunc)(CroftHttpRequest *request, GError **error);

struct CroftHttpRequest {
    CroftBackend *backend;
    CroftConnectionTable *connections;
    int socket;
    /* The events to poll the socket for: any result means that the client has disconnected. */
    short hangup_events;
    char *id;
    SoupServerMessage *message;

    CroftHttpEndpoint endpoint;
    struct ucred peer;
    char *credential; /* the key or the ticket */
    GVariant *caller; /* DescribeCaller's reply; NULL at api.sock and for anonymous callers */
    CroftLimitGroup groups[CROFT_LIMIT_GROUPS];
    CroftLimiter *memory_limiter; /* NULL until it has been charged */
    CroftAllocation memory;
    gsize memory_costs[CROFT_N_MEMORY_USES];
    gboolean has_side_effects; /* it has made a call that may have changed something */
    gboolean outlives_client;  /* it has an Idempotency-Key, and a retry will want its outcome */

    const CroftSite *site;
    const CroftHttpRoute *route;
    char *allowed_methods;                   /* for the Allow header of a 405 */
    char *captures[CROFT_HTTP_CAPTURES_MAX]; /* what the route's wildcards matched */
    GVariantDict *fields;                    /* from the query and the JSON body */
    GString *body; /* complete when the route runs, unless the route takes_bytes */

    /* A route that streams its body sets both. @finish runs only if the body was complete. */
    CroftConsumeFunc consume;
    CroftHttpHandler finish;
    CroftProduceFunc produce;
    /* Owns the socket, once libsoup has switched protocols. */
    void (*run_websocket)(CroftHttpRequest *request);
    /* Work to do after the response has been sent. */
    void (*after_reply)(CroftHttpRequest *request);
    gboolean stream_ended; /* the last event has been made */

    gpointer state; /* private to the route's handler */
    GDestroyNotify state_free;
    gboolean closed; /* nothing more is read or written */

    /* For the access log. */
    gint64 began;
    guint status;
    GError *failure;
    guint retry_after; /* in seconds, if croft-machined said */
    gint revoked;      /* set by another thread */
};

/* Takes @socket. NULL if its peer credentials cannot be read. */
CroftHttpRequest *croft_http_request_new(CroftBackend *backend, CroftConnectionTable *connections,
                                         CroftHttpEndpoint endpoint, int socket);
void croft_http_request_free(CroftHttpRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftHttpRequest, croft_http_request_free)

/* Returns @state. */
gpointer croft_http_request_set_state(CroftHttpRequest *request, gpointer state,
                                      GDestroyNotify state_free);

/* A header's values, joined with commas, or NULL. Not always UTF-8. */
const char *croft_http_request_header(const CroftHttpRequest *request, const char *name);

/* The client's address as the edge saw it, or "". */
const char *croft_http_request_address(const CroftHttpRequest *request);

/* The scheme, host and port that the client used, such as "https://api.example.org". */
char *croft_http_request_origin(const CroftHttpRequest *request);

/* Sets @key to the Idempotency-Key, or to NULL. */
CROFT_MUST_USE gboolean croft_http_request_idempotency_key(const CroftHttpRequest *request,
                                                           const char **key, GError **error);

/* The body's declared length, or -1 if it is chunked. */
gint64 croft_http_request_body_length(CroftHttpRequest *request);

/* These set the response. A floating variant is consumed. */
void croft_http_request_reply(CroftHttpRequest *request, guint status, GVariant *body);
void croft_http_request_reply_named(CroftHttpRequest *request, guint status, const char *name,
                                    GVariant *value);
void croft_http_request_reply_bytes(CroftHttpRequest *request, guint status,
                                    const char *content_type, const void *bytes, gsize size);
void croft_http_request_reply_ok(CroftHttpRequest *request);
void croft_http_request_reply_stream(CroftHttpRequest *request, const char *content_type,
                                     CroftProduceFunc produce);
void croft_http_request_reply_error(CroftHttpRequest *request, GError *error);

/* Sets a response header, unless @value holds a line break. */
void croft_http_request_set_header(CroftHttpRequest *request, const char *name, const char *value);

/* Shuts down writing, and discards input until the client disconnects or @linger has passed. */
void croft_http_request_linger(CroftHttpRequest *request, GTimeSpan linger);

/*
 * Sends an error without libsoup, which would first read the rest of the body, however long. Then
 * lingers, since many clients read nothing until they have sent everything.
 */
void croft_http_request_refuse(CroftHttpRequest *request, GError *error, GTimeSpan linger);

/* Closes the connection. A chunked body lacks its last chunk, so the client sees the truncation. */
void croft_http_request_abort(CroftHttpRequest *request);

/* Keeps the first error for the access log. */
void croft_http_request_record_error(CroftHttpRequest *request, GError *error);

/* Records @error, and returns it as a floating JSON object in REST's format. */
GVariant *croft_http_request_describe_error(CroftHttpRequest *request, GError *error);

/* Returns FALSE. Nobody will read the message, but the route unwinds as for any error. */
gboolean croft_http_request_fail_client_left(GError **error);
