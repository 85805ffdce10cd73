/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes connections on a Unix socket, counts them against their user, and gives each a thread. */
#pragma once

#include "gateway/request.h"

#define CROFT_LISTENER_CONNECTIONS_MAX 2048
#define CROFT_LISTENER_USER_CONNECTIONS_MAX 512
/* How long requests may go on once the service is told to stop. */
#define CROFT_LISTENER_GRACE_SECONDS 3

typedef struct CroftListener CroftListener;

/* Accepts while the default main context runs. */
CroftListener *croft_listener_new(GSocket *socket, CroftMachined *machined, GError **error);

/* Lets requests finish for a moment, then cuts the rest. */
void croft_listener_free(CroftListener *listener);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftListener, croft_listener_free)
