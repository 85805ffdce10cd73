/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One HTTP request. It has a thread to itself, so a route is straight-line code that may block,
 * and a body moves no faster than its slower end: that is all the back-pressure there is.
 */
#pragma once

#include <libsoup/soup.h>
#include <sys/socket.h>

#include "common/error.h"
#include "gateway/http/site.h"
#include "gateway/limits/limiter.h"

#define CROFT_HTTP_JSON_MAX (16 * 1024 * 1024)
#define CROFT_HTTP_KEYLESS_BODY_MAX (16 * 1024)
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
    CROFT_MEMORY_OUTPUT, /* what a guest or croft-machined has sent, and the answer made of it */
    CROFT_MEMORY_TOOLS,  /* what MCP's tools keep of such answers */
    CROFT_N_MEMORY_USES
} CroftMemoryUse;

typedef gboolean (*CroftConsumeFunc)(CroftHttpRequest *request, GBytes *chunk, GError **error);
/* Returns the next part of a body, no bytes at its end, or NULL with @error. */
typedef GBytes *(*CroftProduceFunc)(CroftHttpRequest *request, GError **error);

struct CroftHttpRequest {
    CroftBackend *backend;
    CroftConnectionTable *connections;
    int socket;
    /* What to ask poll for on the socket: any answer means that the client has left. */
    short hangup_events;
    char *id;
    SoupServerMessage *message;

    CroftHttpEndpoint endpoint;
    struct ucred peer;
    char *credential; /* the key or the ticket */
    GVariant *caller; /* what DescribeCaller said of it; NULL at api.sock and for strangers */
    CroftLimitGroup groups[CROFT_LIMIT_GROUPS];
    CroftLimiter *memory_limiter; /* NULL until it has been charged */
    CroftAllocation memory;
    gsize memory_costs[CROFT_N_MEMORY_USES];
    gboolean has_side_effects; /* it has made a call that may have changed something */
    gboolean outlives_client;  /* it has an Idempotency-Key, and a retry will want its outcome */

    const CroftSite *site;
    const CroftHttpRoute *route;
    char *allowed_methods;                   /* if only the method kept a route from matching */
    char *captures[CROFT_HTTP_CAPTURES_MAX]; /* what the route's stars stand for */
    GVariantDict *fields;                    /* from the query and the JSON body */
    GString *body;                           /* whole when the route runs, unless it takes bytes */

    /* A route whose body is not JSON sets both. @finish runs only if the body came whole. */
    CroftConsumeFunc consume;
    CroftHttpHandler finish;
    CroftProduceFunc produce;
    /* Owns the socket, once libsoup has switched protocols. */
    void (*run_websocket)(CroftHttpRequest *request);
    /* Work that is left when the client has had its answer. */
    void (*after_reply)(CroftHttpRequest *request);
    gboolean stream_ended; /* the last event has been made */

    gpointer state; /* the route's own */
    GDestroyNotify state_free;
    gboolean closed; /* nothing more is read or written */

    /* For the journal. */
    gint64 began;
    guint status;
    GError *failure;
    guint retry_after; /* in seconds, if croft-machined said */
    gint revoked;      /* set by another thread */
};

/* Takes @socket. NULL if the kernel does not say who has connected. */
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

/* These answer. A floating variant is consumed. */
void croft_http_request_reply(CroftHttpRequest *request, guint status, GVariant *body);
void croft_http_request_reply_named(CroftHttpRequest *request, guint status, const char *name,
                                    GVariant *value);
void croft_http_request_reply_bytes(CroftHttpRequest *request, guint status,
                                    const char *content_type, const void *bytes, gsize size);
void croft_http_request_reply_ok(CroftHttpRequest *request);
void croft_http_request_reply_stream(CroftHttpRequest *request, const char *content_type,
                                     CroftProduceFunc produce);
void croft_http_request_reply_error(CroftHttpRequest *request, GError *error);

/* Sets a header of the answer, unless @value holds a line break. */
void croft_http_request_set_header(CroftHttpRequest *request, const char *name, const char *value);

/* Ends our half of the connection, and discards input until the client leaves or time is up. */
void croft_http_request_linger(CroftHttpRequest *request, GTimeSpan linger);

/*
 * Answers past libsoup, which would first read the rest of the body, however long. Then it
 * lingers, since many clients read nothing until they have sent all.
 */
void croft_http_request_refuse(CroftHttpRequest *request, GError *error, GTimeSpan linger);

/* Drops the connection. A chunked body lacks its last chunk, so the client knows it is not whole.
 */
void croft_http_request_abort(CroftHttpRequest *request);

/* Keeps the first error for the journal. */
void croft_http_request_record_error(CroftHttpRequest *request, GError *error);

/* The floating JSON object of an error, as REST has it. The error is noted. */
GVariant *croft_http_request_describe_error(CroftHttpRequest *request, GError *error);

/* Returns FALSE. Nobody will read the message, but the route unwinds as for any error. */
gboolean croft_http_request_fail_client_left(GError **error);
