/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds a snapshot on whichever host has it. On a host that is alone these ask only its records. */
#pragma once

#include "machine/cluster/remote.h"
#include "machine/records/snapshots.h"

/* By name or id. Another host's has its home set, and its pairs and lineage are then here too. */
CroftSnapshot *croft_snapshot_locate(CroftHost *host, gint64 owner, const char *name,
                                     GError **error);

/* The same for the newest that the owner made with all of @labels. */
CroftSnapshot *croft_snapshot_locate_newest(CroftHost *host, gint64 owner, GVariant *labels,
                                            GError **error);

/* The host that has shared one under that code, or else one that did not answer, or NULL. */
char *croft_snapshot_locate_shared(CroftHost *host, const char *share_hash);

#define CROFT_SNAPSHOTS_GET "snapshots.get"
GVariant *croft_snapshot_serve_get(CroftRemoteCall *call, GError **error);
#define CROFT_SNAPSHOTS_NEWEST "snapshots.newest"
GVariant *croft_snapshot_serve_newest(CroftRemoteCall *call, GError **error);
#define CROFT_SNAPSHOTS_SHARED "snapshots.shared"
GVariant *croft_snapshot_serve_shared(CroftRemoteCall *call, GError **error);

/* Who has a name, or had it not long ago, anywhere. *@home is then another host that has it. */
CroftSnapshotName *croft_snapshot_look_up_name(CroftHost *host, gint64 owner, const char *name,
                                               char **home, GError **error);

/* Tells all hosts that the owner had a snapshot called so, until @expires_at. */
CROFT_MUST_USE gboolean croft_snapshot_keep_name(CroftHost *host, gint64 owner, const char *name,
                                                 gint64 expires_at, GError **error);

/* That for the names that this host's records keep. */
CROFT_MUST_USE gboolean croft_snapshots_join(CroftHost *host, GError **error);
