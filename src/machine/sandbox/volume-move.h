/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Takes a volume to another host, as cluster/verdict.h does a sandbox. No server runs for one that
 * is in transit, so its users wait, and then connect to the new host with their locks.
 */
#pragma once

#include "machine/cluster/remote.h"

/*
 * Moves each volume of a drained host. Adds to the aa{sv} @outcomes its id, name, owner and kind,
 * and its new host or an error.
 */
CROFT_MUST_USE gboolean croft_volumes_evacuate(CroftHost *host, GVariantBuilder *outcomes,
                                               GError **error);

/* Ends the moves that were cut short. A CroftJobFunc. */
void croft_volumes_settle(CroftHost *host, const char *unused);

#define CROFT_VOLUMES_TAKE "volumes.take"
GVariant *croft_volume_serve_take(CroftRemoteCall *call, GError **error);
