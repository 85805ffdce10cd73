/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pauses leases and times of deletion while the host would refuse to renew them. */
#pragma once

#include "machine/base/host.h"

typedef struct CroftClocks CroftClocks;

/* The first advance postpones them by the time since an earlier croft-machined was last alive. */
CroftClocks *croft_clocks_new(CroftHost *host);
void croft_clocks_free(CroftClocks *clocks);

/*
 * Call it often, from one thread. Returns FALSE while they are paused: nothing may be deleted then.
 */
gboolean croft_clocks_advance(CroftClocks *clocks);
