/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The link between the namespaces of a cluster's hosts. It is made in the host's namespace, where
 * its UDP socket stays, and then moved to ours. It exists only while there are other hosts. Any
 * thread may call.
 */
#pragma once

#include "network/enforcer.h"

#define CROFT_WIREGUARD_PORT 7471

/* Restores the hosts of an earlier run. */
void croft_wireguard_start(CroftEnforcer *enforcer);

/* This host's public key. The pair is made at the first call, and lasts until the next boot. */
char *croft_wireguard_get_key(GError **error);

/* @hosts is a(sss), as SetHosts of org.croft.Network1 has it. */
CROFT_MUST_USE gboolean croft_wireguard_set_hosts(GVariant *hosts, GError **error);

/* Sends that address to @host, from the next repair on. Returns whether that is new. */
gboolean croft_wireguard_route(guint32 address_index, const char *host);

/* Makes the link, its peers and its routes what they should be. */
CROFT_MUST_USE gboolean croft_wireguard_repair(GError **error);
/* The same, for a caller who leaves a failure to the next round. */
void croft_wireguard_try_repair(void);

/* Appends the other hosts' addresses, as CroftRange. */
void croft_wireguard_add_addresses(GArray *addresses);

/* The names of the hosts that have not answered lately. Fails with NOT_FOUND if there are none. */
GStrv croft_wireguard_list_silent(GError **error);
