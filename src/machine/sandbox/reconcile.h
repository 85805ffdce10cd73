/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Every operation on a sandbox begins here. It takes the sandbox's lock, and first finishes or
 * undoes any operation that was interrupted. One shows as a record that is starting or stopping
 * although nobody held the lock, or as a machine that has ended.
 */
#pragma once

#include "machine/records/sandboxes.h"

/* Waits for the lock, which is held until the result is freed. */
CroftSandbox *croft_sandbox_lock(CroftHost *host, const char *id, GError **error);

/* NULL if the sandbox is gone, or is locked. */
CroftSandbox *croft_sandbox_try_lock(CroftHost *host, const char *id);

/*
 * For a stop that the host has decided on. It goes ahead of what is queued, interrupts what is
 * under way, and waits for no guest. So it may return a sandbox that is starting.
 */
CroftSandbox *croft_sandbox_lock_for_stop(CroftHost *host, const char *id, GError **error);

/* CroftJobFuncs that only reconcile: a sandbox, and the sandbox that has a machine, if any does. */
void croft_sandbox_reconcile(CroftHost *host, const char *id);
void croft_sandbox_reconcile_machine(CroftHost *host, const char *machine_id);
