/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One membership's view of the other hosts: where they are, and connections to and from them. */
#pragma once

#include "cluster/connection.h"
#include "cluster/etcd-http.h"

typedef struct CroftPeers CroftPeers;

CroftPeers *croft_peers_new(CroftMembership *membership, GError **error);
CroftPeers *croft_peers_ref(CroftPeers *peers);
void croft_peers_unref(CroftPeers *peers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftPeers, croft_peers_unref)

/* Stops following etcd. Whoever still has a reference can go on using it. */
void croft_peers_retire(CroftPeers *peers);

/* All three are borrowed. */
CroftMembership *croft_peers_get_membership(CroftPeers *peers);
CroftEtcd *croft_peers_get_etcd(CroftPeers *peers);
const CroftCredentials *croft_peers_get_credentials(CroftPeers *peers);

/* Fails with NOT_FOUND unless @host is a member. */
char *croft_peers_get_address(CroftPeers *peers, const char *host, GError **error);

/* Asks @host to open @kind, and returns the connection on which it has. @token may be NULL. */
CroftConnection *croft_peers_open(CroftPeers *peers, const char *host, const char *kind,
                                  const char *token, GError **error);

/* The same, and returns a socket whose bytes are relayed over it; or -1. */
int croft_peers_open_stream(CroftPeers *peers, const char *host, const char *kind,
                            const char *token, GError **error);
