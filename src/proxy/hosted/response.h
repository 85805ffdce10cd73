/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An application's response on its way to the client: edits the head, and finds the end. */
#pragma once

#include "proxy/hosted/request.h"
#include "proxy/http/body.h"

typedef enum {
    CROFT_RESPONSE_HEAD, /* Croft can still send an error page instead */
    CROFT_RESPONSE_BODY,
    CROFT_RESPONSE_TUNNEL,
    CROFT_RESPONSE_COMPLETE,
} CroftHostedResponseState;

typedef struct {
    const CroftHostedRequest *request;
    CroftHostedResponseState state;
    gboolean has_begun; /* a byte has come */
    gboolean keeps_alive;
    guint interim;
    GByteArray *head;
    CroftBody body;
} CroftHostedResponse;

CroftHostedResponse *croft_hosted_response_new(const CroftHostedRequest *request);
void croft_hosted_response_free(CroftHostedResponse *response);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftHostedResponse, croft_hosted_response_free)

/* Appends to @out what the client is to get. FALSE if the bytes are not HTTP. */
gboolean croft_hosted_response_feed(CroftHostedResponse *response, const guint8 *bytes, gsize size,
                                    GByteArray *out);

/* The application has closed its side. FALSE if that was too early. */
gboolean croft_hosted_response_end(CroftHostedResponse *response, GByteArray *out);
