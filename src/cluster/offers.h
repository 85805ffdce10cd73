/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sockets that wait for another host to claim them. */
#pragma once

#include "common/error.h"

#define CROFT_OFFERS_MAX 4096
#define CROFT_OFFER_SECONDS 30

/* Takes @fd, and returns the token with which @host can claim it. */
char *croft_offers_add(const char *host, int fd, GError **error);

/* Returns the socket, once; or -1. */
int croft_offers_claim(const char *host, const char *token, GError **error);

/* Closes those that have waited too long. */
void croft_offers_sweep(void);
