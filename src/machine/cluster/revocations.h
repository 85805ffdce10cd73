/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells the proxies of all hosts of hosted ports whose visitors must be cut off. */
#pragma once

#include "machine/cluster/remote.h"

/*
 * As croft_signal_revoked(), on every host. A proxy that misses it finds out by itself, since it
 * checks again and again what another host allowed.
 */
void croft_cluster_signal_revoked(CroftHost *host, GStrv ids);

#define CROFT_SIGNAL_REVOKED "SignalRevoked"
GVariant *croft_cluster_handle_revoked(CroftRemoteCall *call, GError **error);
