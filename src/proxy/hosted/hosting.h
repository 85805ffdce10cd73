/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Serves hosted ports. Each connection from the edge carries one request. */
#pragma once

#include "proxy/access/access.h"

/*
 * For one sandbox. With the idle connections, its link still has streams left for ssh and forwards.
 */
#define CROFT_HOSTING_REQUESTS_MAX 384
#define CROFT_HOSTING_WAITING_MAX 512
#define CROFT_HOSTING_WAIT_SECONDS 60
#define CROFT_HOSTING_HEAD_SECONDS 10
#define CROFT_HOSTING_COOKIE_DAYS 30

typedef struct CroftHosting CroftHosting;

/* All owners together may have @requests_max open. */
CroftHosting *croft_hosting_new(CroftProxyAccess *access, guint requests_max);
void croft_hosting_free(CroftHosting *hosting);

/* A CroftServeFunc. */
void croft_hosting_serve(gpointer hosting, int socket);

/* The reply to Status. */
GVariant *croft_hosting_describe(CroftHosting *hosting);
