/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Ends the quiet connections of guests whose policy has changed. The table resets a connection
 * when the guest sends on it, but a guest that only reads would wait for ever. So each end in a
 * guest gets an empty segment, which TCP must answer; the table then judges that answer like any
 * other packet, and a connection that is still allowed comes to no harm.
 */
#pragma once

#include "network/conntrack.h"
#include "network/fleet.h"

typedef struct {
    CroftFleet *fleet;
    CroftConntrack inside, on_host;
} CroftSweeper;

CROFT_MUST_USE gboolean croft_sweeper_open(CroftSweeper *sweeper, CroftFleet *fleet,
                                           GError **error);

/* Also drops the tracked connections of addresses that nobody has any more, on the host too. */
CROFT_MUST_USE gboolean croft_sweep(const CroftSweeper *sweeper, GError **error);
