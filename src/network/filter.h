/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * An allowed domain shares its addresses with other sites, so the table diverts connections to
 * ports 80 and 443 to croft-filter, which is HAProxy. It reads the Host of each request or the
 * server name of TLS, and asks us. So the policy has one home, and the process that parses what
 * guests send holds none of it. The table has judged the address before, and lets the filter
 * connect only where a guest was just allowed to.
 */
#pragma once

#include "network/fleet.h"

/* As in croft-filter.socket. */
#define CROFT_FILTER_PORT 800

/* Answers on a thread from now on, and has systemd move the filter if it is not in the namespace.
 */
CROFT_MUST_USE gboolean croft_filter_start(CroftFleet *fleet, GError **error);
