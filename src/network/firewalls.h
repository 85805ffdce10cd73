/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Lets guests' traffic through iptables and firewalld. A packet must pass every table, so Croft's
 * own cannot do that. Nothing is stored: after a reboot or a reload it is done again.
 */
#pragma once

#include "common/settings.h"

#define CROFT_FIREWALLD_ZONE "trusted"

/* Does it once. Any thread may call. Other firewalls are still tried after one has failed. */
CROFT_MUST_USE gboolean croft_firewalls_open(const CroftSettings *settings, GError **error);
CROFT_MUST_USE gboolean croft_firewalls_close(GError **error);

/* Does it now and after each change of the host's rules, on a thread of its own. */
CROFT_MUST_USE gboolean croft_firewalls_start(const CroftSettings *settings, GError **error);

/* The veth's zone in firewalld, or NULL if firewalld does not answer. */
char *croft_firewalls_get_zone(void);
