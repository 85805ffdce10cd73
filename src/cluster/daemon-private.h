/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* For the files that make up daemon.h. */
#pragma once

#include "cluster/daemon.h"
#include "cluster/peers.h"

/* A reference. Fails with WRONG_STATE on a host that is alone. */
CroftPeers *croft_daemon_get_peers(CroftDaemon *daemon, GError **error);
