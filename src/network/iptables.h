/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where Croft's two rules belong in the FORWARD chain of iptables, which Docker and ufw use. */
#pragma once

#include <glib.h>

/*
 * @listing is what "iptables -S" prints. Returns input for "iptables-restore --noflush", or NULL if
 * nothing is to change. With @wanted, the rules go just before the point where the chain drops
 * whatever is left, so that the administrator's own rules come first. Otherwise, or if there is no
 * such point, they go away.
 */
char *croft_iptables_plan(const char *listing, gboolean wanted);
