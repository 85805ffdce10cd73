/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Keeps in etcd how this host last listed each of its sandboxes, snapshots and volumes, so that the
 * others can list them while it is down. No operation waits for that.
 */
#pragma once

#include "machine/cluster/directory.h"
#include "machine/records/listing.h"

typedef struct CroftLastKnown CroftLastKnown;

CroftLastKnown *croft_last_known_new(CroftHost *host);
void croft_last_known_free(CroftLastKnown *known);

/* Something may have changed. This does not block. */
void croft_last_known_wake(CroftLastKnown *known);

/* A floating aa{sv}, in no order: those of that kind on the host @name that @listing asks for. */
GVariant *croft_last_known_list(CroftHost *host, const char *name, const char *kind,
                                const CroftListing *listing, GError **error);

CROFT_MUST_USE gboolean croft_last_known_remove(CroftHost *host, const char *name, GError **error);
