/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Copies of a sandbox at one instant. All of these need its lock. */
#pragma once

#include "machine/node/machine.h"
#include "machine/records/sandboxes.h"

/* A guest that is frozen and paused. However its scope ends, the guest goes on as before. */
typedef struct {
    CroftSandbox *sandbox;
    CroftMachine *machine;
    gint64 paused_at;
    GTimeSpan paused_for;
} CroftPause;

/* Sets paused_for. It may be called before the end of the scope too. */
void croft_pause_end(CroftPause *pause);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftPause, croft_pause_end)

/* @pause starts as zeros. With @sync the disk is whole without the memory. */
CROFT_MUST_USE gboolean croft_pause_begin(CroftPause *pause, CroftSandbox *sandbox, gboolean sync,
                                          GError **error);

typedef struct {
    CroftStoreItem *disk;   /* unsealed, and not yet durable */
    CroftStoreItem *memory; /* or NULL; sealed only if the sandbox was stopped */
    GTimeSpan paused_for;
} CroftCopy;

void croft_copy_clear(CroftCopy *copy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftCopy, croft_copy_clear)

/* In any state. A stopped sandbox may have no memory to give. */
CROFT_MUST_USE gboolean croft_copy_take(CroftCopy *copy, CroftSandbox *sandbox,
                                        gboolean with_memory, GError **error);

/* Makes it fit to be shared: sealed, with memory that clones can map. */
CROFT_MUST_USE gboolean croft_copy_seal(CroftCopy *copy, const CroftSize *size, GError **error);
