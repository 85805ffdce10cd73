/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Assigns a machine to a sandbox, and releases it. All of these need the sandbox's lock. */
#pragma once

#include "machine/node/machine.h"
#include "machine/records/sandboxes.h"

/*
 * Records the paused @machine as the sandbox's, in place of its disk, memory and machine, and runs
 * it until it takes commands. With @own_memory the guest already knows who it is. If this fails,
 * the sandbox is either as it was or starting without a machine.
 */
CROFT_MUST_USE gboolean croft_sandbox_launch(CroftSandbox *sandbox, CroftPendingMachine **machine,
                                             gboolean own_memory, GError **error);

/* The second half of that, for a sandbox that is starting and has its machine. */
CROFT_MUST_USE gboolean croft_sandbox_start_guest(CroftSandbox *sandbox, CroftMachine *machine,
                                                  gboolean own_memory, GError **error);

/* Records @state, with the saved @memory or none, and discards the machine if there is one. */
CROFT_MUST_USE gboolean croft_sandbox_release_machine(CroftSandbox *sandbox, CroftState state,
                                                      CroftCause cause, CroftStoreItem *memory,
                                                      GError **error);

/* The same for the state "failed". Saved memory that was never run is kept. */
void croft_sandbox_mark_failed(CroftSandbox *sandbox, const char *reason);
