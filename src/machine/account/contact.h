/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Whether this host may take keys. It may while revocations reach it, and while none can be made
 * because etcd has no quorum anywhere. A host that cannot tell may only be cut off, so it stops.
 */
#pragma once

#include "machine/cluster/remote.h"

/* For this long a host takes keys after it last knew that its copy of them was current. */
#define CROFT_CONTACT_SECONDS 30

void croft_contact_start(CroftHost *host);
void croft_contact_stop(void);

/* Fails with UNAVAILABLE. It waits only in the first seconds after a start. */
CROFT_MUST_USE gboolean croft_contact_check(GError **error);

/* It never waits. */
gboolean croft_contact_is_lost(void);

#define CROFT_CONTACT_ASK "accounts.contact"
GVariant *croft_contact_handle_ask(CroftRemoteCall *call, GError **error);
