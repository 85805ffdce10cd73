/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gives a sandbox's guest the volumes that its record lists. All of these need its lock. */
#pragma once

#include "machine/node/machine.h"
#include "machine/records/sandboxes.h"
#include "machine/records/volumes.h"

/* Neither wakes it: one without a machine gets its volumes when it starts. */
CROFT_MUST_USE gboolean croft_sandbox_attach(CroftSandbox *sandbox, const CroftOwner *caller,
                                             const CroftMountRecord *wanted, GError **error);
CROFT_MUST_USE gboolean croft_sandbox_detach(CroftSandbox *sandbox, const CroftOwner *caller,
                                             const char *volume, GError **error);

/*
 * For a machine that is being started, before it gets @identity, which this adds to. It may run
 * the machine. A volume that cannot be had is noted, and is no reason to fail a resume.
 */
CROFT_MUST_USE gboolean croft_sandbox_start_volumes(CroftSandbox *sandbox, CroftMachine *machine,
                                                    gboolean waits, GByteArray *identity,
                                                    GError **error);

/* Fails with the cause if its guest lacks a volume, and another try does not help. */
CROFT_MUST_USE gboolean croft_sandbox_check_volumes(CroftSandbox *sandbox, GError **error);

/*
 * Its processes' locks must last as long as its saved memory. Call this before that is made, and
 * before it is dropped. A failure is only logged.
 */
void croft_sandbox_keep_locks(CroftSandbox *sandbox, gboolean keeps);

/* Undoes that for one that runs on after all. */
void croft_sandbox_note_unsaved(CroftSandbox *sandbox);

/* Connects them again if a stream has ended. It does not wait for the guest. */
CROFT_MUST_USE gboolean croft_sandbox_catch_up_volumes(CroftSandbox *sandbox, CroftMachine *machine,
                                                       GError **error);
