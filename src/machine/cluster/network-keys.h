/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the hosts tell each other of their networks in etcd. Each key is written by one host. */
#pragma once

#include "machine/cluster/cluster.h"

/* NAME follows. The value has "address", "subnet" and WireGuard's "key". */
#define CROFT_NETWORK_HOSTS_PREFIX "network/hosts/"

/* Owners are spread over this many prefixes, and a host watches only its own owners'. */
#define CROFT_NETWORK_SHARDS 32

guint croft_network_shard_of(const char *owner);

/* With "" for @host or @id this is the prefix of a shard, or of one host's part of it. */
char *croft_network_sandbox_key(guint shard, const char *host, const char *id);

/* Says who this host is, unless it is no longer a member. */
CROFT_MUST_USE gboolean croft_network_publish_host(CroftHost *host, const char *public_key,
                                                   GError **error);

/* Removes the key and the sandboxes of the host @name. */
CROFT_MUST_USE gboolean croft_network_withdraw_host(CroftHost *host, const char *name,
                                                    GError **error);
