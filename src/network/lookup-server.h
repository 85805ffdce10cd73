/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-networkd's end of lookup.h. */
#pragma once

#include "network/enforcer.h"

/* Opens the resolver's sockets, and keeps a resolver running on them, from a thread of its own. */
CROFT_MUST_USE gboolean croft_lookup_server_start(CroftEnforcer *enforcer, GError **error);

gboolean croft_lookup_server_is_connected(void);
