/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files of this folder share, and what bus/cluster/parts.c calls to set them up. */
#pragma once

#include "cluster/membership.h"
#include "machine/cluster/cluster.h"

struct CroftCluster {
    CroftMembership *membership; /* the last that was loaded. Read it atomically */
    GPtrArray *memberships;      /* all of them, since their strings are lent for good */
    gint has_name;               /* the membership's, from its load until the host is alone again */
    gint is_member;
    struct CroftClusterd *clusterd;
    struct CroftHostTable *hosts;
    struct CroftHeartbeat *heartbeat;
    struct CroftRemoteTable *remotes;
    struct CroftRemoteServer *server;
    struct CroftDirectory *directory;
};

/* Reads the membership, after which etcd can be used. Fails with NOT_FOUND if there is none. */
const CroftMembership *croft_cluster_load(CroftHost *host, GError **error);

void croft_cluster_set_member(CroftHost *host, gboolean is_member);
