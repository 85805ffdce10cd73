/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Resume, and waking on use. Those that change a sandbox need its lock. */
#pragma once

#include "machine/base/size-request.h"
#include "machine/node/capacity.h"
#include "machine/node/machine.h"
#include "machine/records/sandboxes.h"

/*
 * @resize is NULL unless a caller asked for the resume. In a cluster, a full or drained host hands
 * the sandbox to another, and then fails with NOT_FOUND.
 */
CROFT_MUST_USE gboolean croft_sandbox_resume(CroftSandbox *sandbox, const CroftSizeRequest *resize,
                                             GError **error);

/* Of one without a machine, and never elsewhere. */
CROFT_MUST_USE gboolean croft_sandbox_resume_here(CroftSandbox *sandbox, GError **error);

/* The same in two halves. After the first, a paused machine has its memory, and nothing has run. */
typedef struct {
    CroftPendingMachine *machine;
    CroftMemoryClaim claim;
    CroftState before;
    const char *reason; /* for a boot */
} CroftPreparedStart;

void croft_prepared_start_clear(CroftPreparedStart *prepared);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftPreparedStart, croft_prepared_start_clear)

CROFT_MUST_USE gboolean croft_sandbox_prepare_start(CroftSandbox *sandbox,
                                                    CroftPreparedStart *prepared, GError **error);
CROFT_MUST_USE gboolean croft_sandbox_finish_start(CroftSandbox *sandbox,
                                                   CroftPreparedStart *prepared, GError **error);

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
