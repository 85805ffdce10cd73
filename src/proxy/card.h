/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A TCP connection to a hosted port over the guest's network card. It takes the place of a dial
 * stream, which stays open beside it: when that ends, so must this.
 */
#pragma once

#include <netinet/in.h>

#include "common/error.h"

/* How long a guest may take to acknowledge, before the channel is used. */
#define CROFT_CARD_PATIENCE_MS 1000

typedef struct {
    int socket;
    struct sockaddr_in address;
} CroftCard;

typedef enum {
    CROFT_CARD_READY,
    CROFT_CARD_REFUSED, /* the guest answered, or the visitor left */
    CROFT_CARD_UNUSABLE,
} CroftCardOutcome;

/* Waits until the link says whether @stream is deferred. @visitor is the visitor's socket. */
CroftCardOutcome croft_card_await_link(int stream, int visitor);

/* Also for a socket whose last connection has closed. */
CroftCardOutcome croft_card_connect(const CroftCard *card, int stream, int visitor);

gboolean croft_card_has_closed(const CroftCard *card);
gboolean croft_card_has_unacknowledged(const CroftCard *card);

/* Unless @gently, the guest's side is reset. */
void croft_card_close(CroftCard *card, gboolean gently);
