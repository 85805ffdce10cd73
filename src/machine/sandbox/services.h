/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What a guest may reach over its channel. Its link holds a ticket that names the machine and never
 * enters the guest, so a copy cannot pass for its parent.
 */
#pragma once

#include "machine/node/machine.h"
#include "machine/records/sandboxes.h"

/* Tells the link which services to offer. */
CROFT_MUST_USE gboolean croft_services_announce(const CroftSandbox *sandbox, CroftMachine *machine,
                                                GError **error);

/* The same for a link that has started afresh, if its machine is a sandbox's. */
void croft_services_restore(CroftHost *host, const char *machine_id);

/* Fails with UNAUTHORIZED. */
CroftSandbox *croft_ticket_authenticate(CroftHost *host, const char *ticket, GError **error);
