/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Frees memory: ends the pooled machines, or else saves and stops sandboxes. For one thread. */
#pragma once

#include "machine/sandbox/pressure/plan.h"
#include "machine/sandbox/pressure/throttle.h"

typedef struct CroftEvictor CroftEvictor;

/* Fills in the memory that is lacking now. It is called from several threads. */
typedef void (*CroftShortageFunc)(gpointer data, CroftShortage *shortage);

CroftEvictor *croft_evictor_new(CroftHost *host, CroftThrottle *throttle, CroftShortageFunc measure,
                                gpointer data);
void croft_evictor_free(CroftEvictor *evictor);

/* One round, which lasts until the memory is back. Returns FALSE if it freed nothing. */
gboolean croft_evictor_run(CroftEvictor *evictor);

/* The sandboxes that it has stopped. Any thread may ask. */
guint croft_evictor_count(CroftEvictor *evictor);
