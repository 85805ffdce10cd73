/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/launch.h"

#include "common/file.h"
#include "common/notice.h"
#include "machine/account/history.h"
#include "machine/base/journal.h"
#include "machine/node/address.h"
#include "machine/node/console.h"
#include "machine/node/guest.h"
#include "machine/node/identity.h"
#include "machine/node/nic.h"
#include "machine/node/pool/pool.h"
#include "machine/records/sandbox-status.h"
#include "machine/sandbox/attach.h"
#include "machine/sandbox/policy.h"
#include "machine/sandbox/services.h"
#include "machine/sandbox/variables.h"

/* A time that took longer than this to arrive is sent again. */
#define CLOCK_ERROR_MAX (400 * G_TIME_SPAN_MILLISECOND)

static void discard(CroftSandbox *sandbox, const char *machine_id)
{
    CroftMachine *machine = croft_machines_find(sandbox->host, machine_id);

    if (machine != NULL) {
        croft_console_keep(sandbox->id, machine_id);
        croft_machine_discard(machine);
    }
    croft_store_note_release(sandbox->host->store);
}

static GByteArray *make_identity_request(CroftSandbox *sandbox, CroftMachine *machine,
                                         gboolean own_memory, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("identity");
    gboolean has_identity =
        machine->has_fresh && g_str_equal(machine->fresh->guest_id, sandbox->identity.guest_id);

    croft_identity_add_entropy(request);
    if (!own_memory && !has_identity)
        croft_identity_add(request, &sandbox->identity);
    if (!own_memory)
        croft_fields_add(request, "hostname", sandbox->name);
    /* These go to a guest with its own memory too: the host's settings may have changed since. */
    if (!has_identity)
        croft_nic_add_settings(request, sandbox->host, sandbox->address_index);
    if (!croft_variables_add(request, sandbox, error))
        return NULL;
    return g_steal_pointer(&request);
}

static gboolean set_clock(CroftMachine *machine, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("identity");

    croft_identity_add_time(request);
    return croft_guest_call(machine, request, error);
}

static gboolean await_guest(CroftMachine *machine, int stream, const GByteArray *request,
                            gint64 sent, GError **error)
{
    if (machine->boots && !croft_guest_await_boot(machine, error)) {
        croft_console_explain(machine->id, error);
        return FALSE;
    }
    return croft_guest_await_end(machine, stream, request, error) &&
           ((!machine->boots && g_get_monotonic_time() - sent <= CLOCK_ERROR_MAX) ||
            set_clock(machine, error));
}

gboolean croft_sandbox_start_guest(CroftSandbox *sandbox, CroftMachine *machine,
                                   gboolean own_memory, GError **error)
{
    /* It may be as silent as it was when it was saved, and that is no reason to drop its memory. */
    gboolean may_be_silent = own_memory && (sandbox->stopped_unfrozen || sandbox->stopped_starting);
    g_autoptr(GByteArray) request =
        make_identity_request(sandbox, machine, own_memory && !sandbox->stopped_starting, error);
    g_autoptr(GError) untold = NULL;

    croft_pools_delay_refills(sandbox->host->pools);
    /* A link that misses this is restarted by the next request, and is told then. */
    if (!croft_services_announce(sandbox, machine, &untold))
        g_debug("Machine %s was not told of its services: %s", machine->id, untold->message);
    /* Its processes and services must find them when they are let run. */
    if (request == NULL ||
        !croft_sandbox_start_volumes(sandbox, machine, !may_be_silent, request, error))
        return FALSE;
    /* During a boot it would grow old waiting for the agent. */
    if (!machine->boots)
        croft_identity_add_time(request);

    gint64 sent = g_get_monotonic_time();
    croft_autofd int stream = croft_guest_run_with(machine, request, error);

    /* The records are flushed while the guest works. */
    if (stream < 0 || !croft_sandbox_touch_durably(sandbox, error))
        return FALSE;
    if (!(may_be_silent ? croft_guest_watch(machine, g_steal_fd(&stream), error)
                        : await_guest(machine, stream, request, sent, error)))
        return FALSE;
    croft_pools_delay_refills(sandbox->host->pools);
    return croft_sandbox_set_started(sandbox, error);
}

static gboolean record_machine(CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    gboolean has_address = croft_address_is_valid(sandbox->host, sandbox->address_index);
    CroftPlacement placement = {
        .machine = machine->id,
        .disk_item = machine->disk_id,
        .base_item = machine->base_id,
        .size = machine->size,
        .identity = sandbox->identity.guest_id != NULL ? &sandbox->identity : machine->fresh,
        .address_index = has_address ? sandbox->address_index : croft_address_claim(machine, error),
    };

    if (placement.address_index == 0)
        return FALSE;
    if (has_address)
        croft_address_cancel(machine);
    /* The policy comes first, so that its failure costs no saved memory. */
    return croft_policy_apply(sandbox, machine, placement.address_index, placement.identity->mac,
                              error) &&
           croft_sandbox_set_placement(sandbox, &placement, error);
}

gboolean croft_sandbox_launch(CroftSandbox *sandbox, CroftPendingMachine **pending,
                              gboolean own_memory, GError **error)
{
    const char *previous = sandbox->machine;
    gboolean had_items = sandbox->disk_item != NULL;
    g_autoptr(GError) failure = NULL, unrecorded = NULL;

    if (!record_machine(sandbox, *pending, error)) {
        g_autoptr(CroftMachine) stays = croft_machines_find(sandbox->host, previous);

        /* It may have lost its address to the new one. */
        if (stays != NULL)
            g_atomic_int_set(&stays->needs_reconcile, TRUE);
        return FALSE;
    }

    g_autoptr(CroftMachine) machine = g_steal_pointer(pending);
    if (had_items)
        discard(sandbox, previous);
    if (croft_sandbox_start_guest(sandbox, machine, own_memory, &failure))
        return TRUE;
    if (!croft_error_is_interruption(failure) &&
        !croft_sandbox_release_machine(sandbox, CROFT_STARTING, sandbox->cause, NULL, &unrecorded))
        croft_sandbox_log(sandbox, "%s", unrecorded->message);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

gboolean croft_sandbox_release_machine(CroftSandbox *sandbox, CroftState state, CroftCause cause,
                                       CroftStoreItem *memory, GError **error)
{
    const char *machine = sandbox->machine;

    if (memory == NULL)
        croft_sandbox_keep_locks(sandbox, FALSE);
    if (!croft_sandbox_clear_machine(sandbox, state, cause, memory != NULL ? memory->id : NULL,
                                     error))
        return FALSE;
    discard(sandbox, machine);
    return TRUE;
}

void croft_sandbox_mark_failed(CroftSandbox *sandbox, const char *reason)
{
    const char *machine = sandbox->machine;
    g_autoptr(GError) error = NULL;

    croft_journal_notice(CROFT_NOTICE_SANDBOX_FAILED, sandbox->id, "Sandbox %s: failed: %s",
                         sandbox->id, reason);
    croft_history_add(sandbox->host, sandbox->id, "fail", reason);
    if (croft_sandbox_set_failed(sandbox, reason, &error))
        discard(sandbox, machine);
    else
        croft_sandbox_log(sandbox, "%s", error->message);
}
