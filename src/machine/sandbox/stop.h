/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Suspend, stop and reboot, from any state. All of these need the sandbox's lock. */
#pragma once

#include "machine/records/sandboxes.h"

/* @cause is CROFT_CAUSE_MEMORY or CROFT_CAUSE_DISK, or CROFT_CAUSE_NONE if its owner asks. */
CROFT_MUST_USE gboolean croft_sandbox_suspend(CroftSandbox *sandbox, CroftCause cause,
                                              GError **error);

/* If it fails, the sandbox goes on as it was. One that is stopped already takes the new cause. */
CROFT_MUST_USE gboolean croft_sandbox_stop(CroftSandbox *sandbox, CroftCause cause, GError **error);

/* The same, returning once the sandbox is stopping. Takes @sandbox. */
CROFT_MUST_USE gboolean croft_sandbox_stop_nowait(CroftSandbox *sandbox, CroftCause cause,
                                                  GError **error);

CROFT_MUST_USE gboolean croft_sandbox_reboot(CroftSandbox *sandbox, GError **error);
