/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-networkd's end of lookup.h. */
#pragma once

#include "network/fleet.h"

/* Opens the resolver's sockets, and keeps a resolver running on them, from a thread of its own. */
CROFT_MUST_USE gboolean croft_lookups_start(CroftFleet *fleet, GError **error);

gboolean croft_lookups_are_served(void);
