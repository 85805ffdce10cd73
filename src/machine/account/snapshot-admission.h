/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Whether one more snapshot may be made, by its maker's limits and under the name that it asks for.
 */
#pragma once

#include "machine/records/snapshots.h"

/*
 * Of @spec this needs the owner, name and maker, and for a guest's also the sandbox, its size and,
 * once it is known, disk_used. Call it before the work, to refuse early, and again in the
 * transaction, before the snapshot is added.
 */
CROFT_MUST_USE gboolean croft_snapshot_admit(const CroftSnapshot *spec, GError **error);

/* In that transaction: renames a snapshot that has the owner's new name but is not the owner's. */
CROFT_MUST_USE gboolean croft_snapshot_clear_name(const CroftSnapshot *spec, GError **error);
