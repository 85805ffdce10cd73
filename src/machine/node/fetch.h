/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Copies items of the store from other hosts. A sealed item reads the same wherever it is, so it
 * has one id everywhere. An unsealed disk changes, so each copy of it gets an id of its own.
 */
#pragma once

#include "machine/cluster/remote.h"
#include "machine/node/store.h"

/*
 * The item @id, from the host @source unless it is sealed and here already, with the ancestors
 * that this host lacks. Callers that ask at once share the work. The result stays in the store for
 * as long as any CroftStoreItem does: record its id, which is new for an unsealed disk.
 *
 * Fails with CAPACITY_EXCEEDED at DiskReserve, with WRONG_STATE if the disk's parent is not sealed,
 * and with UNAVAILABLE if it is written to meanwhile. Both hosts keep the template or image beneath
 * a sandbox's disk or memory for a while.
 */
CroftStoreItem *croft_fetch_item(CroftHost *host, const char *source, const char *id,
                                 GError **error);

#define CROFT_FETCH_OPERATION "items.open"

/* The other host's side. */
GVariant *croft_fetch_serve(CroftRemoteCall *call, GError **error);

/* How long what was fetched stays after its last use: not at all if the disk is short. */
GTimeSpan croft_fetch_get_retention(CroftHost *host);

CROFT_MUST_USE gboolean croft_fetch_collect(CroftHost *host, GError **error);
