/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Lets guests' traffic through iptables and firewalld. A packet must pass every table, so Croft's
 * own cannot do that. Nothing is stored: after a reboot or a reload it is done again.
 */
#pragma once

#include "common/settings.h"

#define CROFT_FIREWALLD_ZONE "trusted"

/*
 * Adds or removes the rules once. Thread-safe. If one firewall fails, the others are still tried.
 */
CROFT_MUST_USE gboolean croft_firewalls_open(const CroftSettings *settings, GError **error);
CROFT_MUST_USE gboolean croft_firewalls_close(GError **error);

/* Adds the rules now and after each change to the host's, on a thread of its own. */
CROFT_MUST_USE gboolean croft_firewalls_start(const CroftSettings *settings, GError **error);

/* The veth's zone in firewalld, or NULL if firewalld does not answer. */
char *croft_firewalls_get_zone(void);
