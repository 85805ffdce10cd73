/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One request with a secret, and its response. Both are decoded and framed again, so that a guest
 * cannot smuggle a second request in the first, nor an upstream hide the key across two chunks.
 */
#pragma once

#include "proxy/http/body.h"
#include "proxy/secrets/secret.h"

typedef struct {
    GIOStream *guest;
    GCancellable *cancellable;
    CroftHead *head;    /* the guest's */
    GByteArray *unread; /* what was read after it */
    const char *rest;   /* of its target, after the secret's name */
    CroftBody body;

    guint status; /* 0 until the guest has been sent a head */
    guint64 sent, received;
} CroftExchange;

/* Checks the guest's head and fills in @rest and @body. Returns the name of the secret. */
char *croft_exchange_begin(CroftExchange *exchange, GError **error);

CROFT_MUST_USE gboolean croft_exchange_run(CroftExchange *exchange, const CroftSecret *secret,
                                           GIOStream *upstream, GError **error);
