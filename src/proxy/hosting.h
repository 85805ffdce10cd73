/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Hosted ports: each connection from the edge is one visit. */
#pragma once

#include "proxy/proxy.h"

/* For one sandbox. With the kept connections, its link still has some left for ssh and forwards. */
#define CROFT_HOSTING_VISITS_MAX 384
#define CROFT_HOSTING_WAITING_MAX 512
#define CROFT_HOSTING_WAIT_SECONDS 60
#define CROFT_HOSTING_HEAD_SECONDS 10
#define CROFT_HOSTING_COOKIE_DAYS 30

CroftHosting *croft_hosting_new(CroftProxy *proxy);
void croft_hosting_free(CroftHosting *hosting);

/* A CroftServeFunc. */
void croft_hosting_serve(gpointer hosting, int socket);

/* The reply to Status. */
GVariant *croft_hosting_describe(CroftHosting *hosting);
