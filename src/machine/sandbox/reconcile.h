/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Every operation begins here. With the turn held nothing is under way, so a record that says
 * otherwise, or whose machine has ended, shows something half done: that is finished or undone
 * first.
 */
#pragma once

#include "machine/records/sandboxes.h"

/* Waits for the sandbox's turn, which lasts until the result is freed. */
CroftSandbox *croft_sandbox_lock(CroftHost *host, const char *id, GError **error);

/* NULL if the sandbox is gone, or someone else has its turn. */
CroftSandbox *croft_sandbox_try_lock(CroftHost *host, const char *id);

/*
 * These go ahead of what is queued, interrupt what is under way, and wait for no guest. The first
 * is for a stop that the host has decided on, and may return a sandbox that is starting. The second
 * settles nothing, since whatever was half done goes with the rest.
 */
CroftSandbox *croft_sandbox_lock_for_stop(CroftHost *host, const char *id, GError **error);
CroftSandbox *croft_sandbox_lock_for_delete(CroftHost *host, const char *id, GError **error);

/* A CroftJobFunc that settles the sandbox which has that machine, if any does. */
void croft_sandbox_reconcile_machine(CroftHost *host, const char *machine_id);

/* At the start: takes over the machines that records name, and ends the others. */
CROFT_MUST_USE gboolean croft_sandbox_recover_all(CroftHost *host, GError **error);
