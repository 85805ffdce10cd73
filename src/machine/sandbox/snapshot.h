/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes, describes and deletes snapshots. */
#pragma once

#include "machine/account/idempotency.h"
#include "machine/cluster/remote.h"
#include "machine/node/pool/pool.h"
#include "machine/records/listing.h"
#include "machine/records/sandboxes.h"
#include "machine/records/snapshots.h"

/* A floating a{sv}. */
GVariant *croft_snapshot_describe(const CroftSnapshot *snapshot, GError **error);

/* A floating aa{sv}. */
GVariant *croft_snapshots_describe(CroftHost *host, const CroftListing *listing, GError **error);

/* Records @spec under a new id. The four that follow it may be NULL. */
CroftSnapshot *croft_snapshot_add(const CroftSnapshot *spec, GVariant *labels, GVariant *variables,
                                  const CroftSandbox *source, const CroftIdempotency *idempotency,
                                  GError **error);

/* The sandbox's lock is released as soon as it has been copied. */
CroftSnapshot *croft_snapshot_save(CroftSandbox *sandbox, const char *name, const char *made_by,
                                   gboolean with_memory, GVariant *labels,
                                   const CroftIdempotency *idempotency, GError **error);

CROFT_MUST_USE gboolean croft_snapshot_delete(const CroftSnapshot *snapshot, GError **error);

/* With the snapshot's lock held, this makes sure that its items cannot go before they are got. */
CROFT_MUST_USE gboolean croft_snapshot_check_exists(const CroftSnapshot *snapshot, GError **error);

/* Fetches them if it is another host's. *@memory stays NULL if it has none. */
CROFT_MUST_USE gboolean croft_snapshot_get_items(const CroftSnapshot *snapshot,
                                                 CroftStoreItem **disk, CroftStoreItem **memory,
                                                 GError **error);

/* Gives up what this host has of other hosts' snapshots, if it has been unused for @span. */
CROFT_MUST_USE gboolean croft_snapshot_copies_collect(CroftHost *host, GTimeSpan span,
                                                      GError **error);

#define CROFT_SNAPSHOTS_DELETED "snapshots.deleted"
GVariant *croft_snapshot_serve_deleted(CroftRemoteCall *call, GError **error);

CroftPool *croft_snapshot_get_pool(const CroftSnapshot *snapshot, const CroftSize *size,
                                   GError **error);
