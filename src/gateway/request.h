/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One HTTP request. It has a thread to itself, so a route is straight-line code that may block,
 * and a body moves no faster than its slower end: that is all the back-pressure there is.
 */
#pragma once

#include <libsoup/soup.h>
#include <sys/socket.h>

#include "common/error.h"

#define CROFT_REQUEST_JSON_MAX (16 * 1024 * 1024)
#define CROFT_REQUEST_CAPTURES_MAX 2

typedef struct CroftMachined CroftMachined;
typedef struct CroftRequest CroftRequest;
typedef struct CroftRoute CroftRoute;

typedef gboolean (*CroftRequestFunc)(CroftRequest *request, GError **error);
typedef gboolean (*CroftConsumeFunc)(CroftRequest *request, GBytes *chunk, GError **error);
/* Returns the next part of a body, no bytes at its end, or NULL with @error. */
typedef GBytes *(*CroftProduceFunc)(CroftRequest *request, GError **error);

struct CroftRequest {
    CroftMachined *machined;
    int socket;
    struct ucred peer;
    char *id;
    SoupServerMessage *message;

    const CroftRoute *route;
    char *allowed_methods;                      /* if only the method kept a route from matching */
    char *captures[CROFT_REQUEST_CAPTURES_MAX]; /* what the route's stars stand for */
    GVariantDict *fields;                       /* from the query and the JSON body */

    /* A route whose body is not JSON sets both. @finish runs only if the body came whole. */
    CroftConsumeFunc consume;
    CroftRequestFunc finish;
    CroftProduceFunc produce;
    /* Owns the socket, once libsoup has switched protocols. */
    void (*converse)(CroftRequest *request);

    gpointer state; /* the route's own */
    GDestroyNotify state_free;
    gboolean over; /* nothing more is read or written */
};

CroftRequest *croft_request_new_for_socket(CroftMachined *machined, int socket,
                                           const struct ucred *peer);
void croft_request_free(CroftRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftRequest, croft_request_free)

/* Returns @state. */
gpointer croft_request_keep(CroftRequest *request, gpointer state, GDestroyNotify state_free);

/* The body's declared length, or -1 if it is chunked. */
gint64 croft_request_body_length(CroftRequest *request);

/* These answer. A floating variant is consumed. */
void croft_request_reply(CroftRequest *request, guint status, GVariant *body);
void croft_request_reply_named(CroftRequest *request, guint status, const char *name,
                               GVariant *value);
void croft_request_reply_ok(CroftRequest *request);
void croft_request_reply_stream(CroftRequest *request, const char *content_type,
                                CroftProduceFunc produce);
void croft_request_reply_error(CroftRequest *request, GError *error);

/* Ends our half of the connection, and discards input until the client leaves or time is up. */
void croft_request_linger(CroftRequest *request, GTimeSpan linger);

/*
 * Answers past libsoup, which would first read the rest of the body, however long. Then it
 * lingers, since many clients read nothing until they have sent all.
 */
void croft_request_refuse(CroftRequest *request, GError *error, GTimeSpan linger);

/* Drops the connection. A chunked body lacks its last chunk, so the client knows it is not whole.
 */
void croft_request_cut(CroftRequest *request);

/* The floating JSON object of an error. */
GVariant *croft_request_describe_error(CroftRequest *request, GError *error);

/* Returns FALSE. Nobody will read the message, but the route unwinds as for any error. */
gboolean croft_request_fail_client_left(GError **error);
