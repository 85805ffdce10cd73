/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Serves each connection to a Unix socket on a thread of its own. */
#pragma once

#include "common/service.h"

/* More wait in the socket's backlog. */
#define CROFT_LISTENER_CONNECTIONS_MAX 4096
#define CROFT_LISTENER_GRACE_SECONDS 2

typedef struct CroftThreadedListener CroftThreadedListener;

/* May block. It must return soon after @socket is shut down, and must not close it. */
typedef void (*CroftServeFunc)(gpointer data, int socket);

/*
 * Takes the socket that systemd passed as @name or, when started by hand, makes
 * /run/croft/NAME.sock. An open connection keeps @service from being idle. When the service stops,
 * connections have the grace period to finish.
 */
CroftThreadedListener *croft_threaded_listener_new(CroftService *service, const char *name,
                                                   CroftServeFunc serve, gpointer data,
                                                   GError **error);
void croft_threaded_listener_free(CroftThreadedListener *listener);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftThreadedListener, croft_threaded_listener_free)
