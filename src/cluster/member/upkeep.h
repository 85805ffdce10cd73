/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What a member does unasked, every few seconds: it renews its certificate, learns where etcd is,
 * takes a free place in it, and notices that it was forgotten.
 */
#pragma once

#include "cluster/daemon.h"

typedef struct CroftUpkeep CroftUpkeep;

/* Renews the certificate, loads the membership, and starts the thread. */
CroftUpkeep *croft_upkeep_start(CroftDaemon *daemon, GError **error);
void croft_upkeep_stop(CroftUpkeep *upkeep);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftUpkeep, croft_upkeep_stop)

/* Whoever changes the files of the membership holds it. */
GMutexLocker *croft_upkeep_lock(CroftUpkeep *upkeep);

/* One round, with that lock held. *@is_settled says whether nothing is left to do. */
gboolean croft_upkeep_run(CroftUpkeep *upkeep, gboolean *is_settled, GError **error);

/* Rounds until nothing is left to do, for a limited time. It takes the lock itself. */
CROFT_MUST_USE gboolean croft_upkeep_settle(CroftUpkeep *upkeep, GError **error);
