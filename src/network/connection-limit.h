/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Enforces TotalConnections over all guests, in the host's conntrack table and in the namespace's.
 * The kernel's "ct count" walks all that it counts for each new connection, which is too slow for a
 * total, and it does not see the host's table. So the kernel limits only how fast the total can
 * grow, and a thread counts.
 */
#pragma once

#include "network/enforcer.h"

/* Gives TotalConnections its value, if it was left to the size of the kernel's table. */
CROFT_MUST_USE gboolean croft_connection_limit_choose_total(CroftSettings *settings,
                                                            GError **error);

CROFT_MUST_USE gboolean croft_connection_limit_start(CroftEnforcer *enforcer, GError **error);

/*
 * The max-min fair share: the highest cap under which @counts add up to no more than @total.
 * G_MAXUINT if they need no cap. @counts is an array of guint, which this sorts.
 */
guint croft_connection_limit_fair_share(GArray *counts, guint total);
