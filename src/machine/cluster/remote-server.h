/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Answers the calls of other hosts. */
#pragma once

#include "machine/cluster/cluster-private.h"
#include "machine/cluster/remote-handler.h"

/* Of one connection. The host that passes calls on has already limited each of its callers. */
#define CROFT_REMOTE_CALLS_MAX 2048

typedef struct CroftRemoteServer CroftRemoteServer;

typedef const CroftRemoteOperation *(*CroftOperationFinder)(const char *name);

CroftRemoteServer *croft_remote_server_new(CroftHost *host, CroftOperationFinder find);
/* Waits for the calls under way. */
void croft_remote_server_free(CroftRemoteServer *server);

/* While it is closed, as it is at first, other hosts' calls are refused. */
void croft_remote_server_set_open(CroftHost *host, gboolean is_open);

/* Takes @socket, and serves it until it ends. For the main loop alone. */
CROFT_MUST_USE gboolean croft_remote_server_accept(CroftHost *host, const char *origin, int socket,
                                                   GError **error);

/* Runs a handler on this thread, and closes the call's stream. The result is not floating. */
GVariant *croft_remote_server_run(const char *operation, CroftRemoteCall *call, GError **error);
