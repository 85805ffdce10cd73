/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The target's side of a move. */
#pragma once

#include "machine/cluster/directory.h"
#include "machine/cluster/remote.h"
#include "machine/node/store.h"
#include "machine/records/sandboxes.h"
#include "machine/records/transits.h"

/* The two operations of departure.h. */
GVariant *croft_arrival_consider(CroftRemoteCall *call, GError **error);
GVariant *croft_arrival_take(CroftRemoteCall *call, GError **error);

typedef struct {
    CroftRole role;
    const CroftHome *home; /* where it is now */
    GVariant *dump;
    CroftStoreItem *disk;
    CroftStoreItem *memory; /* or NULL */
    gboolean is_outdated;   /* of a recovery: the sandbox has run since it was copied */
} CroftArrival;

/* Records a sandbox in transit, and returns it with its lock. */
CroftSandbox *croft_arrival_record(CroftHost *host, const CroftArrival *arrival, GError **error);

/* Makes this host its home. If that fails, its record here is dropped as soon as may be. */
CROFT_MUST_USE gboolean croft_arrival_commit(CroftSandbox *sandbox, const CroftHome *home,
                                             GError **error);

/* Drops its record, before any commit. */
void croft_arrival_abandon(CroftSandbox *sandbox);
