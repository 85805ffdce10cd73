/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Answers the other hosts. */
#pragma once

#include "cluster/peers.h"

typedef struct {
    GDBusConnection *bus;
    /* A reference to the present ones, or NULL with an error. */
    CroftPeers *(*get_peers)(gpointer data, GError **error);
    GVariant *(*join)(gpointer data, GVariant *request, GError **error);
    gpointer data;
} CroftPeerServer;

/* Returns when the connection has ended. */
void croft_serve_peer(const CroftPeerServer *server, CroftConnection *connection);
