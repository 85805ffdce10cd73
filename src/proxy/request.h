/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A visitor's request: whom it is for, what it shows, and what the application gets to see. */
#pragma once

#include "common/names.h"
#include "proxy/head.h"

#define CROFT_COOKIE_NAME "__Host-croft_auth"
#define CROFT_TOKENS_MAX 16
#define CROFT_TOKEN_BYTES_MAX 128

typedef struct {
    char subdomain[CROFT_ID_LENGTH + 1];
    guint port;              /* 0 if the name is not one of a hosted port */
    GPtrArray *tokens;       /* those that may count; ends with NULL */
    GPtrArray *candidates;   /* values of _token in its URL or Referer that look like tokens */
    gboolean cookie_refused; /* it came from a page of another origin */
    char *location;          /* unless NULL, the visitor is sent there with a cookie */

    gboolean may_redirect;
    gboolean is_head;
    gboolean is_upgrade;
    gboolean takes_chunks;
    gboolean is_repeatable; /* it has no body and changes nothing */
    GByteArray *forwarded;  /* the head for the application, without any token */
} CroftRequest;

/* Edits @head, and does nothing else. NULL if it is not a valid request. */
CroftRequest *croft_request_from_head(CroftHead *head);

/*
 * Applications use the name _token too. This removes the candidates from @head, but for those in
 * @unknown, which may be NULL. Then it sets location and forwarded.
 */
void croft_request_finish(CroftRequest *request, CroftHead *head, const char *const *unknown);

void croft_request_free(CroftRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftRequest, croft_request_free)

/* Whether NAME=VALUE would be sent back by a browser as our cookie. */
gboolean croft_cookie_is_ours(const char *pair);
