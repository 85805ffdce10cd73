/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A site is a table of routes with its own way of finding a key and of formatting an error. */
#pragma once

#include <libsoup/soup.h>

#include "api/limits.h"
#include "gateway/http/params.h"

typedef struct CroftHttpRequest CroftHttpRequest;
typedef struct CroftHttpRoute CroftHttpRoute;
typedef struct CroftSite CroftSite;

typedef gboolean (*CroftHttpHandler)(CroftHttpRequest *request, GError **error);

struct CroftHttpRoute {
    const char *method;  /* "*" is any */
    const char *pattern; /* a star stands for one segment, and two at the end for all the rest */
    /*
     * All that a client may give. With NULL neither the query nor the body is parsed,
     * Content-Encoding is left to the route, and the body is in request->body.
     */
    const CroftParam *fields;
    CroftHttpHandler handle;
    const char *bus_method; /* or the guest's operation, for handlers of several routes */
    const char *list_name;  /* what a list is called in the answer */
    guint status;           /* 200 if 0 */
    gboolean takes_bytes;   /* @handle runs before the body comes, and sets request->consume */
    /* Anyone is served, with a small body. From the edge its calls are made as nobody. */
    gboolean keyless;
    gboolean idempotent; /* honours Idempotency-Key */
};

struct CroftSite {
    /* Whether the request is for this site; NULL takes any. @path is still percent-encoded. */
    gboolean (*matches)(CroftHttpRequest *request, const char *path);
    const CroftHttpRoute *routes; /* the first match counts; the last has no method */
    const char *base;             /* what precedes each pattern, or NULL */

    /* The rest may be NULL. This returns a new string or NULL, in place of the bearer key. */
    char *(*find_key)(CroftHttpRequest *request);
    const char *audience;
    /*
     * Returns the floating JSON body of any error, or NULL for REST's. It may change @status, and
     * add to @headers. request->route may be NULL.
     */
    GVariant *(*describe_error)(CroftHttpRequest *request, const GError *error, guint *status,
                                SoupMessageHeaders *headers);
};
