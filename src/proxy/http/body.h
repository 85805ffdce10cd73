/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds where the body of an HTTP/1 message ends, as its bytes go by unchanged. */
#pragma once

#include "proxy/http/head.h"

typedef enum {
    CROFT_BODY_COMPLETE,
    CROFT_BODY_UNTIL_CLOSE,
    CROFT_BODY_COUNTED,
    /* The places in a chunked body. */
    CROFT_BODY_SIZE_START,
    CROFT_BODY_SIZE,
    CROFT_BODY_EXTENSION,
    CROFT_BODY_CHUNK,
    CROFT_BODY_CHUNK_END,
    CROFT_BODY_TRAILER_START,
    CROFT_BODY_TRAILER,
} CroftBodyState;

typedef struct {
    CroftBodyState state;
    guint64 left;
    gboolean after_return; /* the last byte of the framing was a CR */
} CroftBody;

/*
 * Reads the framing from the headers. Where they give none it is UNTIL_CLOSE, which for a request
 * means no body. FALSE if they are malformed or disagree.
 */
gboolean croft_body_init(CroftBody *body, const CroftHead *head);

/* How many of these bytes belong to the body, or -1 if it is malformed. */
gssize croft_body_scan(CroftBody *body, const guint8 *bytes, gsize size);
