/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Which host each remote address is sent to. WireGuard's list can only be replaced whole, so this
 * changes seldom: a block of addresses goes to the first host that had one of them, and any other
 * host's are exceptions. Nothing is removed, since the table decides what may be sent.
 */
#pragma once

#include "common/network.h"

typedef struct CroftHostRoutes CroftHostRoutes;

CroftHostRoutes *croft_host_routes_new(const CroftRange *subnet);
void croft_host_routes_free(CroftHostRoutes *routes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftHostRoutes, croft_host_routes_free)

/* Returns whether anything has changed. */
gboolean croft_host_routes_add(CroftHostRoutes *routes, guint32 address_index, const char *host);

/* From a host's name to a GArray of CroftRange. An address goes to the narrowest that has it. */
GHashTable *croft_host_routes_list(const CroftHostRoutes *routes);
