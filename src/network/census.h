/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Holds all guests together to TotalConnections, in the host's table of connections and in the
 * namespace's. The kernel's own counter walks all that it counts for each new connection, which is
 * too slow for a total, and it does not see the host's table. So the kernel limits only how fast
 * the total can grow, and a thread counts.
 */
#pragma once

#include "network/fleet.h"

/* Gives TotalConnections its value, if it was left to the size of the kernel's table. */
CROFT_MUST_USE gboolean croft_census_choose_total(CroftSettings *settings, GError **error);

CROFT_MUST_USE gboolean croft_census_start(CroftFleet *fleet, GError **error);

/*
 * The highest level at which @counts, each cut down to it, add up to no more than @total. G_MAXUINT
 * if they do so uncut. @counts is an array of guint, and is sorted.
 */
guint croft_census_find_level(GArray *counts, guint total);
