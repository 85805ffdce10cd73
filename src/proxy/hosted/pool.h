/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The pool of connections to applications in guests. Opening one costs a call to croft-machined and
 * a TCP handshake in the guest, so an idle one is kept briefly for a request with the same tokens.
 * One over the NIC is kept after it has closed too, and can reconnect without a call.
 */
#pragma once

#include "channel/stream.h"
#include "proxy/access/access.h"
#include "proxy/hosted/nic-socket.h"
#include "proxy/hosted/request.h"

#define CROFT_APP_POOL_IDLE_MAX 32 /* for one sandbox */
#define CROFT_APP_POOL_IDLE_SPAN G_TIME_SPAN_SECOND
/* A server that takes one connection at a time must get to the others. */
#define CROFT_APP_POOL_REUSE_SPAN (10 * G_TIME_SPAN_SECOND)
/* How long a port uses the channel after the NIC has failed. */
#define CROFT_APP_POOL_CHANNEL_SPAN (10 * G_TIME_SPAN_SECOND)
#define CROFT_APP_POOL_CHANNEL_PORTS_MAX 4096

typedef struct CroftAppPool CroftAppPool;

typedef struct {
    int stream;
    CroftNicSocket nic; /* its socket is -1 if the stream carries the bytes */
    CroftDecoder *decoder;
    CroftAuthorization *authorization;

    guint port;
    GStrv tokens;
    gint64 opened_at, idle_since;
    gboolean is_half_closed; /* we have sent EOF */
    char *host_header;       /* the port's, or NULL */
    gboolean is_https;
    gboolean is_remote; /* the sandbox is on another host */
    gboolean is_reused; /* its connection has served a request before */
} CroftAppConnection;

CroftAppPool *croft_app_pool_new(CroftProxyAccess *access);
void croft_app_pool_free(CroftAppPool *pool);
guint croft_app_pool_count_idle(CroftAppPool *pool);

/* Opens a new connection. @socket is the client's. */
CroftAppConnection *croft_app_pool_open(CroftAppPool *pool, const CroftHostedRequest *request,
                                        int socket, GError **error);

/* An idle connection that may serve @request, or NULL. */
CroftAppConnection *croft_app_pool_take(CroftAppPool *pool, const CroftHostedRequest *request,
                                        int socket);

/* Takes @connection, which has carried a whole response. */
void croft_app_pool_put(CroftAppPool *pool, const CroftHostedRequest *request,
                        CroftAppConnection *connection, gboolean keeps_alive);

void croft_app_connection_free(CroftAppConnection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftAppConnection, croft_app_connection_free)
