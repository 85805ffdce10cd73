/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One request with a secret, and its reply. Both are taken apart and framed anew, so that a guest
 * cannot hide a second request in the first, nor an upstream the key between two chunks.
 */
#pragma once

#include "proxy/body.h"
#include "proxy/secrets/secret.h"

typedef struct {
    GIOStream *guest;
    GCancellable *cancellable;
    CroftHead *head;    /* the guest's */
    GByteArray *unread; /* what came behind it */
    const char *rest;   /* of its target, after the secret's name */
    CroftBody body;

    guint status; /* 0 until the guest has been sent a head */
    guint64 sent, received;
} CroftExchange;

/* Checks the guest's head and fills in @rest and @body. Returns the name of the secret. */
char *croft_exchange_begin(CroftExchange *exchange, GError **error);

CROFT_MUST_USE gboolean croft_exchange_run(CroftExchange *exchange, const CroftSecret *secret,
                                           GIOStream *upstream, GError **error);
