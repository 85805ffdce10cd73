/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What a host knows of the others' sandboxes, and which of them share a network with its own.
 * It does no input or output, and has no lock.
 */
#pragma once

#include "etcd/etcd.h"

/* How long a network without members here is still followed, since they come and go. */
#define CROFT_NETWORK_LINGER (5 * G_TIME_SPAN_MINUTE)

typedef struct CroftNetworkView CroftNetworkView;

CroftNetworkView *croft_network_view_new(void);
void croft_network_view_free(CroftNetworkView *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftNetworkView, croft_network_view_free)

/* Takes a set of names. The sandboxes of all other hosts are ignored. */
void croft_network_view_set_hosts(CroftNetworkView *view, GHashTable *hosts);

/*
 * Applies the CroftEtcdEntry of a shard. Each has "sandbox", "name", "owner", "host", "place",
 * "isolated", "networks" and, unless it is a sleeper, "machine".
 */
void croft_network_view_update(CroftNetworkView *view, guint shard, const GPtrArray *entries,
                               gboolean is_whole);

/* The owner @name, who has the number @owner here, has @change more sandboxes in that network. */
void croft_network_view_count(CroftNetworkView *view, const char *name, gint64 owner,
                              const char *network, int change, gint64 now);

/* Stops following the networks that have lingered long enough. */
void croft_network_view_expire(CroftNetworkView *view, gint64 now);

gboolean croft_network_view_needs_shard(const CroftNetworkView *view, guint shard);

/* croft-networkd may have these address indexes (au), in any state, and may lack any other. */
void croft_network_view_reset(CroftNetworkView *view, GVariant *indexes);

gboolean croft_network_view_has_changes(const CroftNetworkView *view);

/* Floating arguments for ChangeRemotes of org.croft.Network1, for up to @max addresses. */
GVariant *croft_network_view_take_changes(CroftNetworkView *view, guint max);
