/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What one subject does in a cluster. Any member may be NULL. parts.c has their order. */
#pragma once

#include "machine/bus/cluster/route.h"

typedef struct {
    /* Before a join writes anything: refuses what the cluster cannot take over whole. */
    gboolean (*check_join)(CroftHost *host, GError **error);
    /*
     * Gives the cluster what this host has. It is repeated until it succeeds, also after a crash.
     * @notes takes sentences for the administrator.
     */
    gboolean (*join)(CroftHost *host, GPtrArray *notes, GError **error);
    /* After a join, and at each start of a member. It must not wait for etcd. */
    void (*start)(CroftHost *host);
    /* Before the stop of a leave, with quorum, while other hosts can still call this one. */
    void (*hand_over)(CroftHost *host);
    /* Only after start: at the exit, and before a leave. Calls may still be under way. */
    void (*stop)(CroftHost *host);
    /* This host keeps what it has, and goes on alone. */
    gboolean (*leave)(CroftHost *host, GError **error);
    /* The host @name is gone for good, and no longer a member. It can be repeated. */
    gboolean (*forget)(CroftHost *host, const char *name, GPtrArray *notes, GError **error);
    /* Adds to this host's status, which every host sees. Keep it small and steady. */
    void (*describe)(CroftHost *host, GVariantDict *status);

    const CroftRemoteOperation *operations; /* both end with a NULL name */
    const CroftRoute *routes;
} CroftClusterPart;

extern const CroftClusterPart croft_accounts_part, croft_sandboxes_part, croft_network_part,
    croft_storage_part, croft_moves_part, croft_lists_part, croft_member_part;
