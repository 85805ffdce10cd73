/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/stop.h"

#include "machine/account/history.h"
#include "machine/base/signals.h"
#include "machine/records/sandbox-status.h"
#include "machine/sandbox/launch.h"
#include "machine/sandbox/resume.h"
#include "machine/sandbox/shutdown.h"

/* Its owner did not stop it, so what needs a running sandbox must still work. */
static gboolean wake_if_evicted(CroftSandbox *sandbox, GError **error)
{
    return sandbox->state != CROFT_STOPPED || sandbox->cause != CROFT_CAUSE_MEMORY ||
           croft_sandbox_use(sandbox, error);
}

gboolean croft_sandbox_suspend(CroftSandbox *sandbox, CroftCause cause, GError **error)
{
    if (!wake_if_evicted(sandbox, error))
        return FALSE;
    if (sandbox->state == CROFT_SUSPENDED)
        return sandbox->cause == cause ||
               croft_sandbox_set_state_and_cause(sandbox, CROFT_COMMIT_LAZY, CROFT_SUSPENDED, cause,
                                                 error);
    if (sandbox->state != CROFT_RUNNING)
        return croft_sandbox_fail_state(sandbox, error);

    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    if (!croft_machine_pause(machine, error) ||
        !croft_sandbox_set_state_and_cause(sandbox, CROFT_COMMIT_LAZY, CROFT_SUSPENDED, cause,
                                           error)) {
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
        return FALSE;
    }
    /* So that the timers look at it until there is room. */
    if (cause == CROFT_CAUSE_DISK)
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
    croft_history_add(sandbox->host, sandbox->id, "suspend", croft_cause_name(cause));
    croft_signal_suspended(sandbox->host, sandbox->id);
    return TRUE;
}

static gboolean restate_cause(CroftSandbox *sandbox, CroftCause cause, GError **error)
{
    /* It is between the two machines of a reboot. */
    if (sandbox->state == CROFT_STARTING)
        return croft_sandbox_set_state_and_cause(sandbox, CROFT_COMMIT_DURABLE, CROFT_STOPPED,
                                                 cause, error);
    /* During a shutdown, stopping what the host has stopped must not keep it from coming back. */
    if (sandbox->state == CROFT_FAILED || cause == CROFT_CAUSE_HOST ||
        (cause == CROFT_CAUSE_USER &&
         croft_host_is_closed(sandbox->host, CROFT_CLOSED_FOR_SHUTDOWN)))
        return TRUE;
    /* The memory of the owner's own stop outlasts the deadline. */
    if (cause == CROFT_CAUSE_COLD ||
        (sandbox->cause != CROFT_CAUSE_USER && sandbox->cause != CROFT_CAUSE_DEADLINE &&
         croft_sandbox_may_drop_memory(sandbox, cause)))
        return croft_sandbox_release_machine(sandbox, CROFT_STOPPED, cause, NULL, error);
    return croft_sandbox_set_state_and_cause(sandbox, CROFT_COMMIT_DURABLE, sandbox->state, cause,
                                             error);
}

/* Does all that is quick. If the sandbox is then stopping, *@before is the state that it had. */
static gboolean begin(CroftSandbox *sandbox, CroftCause cause, CroftState *before, GError **error)
{
    if (cause == CROFT_CAUSE_COLD && !croft_sandbox_wake_if_unsynced(sandbox, error))
        return FALSE;
    *before = sandbox->state;
    if (sandbox->machine == NULL)
        return restate_cause(sandbox, cause, error);
    return croft_sandbox_begin_stop(sandbox, cause, error);
}

gboolean croft_sandbox_stop(CroftSandbox *sandbox, CroftCause cause, GError **error)
{
    CroftState before;

    return begin(sandbox, cause, &before, error) &&
           (sandbox->machine == NULL || croft_sandbox_finish_stop(sandbox, before, error));
}

typedef struct {
    CroftSandbox *sandbox;
    CroftState before;
} Stop;

static gboolean finish_in_background(gpointer data, GError **error)
{
    g_autofree Stop *stop = data;
    g_autoptr(CroftSandbox) sandbox = stop->sandbox;

    return croft_sandbox_finish_stop(sandbox, stop->before, error);
}

gboolean croft_sandbox_stop_nowait(CroftSandbox *taken, CroftCause cause, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = taken;
    CroftHost *host = sandbox->host;
    Stop stop = {0};

    if (!begin(sandbox, cause, &stop.before, error))
        return FALSE;
    if (sandbox->machine == NULL)
        return TRUE;
    stop.sandbox = g_steal_pointer(&sandbox);
    return croft_host_run_for(host, 0, finish_in_background, g_memdup2(&stop, sizeof stop), error);
}

gboolean croft_sandbox_reboot(CroftSandbox *sandbox, GError **error)
{
    if (!wake_if_evicted(sandbox, error))
        return FALSE;
    if (sandbox->machine == NULL)
        return croft_sandbox_fail_state(sandbox, error);
    return croft_sandbox_stop(sandbox, CROFT_CAUSE_REBOOT, error) &&
           croft_sandbox_boot_again(sandbox, error);
}
