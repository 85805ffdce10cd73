/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Has croft-networkd enforce what a sandbox's record says it may reach. */
#pragma once

#include "machine/node/machine.h"
#include "machine/records/sandboxes.h"

gboolean croft_policy_has_default(CroftHost *host, gboolean isolated);

/* With the default one if it is in that. An as, not floating. */
GVariant *croft_policy_list_networks(const CroftSandbox *sandbox);

/*
 * For @machine, which is the sandbox's or is about to be, with that address index and MAC address.
 */
CROFT_MUST_USE gboolean croft_policy_apply(const CroftSandbox *sandbox, CroftMachine *machine,
                                           gint64 address_index, const char *mac, GError **error);

/* As SetSleeper of org.croft.Network1. */
CROFT_MUST_USE gboolean croft_policy_set_sleeper(const CroftSandbox *sandbox, GError **error);

/* Needs the lock, and wakes nothing. Either may be NULL to leave it as it is. */
CROFT_MUST_USE gboolean croft_policy_change(CroftSandbox *sandbox, const char *networks,
                                            const char *egress, GError **error);

/* aa{sv}, not floating. */
GVariant *croft_policy_get_refusals(const CroftSandbox *sandbox, GError **error);

CROFT_MUST_USE gboolean croft_policy_check_access(gboolean owner_access, gboolean isolated,
                                                  const char *egress, GError **error);
