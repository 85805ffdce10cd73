/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Saves or shuts down the machine of a sandbox that has one. All of these need the sandbox's lock.
 */
#pragma once

#include "machine/node/machine.h"
#include "machine/records/sandboxes.h"

/* If it fails, the sandbox goes on as it was. */
CROFT_MUST_USE gboolean croft_sandbox_stop_machine(CroftSandbox *sandbox, CroftCause cause,
                                                   GError **error);

/* Its first half, which records that the sandbox is stopping. */
CROFT_MUST_USE gboolean croft_sandbox_begin_stop(CroftSandbox *sandbox, CroftCause cause,
                                                 GError **error);

/* Its second half. A failure puts it back in the state @before. */
gboolean croft_sandbox_finish_stop(CroftSandbox *sandbox, CroftState before, GError **error);

/* Pauses or runs its machine, as its state says. */
CROFT_MUST_USE gboolean croft_sandbox_match_machine(const CroftSandbox *sandbox,
                                                    CroftMachine *machine, GError **error);

/* Whether a stop for @cause keeps only the disk. Never while memory may hold unsynced writes. */
gboolean croft_sandbox_may_drop_memory(const CroftSandbox *sandbox, CroftCause cause);
