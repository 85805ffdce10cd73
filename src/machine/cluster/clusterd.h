/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Calls to croft-clusterd, which has the network. A host that is alone makes none. */
#pragma once

#include "machine/cluster/cluster-private.h"

typedef struct CroftClusterd CroftClusterd;

CroftClusterd *croft_clusterd_new(void);
void croft_clusterd_free(CroftClusterd *clusterd);

/* These are the methods of org.croft.Cluster1.Transport. Those that return a socket may give -1. */
int croft_clusterd_connect(CroftHost *host, const char *target, GError **error);
char *croft_clusterd_offer(CroftHost *host, const char *target, int stream, GError **error);
int croft_clusterd_claim(CroftHost *host, const char *source, const char *token, GError **error);
