/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A request to a hosted port: its sandbox and port, its tokens, and what the application gets. */
#pragma once

#include "api/limits.h"
#include "common/names.h"
#include "proxy/http/head.h"

#define CROFT_COOKIE_NAME "__Host-croft_auth"
#define CROFT_TOKEN_BYTES_MAX 128

typedef struct {
    char subdomain[CROFT_ID_LENGTH + 1];
    guint port;              /* 0 if the name is not one of a hosted port */
    GPtrArray *tokens;       /* those that may authorize it; ends with NULL */
    GPtrArray *candidates;   /* values of _token in its URL or Referer that look like tokens */
    gboolean cookie_refused; /* it came from a page of another origin */
    char *location;          /* unless NULL, the client is redirected there with a cookie */

    gboolean has_e2b_name; /* it is PORT-ID, whose clients expect E2B's errors */
    gboolean accepts_html;
    gboolean may_redirect;
    gboolean is_head;
    gboolean is_upgrade;
    gboolean accepts_chunked;
    gboolean is_replayable; /* it has a safe method and no body */
    GByteArray *forwarded;  /* the head for the application, without any token */
} CroftHostedRequest;

/* Removes the tokens from @head's headers. NULL if it is not a valid request. */
CroftHostedRequest *croft_hosted_request_from_head(CroftHead *head);

/*
 * Applications use the name _token too. This removes the candidates from @head, except those in
 * @unknown, which may be NULL. Then it sets location and forwarded.
 */
void croft_hosted_request_finish(CroftHostedRequest *request, CroftHead *head,
                                 const char *const *unknown);

/* Makes forwarded again, with a port's hostHeader as Host. NULL changes nothing. */
void croft_hosted_request_set_host(CroftHostedRequest *request, CroftHead *head,
                                   const char *host_header);

void croft_hosted_request_free(CroftHostedRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftHostedRequest, croft_hosted_request_free)

/* Whether NAME=VALUE would be sent back by a browser as our cookie. */
gboolean croft_cookie_is_ours(const char *pair);
