/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/reconcile.h"

#include <glib/gi18n.h>

#include "machine/account/budget.h"
#include "machine/account/history.h"
#include "machine/base/operation.h"
#include "machine/node/capacity.h"
#include "machine/node/files.h"
#include "machine/records/idempotency.h"
#include "machine/records/sandbox-status.h"
#include "machine/sandbox/attach.h"
#include "machine/sandbox/delete.h"
#include "machine/sandbox/launch.h"
#include "machine/sandbox/policy.h"
#include "machine/sandbox/resume.h"
#include "machine/sandbox/shutdown.h"
#include "machine/sandbox/stop.h"
#include "machine/sandbox/transit.h"
#include "machine/sandbox/variables.h"

/* libvirt tells why a guest ended, and its QEMU may be gone a moment earlier. */
#define EVENT_DELAY_MAX (300 * G_TIME_SPAN_MILLISECOND)
#define EVENT_POLL (10 * G_TIME_SPAN_MILLISECOND)

static CroftGuestEvent await_last_event(CroftMachine *machine)
{
    for (GTimeSpan waited = 0; machine != NULL && waited < EVENT_DELAY_MAX; waited += EVENT_POLL) {
        if (g_atomic_int_get(&machine->last_event) != 0)
            return g_atomic_int_get(&machine->last_event);
        g_usleep(EVENT_POLL);
    }
    return 0;
}

static gboolean reconcile_ended(CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    CroftCause cause = sandbox->cause;

    if (sandbox->state == CROFT_STOPPING) {
        /* The stop is complete, though without saved memory. */
    } else if (!croft_machine_files_is_of_this_boot(sandbox->machine)) {
        cause = CROFT_CAUSE_HOST;
        croft_history_add(sandbox->host, sandbox->id, "stop", "the host went down");
    } else {
        CroftGuestEvent event = await_last_event(machine);

        if (event == 0) {
            croft_sandbox_mark_failed(sandbox, _("its virtual machine ended unexpectedly"));
            return TRUE;
        }
        cause = event == CROFT_GUEST_REBOOTED ? CROFT_CAUSE_REBOOT : CROFT_CAUSE_GUEST;
        croft_history_add(sandbox->host, sandbox->id,
                          event == CROFT_GUEST_REBOOTED ? "reboot" : "stop", "guest");
    }
    return croft_sandbox_release_machine(
        sandbox, cause == CROFT_CAUSE_REBOOT ? CROFT_STARTING : CROFT_STOPPED, cause, NULL, error);
}

static gboolean reconcile_running(CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    gboolean is_full = !croft_capacity_check_not_full(NULL);

    /* It would only stall again, so it is reconciled again until there is room. */
    if (is_full && sandbox->cause == CROFT_CAUSE_DISK)
        return TRUE;
    g_atomic_int_set(&machine->needs_reconcile, FALSE);
    if (is_full && sandbox->state == CROFT_RUNNING && croft_machine_is_stalled(machine))
        return croft_sandbox_suspend(sandbox, CROFT_CAUSE_DISK, error);
    if (sandbox->cause == CROFT_CAUSE_DISK) {
        if (!croft_sandbox_set_state_and_cause(sandbox, CROFT_COMMIT_LAZY, CROFT_RUNNING,
                                               CROFT_CAUSE_NONE, error))
            return FALSE;
        croft_history_add(sandbox->host, sandbox->id, "resume", NULL);
    }
    return croft_sandbox_match_machine(sandbox, machine, error) &&
           croft_policy_apply(sandbox, machine, sandbox->address_index, sandbox->identity.mac,
                              error) &&
           croft_variables_catch_up(sandbox, machine, error) &&
           croft_sandbox_catch_up_volumes(sandbox, machine, error);
}

static CroftState state_before_stop(const CroftSandbox *sandbox)
{
    return sandbox->stopped_starting ? CROFT_STARTING : CROFT_RUNNING;
}

