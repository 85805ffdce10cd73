/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What owners have on all hosts together. */
#pragma once

#include "machine/account/quota-status.h"
#include "machine/cluster/remote.h"
#include "machine/records/owners.h"

typedef struct CroftTotals CroftTotals;

/*
 * Asks the other hosts about @owner or, for NULL, about everyone. A host that does not answer
 * counts with its slices. Alone, it asks nobody.
 */
CroftTotals *croft_totals_gather(CroftHost *host, const char *owner);
void croft_totals_free(CroftTotals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftTotals, croft_totals_free)

/* @sandboxes counts them in any state. */
CROFT_MUST_USE gboolean croft_totals_read(const CroftTotals *totals, const CroftOwnerRecord *owner,
                                          CroftQuotaStatus *status, gint64 *sandboxes,
                                          GError **error);

#define CROFT_TOTALS_ASK "accounts.totals"
GVariant *croft_totals_handle_ask(CroftRemoteCall *call, GError **error);
