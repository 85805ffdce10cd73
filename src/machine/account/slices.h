/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * In a cluster a host admits only what fits its slices of the owner's limits, so that it needs
 * nobody else to decide. A slice shrinks here before it does in etcd, and grows there first.
 */
#pragma once

#include "machine/cluster/ledger.h"
#include "machine/cluster/remote.h"
#include "machine/records/slices.h"

/*
 * Makes this host's slices at least @need, with other hosts' idle parts if it must, and then calls
 * @func before any of that can be asked back. If the limits do not allow it, @others has what the
 * other hosts have; otherwise it is all 0.
 */
CROFT_MUST_USE gboolean croft_slices_grow(CroftHost *host, gint64 owner, const CroftAmounts *need,
                                          CroftAmounts *others, CroftTransactionFunc func,
                                          gpointer data, GError **error);

/* Has the cluster count what is here beyond the slices, and gives back what is idle in excess. */
CROFT_MUST_USE gboolean croft_slices_settle(CroftHost *host, gint64 owner, GError **error);

#define CROFT_SLICES_YIELD "accounts.yield"
GVariant *croft_slices_handle_yield(CroftRemoteCall *call, GError **error);
