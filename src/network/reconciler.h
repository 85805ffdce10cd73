/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Restores the two tables, the veth and forwarding whenever something else changes them. */
#pragma once

#include "network/enforcer.h"

/*
 * Sets everything up, then watches on a thread of its own. If the namespace loses its name, it
 * ends the service, whose next run moves to a new one.
 */
CROFT_MUST_USE gboolean croft_reconciler_start(CroftEnforcer *enforcer, GError **error);

/* A CroftDestination for each address of GuestProxy, which may be unset. */
GArray *croft_guest_proxy_resolve(const CroftSettings *settings, GError **error);
