/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Whether one more snapshot may be made, by its maker's limits and under the name that it asks for.
 */
#pragma once

#include "machine/cluster/directory.h"
#include "machine/cluster/remote.h"
#include "machine/records/snapshots.h"

/*
 * Of @spec this needs the owner, name and maker, and for a guest's also the sandbox, its size and,
 * once it is known, disk_used. Call it before the work, to refuse early, and again in the
 * transaction, before the snapshot is added.
 */
CROFT_MUST_USE gboolean croft_snapshot_admit(const CroftSnapshot *spec, GError **error);

/* In that transaction: renames a snapshot that has the owner's new name but is not the owner's. */
CROFT_MUST_USE gboolean croft_snapshot_clear_name(const CroftSnapshot *spec, GError **error);

/* croft_snapshot_admit() outside a transaction and before the work, with all hosts' names. */
CROFT_MUST_USE gboolean croft_snapshot_check(const CroftSnapshot *spec, GError **error);

/* Gets its name in a cluster, by the same rules. */
CroftReservation *croft_snapshot_reserve_name(const CroftSnapshot *spec, const char *id,
                                              GError **error);

#define CROFT_SNAPSHOTS_YIELD "snapshots.yield"
GVariant *croft_snapshot_serve_yield(CroftRemoteCall *call, GError **error);
