/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The ways down. All but croft_sandbox_delete() take a sandbox whose turn is held. */
#pragma once

#include "machine/node/machine.h"
#include "machine/records/sandboxes.h"

/* @cause is CROFT_CAUSE_MEMORY or CROFT_CAUSE_DISK, or CROFT_CAUSE_NONE if its owner asks. */
CROFT_MUST_USE gboolean croft_sandbox_suspend(CroftSandbox *sandbox, CroftCause cause,
                                              GError **error);

/* If it fails, the sandbox goes on as it was. One that is stopped already takes the new cause. */
CROFT_MUST_USE gboolean croft_sandbox_stop(CroftSandbox *sandbox, CroftCause cause, GError **error);

/* The same, returning once the sandbox is stopping. Takes @sandbox. */
CROFT_MUST_USE gboolean croft_sandbox_stop_nowait(CroftSandbox *sandbox, CroftCause cause,
                                                  GError **error);

/* For a sandbox that is stopping. A failure puts it back in the state @before. */
gboolean croft_sandbox_finish_stop(CroftSandbox *sandbox, CroftState before, GError **error);

/* Pauses or runs its machine, as its state says. */
CROFT_MUST_USE gboolean croft_sandbox_match_machine(const CroftSandbox *sandbox,
                                                    CroftMachine *machine, GError **error);

CROFT_MUST_USE gboolean croft_sandbox_reboot(CroftSandbox *sandbox, GError **error);

CROFT_MUST_USE gboolean croft_sandbox_delete(CroftHost *host, const char *id, GError **error);
