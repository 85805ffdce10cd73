/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * An allowed domain shares its addresses with other sites, so the table diverts connections to
 * ports 80 and 443 to croft-filter, which is HAProxy. It reads the Host of each request or the
 * server name of TLS, and queries us. So the process that parses what guests send holds no policy.
 * The table has already checked the address, and lets the filter connect only where a guest was
 * just allowed to.
 */
#pragma once

#include "network/enforcer.h"

/* As in croft-filter.socket and ask.lua, which a unit test compares. */
#define CROFT_FILTER_PORT 800
#define CROFT_FILTER_SOCKET "croft-filter"

/* Answers queries on a thread, and restarts the filter's socket if it is not in the namespace. */
CROFT_MUST_USE gboolean croft_filter_start(CroftEnforcer *enforcer, GError **error);
