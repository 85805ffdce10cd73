/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps the two tables, the veth and forwarding as they should be, whatever else changes the host.
 */
#pragma once

#include "network/fleet.h"

/*
 * Sets everything up, then watches on a thread of its own. If the namespace loses its name, it
 * ends the service, whose next run moves to a new one.
 */
CROFT_MUST_USE gboolean croft_upkeep_start(CroftFleet *fleet, GError **error);

/* A CroftDestination for each address of GuestProxy, which may be unset. */
GArray *croft_proxy_resolve(const CroftSettings *settings, GError **error);
