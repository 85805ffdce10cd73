/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What this host keeps only so that it need not fetch it again. */
#pragma once

#include "machine/records/snapshots.h"

/* Also notes that it is used now. */
CROFT_MUST_USE gboolean croft_records_keep_item(CroftHost *host, const char *id, GError **error);

CROFT_MUST_USE gboolean croft_records_prune_kept_items(CroftHost *host, gint64 used_before,
                                                       GError **error);

/* With its pairs and lineage, as a floating a{sv}. */
GVariant *croft_snapshot_pack(const CroftSnapshot *snapshot, GError **error);

/* Keeps the pairs, the lineage and any items of what @home packed, and notes that it is used. */
CroftSnapshot *croft_records_copy_snapshot(CroftHost *host, gint64 owner, const char *home,
                                           GVariant *packed, GError **error);

/* The disk of such a copy, or NULL if there is none. */
char *croft_records_get_snapshot_copy(CroftHost *host, const char *id);
GStrv croft_records_list_snapshot_copies(CroftHost *host, gint64 used_before, GError **error);
CROFT_MUST_USE gboolean croft_records_delete_snapshot_copy(CroftHost *host, const char *id,
                                                           GError **error);
