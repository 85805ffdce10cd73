/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the content and the end of an HTTP/1 message's body, with http-parser. */
#pragma once

#include <http_parser.h>

#include "proxy/http/head.h"

typedef enum {
    CROFT_BODY_COMPLETE,
    CROFT_BODY_UNTIL_CLOSE,
    CROFT_BODY_COUNTED,
    CROFT_BODY_CHUNKED,
} CroftBodyState;

typedef struct {
    CroftBodyState state;
    guint64 length; /* its Content-Length, or 0 */

    /* Private. */
    http_parser parser;
    char expected;             /* the CR or LF that must be the next byte of framing, or 0 */
    gboolean allows_non_ascii; /* in an extension or a trailer, and not in a size */
} CroftBody;

/*
 * Reads the framing from the headers. Where they give none it is UNTIL_CLOSE, which for a request
 * means no body. FALSE if they are malformed or disagree.
 */
gboolean croft_body_init(CroftBody *body, const CroftHead *head);

/*
 * How many of these bytes belong to the body, or -1 if it is malformed. Appends them to @content,
 * which may be NULL, without their framing.
 */
gssize croft_body_scan(CroftBody *body, const guint8 *bytes, gsize size, GByteArray *content);
