/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Resume, and waking on use. Those that change a sandbox need its lock. */
#pragma once

#include "machine/base/size-request.h"
#include "machine/records/sandboxes.h"

/* @resize may be NULL. */
CROFT_MUST_USE gboolean croft_sandbox_resume(CroftSandbox *sandbox, const CroftSizeRequest *resize,
                                             GError **error);

/* Whether using it would resume it. Its stop need not have finished. */
gboolean croft_sandbox_wakes_on_use(const CroftSandbox *sandbox);

/* Whether it would have to be resumed by hand before it can be used. */
gboolean croft_sandbox_is_down(const CroftSandbox *sandbox);

/* Wakes it if use may, and notes the activity. */
CROFT_MUST_USE gboolean croft_sandbox_use(CroftSandbox *sandbox, GError **error);

/* For a step that drops saved memory: resumes a guest that was saved before it had synced. */
CROFT_MUST_USE gboolean croft_sandbox_wake_if_unsynced(CroftSandbox *sandbox, GError **error);

/* The second half of a reboot. */
CROFT_MUST_USE gboolean croft_sandbox_boot_again(CroftSandbox *sandbox, GError **error);

/* Records that a sandbox without a machine is starting, if the host has room for it at @size. */
CROFT_MUST_USE gboolean croft_sandbox_admit(CroftSandbox *sandbox, const CroftSize *size,
                                            GError **error);
