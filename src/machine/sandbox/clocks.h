/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Leases and times of deletion stand still while the host would refuse whoever renews them. */
#pragma once

#include "machine/base/host.h"

typedef struct CroftClocks CroftClocks;

/* The time since an earlier croft-machined was last alive is given back at the first advance. */
CroftClocks *croft_clocks_new(CroftHost *host);
void croft_clocks_free(CroftClocks *clocks);

/* Call it often, from one thread. Returns whether the clocks run, so that what is due may go. */
gboolean croft_clocks_advance(CroftClocks *clocks);
