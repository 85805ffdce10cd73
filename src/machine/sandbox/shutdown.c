/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/shutdown.h"

#include "machine/account/history.h"
#include "machine/node/capacity.h"
#include "machine/node/guest.h"
#include "machine/node/saved-memory.h"
#include "machine/records/sandbox-status.h"
#include "machine/sandbox/attach.h"
#include "machine/sandbox/launch.h"

/* What a guest may grow by while it freezes, when the host is short of memory. */
#define FREEZE_GROWTH_MAX (64 * CROFT_MIB)

/*
 * With a sync, so that the disk is whole even if the memory is never used. No guest can hold up a
 * stop that the host has decided on: memory that is saved unfrozen still resumes.
 */
static gboolean freeze(CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (sandbox->cause == CROFT_CAUSE_USER)
        return croft_guest_freeze(machine, TRUE, error);
    if (croft_guest_freeze_soon(
            machine, sandbox->cause == CROFT_CAUSE_MEMORY ? FREEZE_GROWTH_MAX : 0, &failure))
        return TRUE;
    if (croft_error_is_interruption(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    croft_sandbox_log(sandbox, "it did not freeze in time, and is saved as it is");
    return croft_sandbox_note_unfrozen(sandbox, error);
}

static gboolean halt(CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    croft_guest_close_streams(machine);
    return (sandbox->stopped_starting || freeze(sandbox, machine, error)) &&
           croft_machine_pause(machine, error);
}

gboolean croft_sandbox_may_drop_memory(const CroftSandbox *sandbox, CroftCause cause)
{
    return cause == CROFT_CAUSE_DEADLINE && sandbox->ttl_drops_memory &&
           !sandbox->stopped_unfrozen && !sandbox->stopped_starting;
}

static gboolean save(CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    /*
     * The item is made first, so that a failure closes no stream; but not if memory is short and
     * the guest could grow.
     */
    gboolean halts_first = sandbox->cause == CROFT_CAUSE_MEMORY;

    croft_sandbox_keep_locks(sandbox, TRUE);
    if (halts_first && !halt(sandbox, machine, error))
        return FALSE;

    g_autoptr(CroftStoreItem) memory = croft_memory_prepare(machine, error);
    if (memory == NULL || !(halts_first || halt(sandbox, machine, error)))
        return FALSE;
    if (croft_sandbox_may_drop_memory(sandbox, sandbox->cause))
        return croft_sandbox_release_machine(sandbox, CROFT_STOPPED, sandbox->cause, NULL, error);
    return croft_memory_save(machine, memory, error) &&
           croft_memory_make_durable(&memory, &sandbox->size, error) &&
           croft_sandbox_release_machine(sandbox, CROFT_STOPPED, sandbox->cause, memory, error);
}

static gboolean shut_down(CroftSandbox *sandbox, CroftMachine *machine, gboolean soon,
                          GError **error)
{
    CroftState next = sandbox->cause == CROFT_CAUSE_REBOOT ? CROFT_STARTING : CROFT_STOPPED;

    croft_guest_close_streams(machine);
    return croft_guest_shut_down(machine, soon, error) &&
           croft_sandbox_release_machine(sandbox, next, sandbox->cause, NULL, error);
}

/* A shutdown cannot wait for room. A drain can, and must lose no memory. */
static gboolean host_will_not_wait(CroftHost *host, CroftCause cause)
{
    return cause == CROFT_CAUSE_HOST && (croft_host_is_closed(host, CROFT_CLOSED_FOR_SHUTDOWN) ||
                                         !croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN));
}

static gboolean bring_down(CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (sandbox->cause == CROFT_CAUSE_COLD || sandbox->cause == CROFT_CAUSE_REBOOT)
        return shut_down(sandbox, machine, FALSE, error);
    if (save(sandbox, machine, &failure))
        return TRUE;
    /* A deadline or a budget holds also for memory that cannot be saved. */
    if ((host_will_not_wait(sandbox->host, sandbox->cause) &&
         !croft_error_is_interruption(failure)) ||
        ((sandbox->cause == CROFT_CAUSE_DEADLINE || sandbox->cause == CROFT_CAUSE_BUDGET) &&
         !croft_error_is_transient(failure))) {
        croft_sandbox_log(sandbox, "it is shut down instead of saved: %s", failure->message);
        if (croft_machine_run(machine, NULL))
            return shut_down(sandbox, machine, TRUE, error);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

gboolean croft_sandbox_match_machine(const CroftSandbox *sandbox, CroftMachine *machine,
                                     GError **error)
{
    if (sandbox->state == CROFT_SUSPENDED)
        return croft_machine_pause(machine, error);
    /* One that is starting must not be thawed before it has its identity. */
    return sandbox->state == CROFT_STARTING || croft_guest_continue_nowait(machine, error);
}

static void go_back(CroftSandbox *sandbox, CroftMachine *machine, CroftState before)
{
    g_autoptr(GError) error = NULL;

    croft_sandbox_note_unsaved(sandbox);
    if (!croft_sandbox_set_state_and_cause(sandbox, CROFT_COMMIT_LAZY, before, CROFT_CAUSE_NONE,
                                           &error) ||
        !croft_sandbox_match_machine(sandbox, machine, &error)) {
        croft_sandbox_log(sandbox, "%s", error->message);
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
    }
}

gboolean croft_sandbox_begin_stop(CroftSandbox *sandbox, CroftCause cause, GError **error)
{
    /* A guest that cannot write cannot sync. */
    return (host_will_not_wait(sandbox->host, cause) || croft_capacity_check_not_full(error)) &&
           croft_sandbox_set_stopping(sandbox, cause, error);
}

gboolean croft_sandbox_finish_stop(CroftSandbox *sandbox, CroftState before, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    gboolean may_be_paused =
        before == CROFT_SUSPENDED || g_atomic_int_get(&machine->needs_reconcile);
    CroftCause cause = sandbox->cause;

    if ((may_be_paused && !croft_machine_run(machine, error)) ||
        !bring_down(sandbox, machine, error)) {
        go_back(sandbox, machine, before);
        return FALSE;
    }
    if (cause == CROFT_CAUSE_REBOOT)
        croft_history_add(sandbox->host, sandbox->id, "reboot", NULL);
    else
        croft_history_add(sandbox->host, sandbox->id, "stop", croft_cause_name(cause));
    return TRUE;
}

gboolean croft_sandbox_stop_machine(CroftSandbox *sandbox, CroftCause cause, GError **error)
{
    CroftState before = sandbox->state;

    return croft_sandbox_begin_stop(sandbox, cause, error) &&
           croft_sandbox_finish_stop(sandbox, before, error);
}
