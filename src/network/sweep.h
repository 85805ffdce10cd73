/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Ends the idle connections of guests whose policy has changed. The table resets a connection when
 * the guest sends on it, but a guest that only reads would wait for ever. So each end in a guest
 * gets an empty segment, which TCP must acknowledge; the table then checks that like any other
 * packet, and a connection that is still allowed is unaffected.
 */
#pragma once

#include "network/conntrack.h"
#include "network/enforcer.h"

typedef struct {
    CroftEnforcer *enforcer;
    CroftConntrack inside, on_host;
} CroftSweeper;

CROFT_MUST_USE gboolean croft_sweeper_open(CroftSweeper *sweeper, CroftEnforcer *enforcer,
                                           GError **error);

/* Also drops the tracked connections of addresses that nobody has any more, on the host too. */
CROFT_MUST_USE gboolean croft_sweep(const CroftSweeper *sweeper, GError **error);