static gboolean reconcile_alive(CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (sandbox->state == CROFT_STARTING) {
        if (!croft_sandbox_start_guest(sandbox, machine, FALSE, &failure) &&
            !croft_error_is_transient(failure))
            croft_sandbox_mark_failed(sandbox, failure->message);
    } else if (sandbox->state == CROFT_STOPPING) {
        croft_sandbox_finish_stop(sandbox, state_before_stop(sandbox), &failure);
    } else if (g_atomic_int_get(&machine->needs_reconcile) &&
               !reconcile_running(sandbox, machine, &failure) &&
               croft_error_is_transient(failure)) {
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
    }
    if (failure == NULL)
        return TRUE;
    croft_sandbox_log(sandbox, "%s", failure->message);
    if (sandbox->state != CROFT_STARTING && sandbox->state != CROFT_STOPPING)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static gboolean reconcile_without_machine(CroftSandbox *sandbox, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (sandbox->disk_item == NULL) {
        croft_sandbox_log(sandbox, "it was never started, so it is removed");
        return croft_idempotency_forget(sandbox->host, sandbox->batch, error) &&
               croft_sandbox_remove(sandbox, error) && croft_sandbox_reread(sandbox, error);
    }
    if (sandbox->cause != CROFT_CAUSE_REBOOT)
        return croft_sandbox_set_state(sandbox, CROFT_STOPPED, error);
    /* Checked here, or a guest that kept rebooting would never be stopped for its budget. */
    if (croft_budget_is_spent(sandbox->host, sandbox->owner))
        return croft_sandbox_release_machine(sandbox, CROFT_STOPPED, CROFT_CAUSE_BUDGET, NULL,
                                             error);
    if (croft_sandbox_boot_again(sandbox, &failure) || sandbox->state == CROFT_FAILED)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static gboolean reconcile(CroftSandbox *sandbox, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);

    if (sandbox->machine == NULL && !croft_sandbox_settle(sandbox, error))
        return FALSE;
    if (sandbox->machine != NULL) {
        gboolean alive = machine != NULL && croft_machine_is_alive(machine);

        if (!(alive ? reconcile_alive : reconcile_ended)(sandbox, machine, error))
            return FALSE;
    }
    if (sandbox->machine == NULL &&
        (sandbox->state == CROFT_STARTING || sandbox->state == CROFT_STOPPING))
        return reconcile_without_machine(sandbox, error);
    return TRUE;
}

static CroftSandbox *begin(CroftHost *host, const char *id, CroftLock *lock, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read_locked(host, id, lock, error);

    if (sandbox == NULL || !reconcile(sandbox, error))
        return NULL;
    /* What a guest had queued before it was stopped must not start it again. */
    if (sandbox->machine == NULL && g_str_equal(croft_actor_get()->guest, id)) {
        croft_sandbox_fail_state(sandbox, error);
        return NULL;
    }
    return g_steal_pointer(&sandbox);
}

CroftSandbox *croft_sandbox_lock(CroftHost *host, const char *id, GError **error)
{
    return begin(host, id, croft_lock_acquire(host->queues, id, CROFT_PRIORITY_NORMAL, error),
                 error);
}

CroftSandbox *croft_sandbox_try_lock(CroftHost *host, const char *id)
{
    g_autoptr(GError) error = NULL;

    return begin(host, id, croft_lock_try(host->queues, id), &error);
}

/* Leaves a start unfinished, since finishing it would mean waiting for the guest. */
static gboolean reconcile_for_stop(CroftSandbox *sandbox, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);

    if (sandbox->machine == NULL)
        return sandbox->cause == CROFT_CAUSE_REBOOT ? croft_sandbox_settle(sandbox, error)
                                                    : reconcile(sandbox, error);
    if (machine == NULL || !croft_machine_is_alive(machine))
        return reconcile_ended(sandbox, machine, error);
    if (sandbox->state != CROFT_STOPPING)
        return TRUE;
    g_atomic_int_set(&machine->needs_reconcile, TRUE);
    return croft_sandbox_set_state(sandbox, state_before_stop(sandbox), error);
}

CroftSandbox *croft_sandbox_lock_for_stop(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(CroftSandbox) seen = croft_sandbox_read(host, id, NULL);
    /* Interrupting the making of one that has no disk yet would only lose it. */
    CroftPriority priority =
        seen != NULL && seen->disk_item != NULL ? CROFT_PRIORITY_STOP : CROFT_PRIORITY_NORMAL;
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read_locked(
        host, id, croft_lock_acquire(host->queues, id, priority, error), error);

    return sandbox != NULL && reconcile_for_stop(sandbox, error) ? g_steal_pointer(&sandbox) : NULL;
}

void croft_sandbox_reconcile(CroftHost *host, const char *id)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(host, id, &error);

    if (sandbox == NULL && !croft_error_is_interruption(error) &&
        !g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        g_message("Sandbox %s could not be reconciled; retrying: %s", id, error->message);
}

void croft_sandbox_reconcile_machine(CroftHost *host, const char *machine_id)
{
    g_autofree char *id = croft_sandbox_find_id_by_machine(host, machine_id);

    if (id != NULL)
        croft_sandbox_reconcile(host, id);
}
