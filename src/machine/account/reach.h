/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * An MCP client reaches only the sandboxes and snapshots that it made. Each of those is marked with
 * its maker: the id of the key or of the guest that called, or else one word for the Unix user.
 */
#pragma once

#include "machine/account/rights.h"

/* Limits @rights so, unless they are restricted to one sandbox, which the owner chose. */
void croft_reach_limit(CroftRights *rights);

/* Callers without a maker always pass. What the caller did not make is NOT_FOUND. */
CROFT_MUST_USE gboolean croft_reach_check(CroftHost *host, const CroftRights *rights,
                                          const CroftAccessRequest *attempt, GError **error);

/* Notes that the caller made this sandbox or snapshot. */
CROFT_MUST_USE gboolean croft_reach_add(CroftHost *host, const CroftOwner *owner, const char *id,
                                        GError **error);
