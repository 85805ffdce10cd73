/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Frees memory: ends the pooled machines, or else saves and stops sandboxes. For one thread. */
#pragma once

#include "machine/sandbox/pressure/throttle.h"

typedef struct CroftEvictor CroftEvictor;

CroftEvictor *croft_evictor_new(CroftHost *host, CroftThrottle *throttle);
void croft_evictor_free(CroftEvictor *evictor);

/* One round, which lasts until the memory is back. Returns FALSE if it freed nothing. */
gboolean croft_evictor_run(CroftEvictor *evictor);

/* The sandboxes that it has stopped. Any thread may ask. */
guint croft_evictor_count(CroftEvictor *evictor);
