/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The cluster as this host sees it. Only etcd's own calls wait for the network. */
#pragma once

#include "etcd/etcd.h"
#include "machine/base/host.h"

/* A host that has not reached etcd's leader for this long is down. */
#define CROFT_HOST_LEASE_SECONDS 10

typedef struct CroftCluster CroftCluster;

/* A NULL host->cluster, as in unit tests, is a host that is alone. */
gboolean croft_cluster_is_member(CroftHost *host);

/* Its name in the cluster or, alone, the first label of its hostname. Never freed. */
const char *croft_cluster_get_name(CroftHost *host);

/* These two are for a member alone, and are never freed. See cluster/membership.h. */
const char *croft_cluster_get_secret(CroftHost *host);
const char *croft_cluster_get_address(CroftHost *host);

/* Through croft-clusterd. Do not call it inside a transaction of the records. */
CroftEtcd *croft_cluster_get_etcd(CroftHost *host);

/* The lease under which this host is up, or 0. It changes after one has run out. */
gint64 croft_cluster_get_lease(CroftHost *host);

/* Fails at once if etcd had no quorum, or was out of reach, within the last second. */
CROFT_MUST_USE gboolean croft_cluster_check_quorum(CroftHost *host, GError **error);

/* The monotonic time at which this host last renewed its lease; 0 if it has not yet. */
gint64 croft_cluster_get_last_contact(CroftHost *host);

typedef struct {
    char *name;
    char *address;
    gboolean is_up;
    GVariant *status; /* a{sv}: what its parts last said of it. Empty while it is down */
} CroftClusterHost;

/* Every member, this one too, by name. */
GPtrArray *croft_cluster_list_hosts(CroftHost *host);
/* Fails with NOT_FOUND. */
CroftClusterHost *croft_cluster_find_host(CroftHost *host, const char *name, GError **error);
void croft_cluster_host_free(CroftClusterHost *member);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftClusterHost, croft_cluster_host_free)

/* Has this host's status published soon. Otherwise that takes a few seconds. */
void croft_cluster_note_change(CroftHost *host);
