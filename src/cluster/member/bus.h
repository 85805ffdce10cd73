/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* org.croft.Cluster1.Manager. */
#pragma once

#include "cluster/member/upkeep.h"

typedef struct {
    CroftDaemon *daemon;
    CroftUpkeep *upkeep;
} CroftClusterBus;

CROFT_MUST_USE gboolean croft_cluster_bus_export(CroftClusterBus *bus, GError **error);
