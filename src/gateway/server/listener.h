/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Accepts connections at one endpoint, and gives each a thread. */
#pragma once

#include "gateway/http/request.h"

/* How long requests may go on once the service is told to stop. */
#define CROFT_LISTENER_GRACE_SECONDS 3

typedef struct CroftHttpListener CroftHttpListener;

/*
 * Accepts while the default main context runs, on the socket that systemd passed or, when started
 * by hand, on its own. @endpoint_name is api, edge or guest. A process serves only one, so that
 * compromising it gives no access to the others. @sites is for croft_router_match().
 */
CroftHttpListener *croft_http_listener_new(CroftBackend *backend, CroftConnectionTable *connections,
                                           const CroftSite *const *sites, const char *endpoint_name,
                                           GError **error);

/* Gives open requests the grace period, then closes the rest. */
void croft_http_listener_free(CroftHttpListener *listener);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftHttpListener, croft_http_listener_free)
