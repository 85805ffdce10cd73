/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/resume.h"

#include <glib/gi18n.h>

#include "common/notice.h"
#include "machine/account/history.h"
#include "machine/account/quota.h"
#include "machine/base/journal.h"
#include "machine/cluster/cluster.h"
#include "machine/cluster/s3-record.h"
#include "machine/node/guest.h"
#include "machine/node/pool/provision.h"
#include "machine/node/pressure.h"
#include "machine/node/saved-memory.h"
#include "machine/records/sandbox-status.h"
#include "machine/sandbox/departure.h"
#include "machine/sandbox/launch.h"
#include "machine/sandbox/layers.h"
#include "machine/sandbox/shutdown.h"
#include "machine/sandbox/transit.h"
#include "machine/sandbox/variables.h"

typedef struct {
    CroftSandbox *sandbox;
    const CroftSize *size;
} Admission;

static gboolean resumes_automatically(const CroftSandbox *sandbox)
{
    return sandbox->auto_resume > 0 && sandbox->memory_item != NULL &&
           (sandbox->cause == CROFT_CAUSE_USER || sandbox->cause == CROFT_CAUSE_DEADLINE);
}

static gboolean admit(gpointer data, GError **error)
{
    const CroftSandbox *sandbox = ((Admission *)data)->sandbox;
    const CroftSize *size = ((Admission *)data)->size;
    CroftHost *host = sandbox->host;
    GTimeSpan ttl = host->settings.default_ttl;
    gint64 now = g_get_real_time();
    /* A deadline that has passed is spent. */
    gint64 expires_at = sandbox->expires_at > now ? sandbox->expires_at : 0;
    /* That the host stopped it was not its owner's doing, so it does not count as a start. */
    gboolean by_host = sandbox->cause == CROFT_CAUSE_HOST || sandbox->cause == CROFT_CAUSE_MEMORY;
    CroftGrowth growth = {by_host ? 0 : 1, TRUE, TRUE, size->disk > sandbox->size.disk};

    /* Its owner's quota has counted it as running all along. */
    if (sandbox->cause == CROFT_CAUSE_MOVE)
        growth = (CroftGrowth){.storage = growth.storage};
    if (resumes_automatically(sandbox))
        expires_at = MAX(expires_at, now + sandbox->auto_resume);
    if (expires_at == 0 && ttl > 0 &&
        (sandbox->expires_at != 0 || sandbox->cause == CROFT_CAUSE_DEADLINE))
        expires_at = now + ttl;
    return croft_sandbox_write_starting(sandbox, size, expires_at, error) &&
           croft_quota_admit(host, sandbox->owner, growth, error) &&
           croft_capacity_admit(host, 1, size, growth.storage, error);
}

gboolean croft_sandbox_admit(CroftSandbox *sandbox, const CroftSize *size, GError **error)
{
    Admission admission = {sandbox, size};
    /* A resize drops the memory, which must not come back once the disk has changed. */
    CroftCommit commit =
        croft_size_equal(size, &sandbox->size) ? CROFT_COMMIT_LAZY : CROFT_COMMIT_DURABLE;

    return croft_s3_record_outdate(sandbox->host, sandbox->id, error) &&
           croft_quota_transact(sandbox->host, commit, admit, &admission, error) &&
           croft_sandbox_reread(sandbox, error);
}

static CroftPendingMachine *provision(CroftSandbox *sandbox, CroftStoreItem *memory, GError **error)
{
    CroftHost *host = sandbox->host;
    g_autoptr(CroftStoreItem) disk = croft_layers_get_disk(sandbox, error);

    if (disk == NULL)
        return NULL;
    if (disk->size < sandbox->size.disk) {
        croft_machines_await_discarded(host, disk->id);
        if (!croft_item_grow(&disk, sandbox->size.disk, error))
            return NULL;
    }
    return croft_provision_machine(host, &sandbox->size, disk, CROFT_DISK_OWN, memory, error);
}

static gboolean run_from(CroftSandbox *sandbox, CroftStoreItem *memory, GError **error)
{
    g_autoptr(CroftPendingMachine) machine = provision(sandbox, memory, error);

    return machine != NULL && croft_sandbox_launch(sandbox, &machine, memory != NULL, error);
}

/*
 * Sets @reason if the guest has to boot instead. Fails only where trying later may keep the memory.
 */
static gboolean restore(CroftSandbox *sandbox, const char **reason, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftStoreItem) memory =
        croft_store_get(sandbox->host->store, sandbox->memory_item, &failure);

    if (memory != NULL && !croft_memory_fits_host(memory)) {
        *reason = "cpu_mismatch";
        return TRUE;
    }
    if (memory != NULL && run_from(sandbox, memory, &failure))
        return TRUE;
    if (croft_error_is_transient(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    croft_journal_notice(CROFT_NOTICE_MEMORY_NOT_RESTORED, sandbox->id,
                         "Sandbox %s: its memory was not restored: %s", sandbox->id,
                         failure->message);
    *reason = "restore_failed";
    return TRUE;
}

/* Takes @failure. */
static gboolean give_up(CroftSandbox *sandbox, CroftState before, GError *failure, GError **error)
{
    g_autoptr(GError) unrecorded = NULL;

    if (croft_error_is_exiting(failure) || sandbox->machine != NULL) {
        /* It is reconciled later. */
    } else if (!croft_error_is_transient(failure) || before != CROFT_STOPPED) {
        croft_sandbox_mark_failed(sandbox, failure->message);
    } else if (!croft_sandbox_set_state(sandbox, before, &unrecorded)) {
        croft_sandbox_log(sandbox, "%s", unrecorded->message);
    }
    g_propagate_error(error, failure);
    return FALSE;
}

gboolean croft_sandbox_boot_again(CroftSandbox *sandbox, GError **error)
{
    GError *failure = NULL;

    return run_from(sandbox, NULL, &failure) || give_up(sandbox, CROFT_FAILED, failure, error);
}

static gint64 bytes_to_load(CroftSandbox *sandbox, const CroftSize *size)
{
    g_autoptr(CroftStoreItem) memory =
        sandbox->memory_item != NULL && croft_size_equal(size, &sandbox->size)
            ? croft_store_get(sandbox->host->store, sandbox->memory_item, NULL)
            : NULL;

    return memory != NULL ? croft_memory_get_changed_bytes(memory) : 0;
}

/* A sandbox that Croft itself stopped may evict idle ones to resume. */
static gboolean find_room(CroftSandbox *sandbox, const CroftSize *size, CroftMemoryClaim *claim,
                          GError **error)
{
    CroftHost *host = sandbox->host;
    gboolean may_evict = sandbox->cause == CROFT_CAUSE_MEMORY || sandbox->cause == CROFT_CAUSE_IDLE;
    gint64 bytes = bytes_to_load(sandbox, size), asked_at = g_get_monotonic_time();

    for (gboolean last_try = FALSE;;) {
        g_autoptr(GError) failure = NULL;

        if (croft_capacity_claim(host, bytes, claim, &failure) &&
            croft_sandbox_admit(sandbox, size, &failure))
            return TRUE;
        croft_memory_claim_clear(claim);
        if (!may_evict || last_try || croft_host_is_closed(host, CROFT_CLOSED_AT_ALL) ||
            !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_CAPACITY_EXCEEDED)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        last_try = !croft_pressure_make_room(host->pressure, bytes, asked_at);
    }
}

static const char *why_no_memory(const CroftSandbox *sandbox)
{
    return sandbox->cause == CROFT_CAUSE_LOST ? "host_lost" : "no_memory_snapshot";
}

static gboolean start(CroftSandbox *sandbox, const CroftSize *size, GError **error)
{
    const char *reason = croft_size_equal(size, &sandbox->size) ? NULL : "resized";
    CroftState before = sandbox->state;
    g_auto(CroftMemoryClaim) claim = {0};
    GError *failure = NULL;

    if (!croft_sandbox_check_home(sandbox, error) || !find_room(sandbox, size, &claim, error))
        return FALSE;
    if (reason == NULL && sandbox->memory_item == NULL)
        reason = why_no_memory(sandbox);
    if ((reason == NULL && !restore(sandbox, &reason, &failure)) ||
        (reason != NULL && !run_from(sandbox, NULL, &failure)))
        return give_up(sandbox, before, failure, error);
    croft_history_add(sandbox->host, sandbox->id, "resume", reason);
    return croft_sandbox_note_resume(sandbox, reason, error);
}

void croft_prepared_start_clear(CroftPreparedStart *prepared)
{
    g_clear_pointer(&prepared->machine, croft_machine_discard);
    croft_memory_claim_clear(&prepared->claim);
}

gboolean croft_sandbox_prepare_start(CroftSandbox *sandbox, CroftPreparedStart *prepared,
                                     GError **error)
{
    CroftSize size = sandbox->size;
    g_autoptr(CroftStoreItem) memory = NULL;

    prepared->before = sandbox->state;
    if (!find_room(sandbox, &size, &prepared->claim, error) ||
        (sandbox->memory_item != NULL &&
         (memory = croft_store_get(sandbox->host->store, sandbox->memory_item, error)) == NULL))
        return FALSE;
    if (memory == NULL)
        prepared->reason = why_no_memory(sandbox);
    else if (!croft_memory_fits_host(memory))
        prepared->reason = "cpu_mismatch";
    prepared->machine = provision(sandbox, prepared->reason == NULL ? memory : NULL, error);
    return prepared->machine != NULL;
}

gboolean croft_sandbox_finish_start(CroftSandbox *sandbox, CroftPreparedStart *prepared,
                                    GError **error)
{
    GError *failure = NULL;

    if (!croft_sandbox_launch(sandbox, &prepared->machine, prepared->reason == NULL, &failure))
        return give_up(sandbox, prepared->before, failure, error);
    croft_history_add(sandbox->host, sandbox->id, "resume", prepared->reason);
    return croft_sandbox_note_resume(sandbox, prepared->reason, error);
}

gboolean croft_sandbox_resume_here(CroftSandbox *sandbox, GError **error)
{
    CroftSize size = sandbox->size;

    return start(sandbox, &size, error);
}

static gboolean lacks_room(const CroftSandbox *sandbox, const GError *failure)
{
    CroftHost *host = sandbox->host;

    return croft_cluster_is_member(host) && sandbox->machine == NULL &&
           sandbox->state == CROFT_STOPPED &&
           !croft_host_is_closed(host, CROFT_CLOSED_FOR_SHUTDOWN) &&
           !croft_error_is_quota(failure) &&
           (croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN) ||
            g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_CAPACITY_EXCEEDED));
}

/*
 * If another host takes it, this fails, and the call is routed there. That host starts it at once,
 * unless the call itself is a resume, which must report how that went.
 */
static gboolean start_anywhere(CroftSandbox *sandbox, const CroftSize *size, gboolean is_resume,
                               GError **error)
{
    CroftMoveManner manner = {.runs = !is_resume, .room = size};
    g_autoptr(GError) failure = NULL, refusal = NULL;
    gboolean is_here = TRUE;

    if (start(sandbox, size, &failure))
        return TRUE;
    if (lacks_room(sandbox, failure)) {
        g_autoptr(GVariant) offer = croft_departure_describe(sandbox, &manner, &refusal);
        g_autoptr(CroftMoveTarget) target =
            offer != NULL ? croft_departure_find_target(sandbox->host, offer, NULL, &refusal)
                          : NULL;
        g_autoptr(GVariant) moved =
            target != NULL ? croft_sandbox_depart(sandbox, target, &manner, &is_here, &refusal)
                           : NULL;

        if (moved != NULL)
            return croft_sandbox_fail_moved(sandbox, error);
    }
    g_propagate_error(error, is_here ? g_steal_pointer(&failure) : g_steal_pointer(&refusal));
    return FALSE;
}

/* Refuses a resume that would only be followed by another suspend. */
static gboolean check_may_grow(CroftSandbox *sandbox, GError **error)
{
    g_auto(CroftMemoryClaim) claim = {0};

    if (sandbox->cause == CROFT_CAUSE_DISK)
        return croft_capacity_check_not_full(error);
    return sandbox->cause != CROFT_CAUSE_MEMORY ||
           !croft_pressure_is_high(sandbox->host->pressure) ||
           croft_capacity_claim(sandbox->host, 0, &claim, error);
}

static gboolean unsuspend(CroftSandbox *sandbox, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);

    if (!croft_guest_continue_nowait(machine, error) ||
        !croft_sandbox_set_unsuspended(sandbox, error) ||
        !croft_variables_catch_up(sandbox, machine, error)) {
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
        return FALSE;
    }
    croft_history_add(sandbox->host, sandbox->id, "resume", NULL);
    return TRUE;
}

gboolean croft_sandbox_wake_if_unsynced(CroftSandbox *sandbox, GError **error)
{
    CroftSize size = sandbox->size;

    return sandbox->machine != NULL || sandbox->memory_item == NULL ||
           !(sandbox->stopped_unfrozen || sandbox->stopped_starting) ||
           start(sandbox, &size, error);
}

/* The stop keeps the memory, since the new size may yet be refused. */
static gboolean sync_before_resize(CroftSandbox *sandbox, GError **error)
{
    return croft_sandbox_wake_if_unsynced(sandbox, error) &&
           (sandbox->machine == NULL ||
            croft_sandbox_stop_machine(sandbox, CROFT_CAUSE_USER, error));
}

gboolean croft_sandbox_resume(CroftSandbox *sandbox, const CroftSizeRequest *resize, GError **error)
{
    CroftSize size = sandbox->size;

    if (resize != NULL && !croft_size_request_apply(resize, sandbox->size.disk, &size, error))
        return FALSE;
    if (sandbox->machine == NULL)
        return (croft_size_equal(&size, &sandbox->size) || sync_before_resize(sandbox, error)) &&
               start_anywhere(sandbox, &size, resize != NULL, error);
    if (!croft_size_equal(&size, &sandbox->size))
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("Sandbox \"%s\" is %s: stop it before you resize it"), sandbox->name,
                          croft_state_name(sandbox->state));
    if (sandbox->state == CROFT_SUSPENDED)
        return croft_quota_check_budget(sandbox->host, sandbox->owner, error) &&
               check_may_grow(sandbox, error) && unsuspend(sandbox, error);
    croft_sandbox_touch(sandbox);
    return croft_sandbox_note_resume(sandbox, NULL, error);
}

gboolean croft_sandbox_wakes_on_use(const CroftSandbox *sandbox)
{
    gboolean expired = sandbox->expires_at != 0 && sandbox->expires_at <= g_get_real_time();

    if (resumes_automatically(sandbox))
        return TRUE;
    return !expired && (sandbox->cause == CROFT_CAUSE_IDLE || sandbox->cause == CROFT_CAUSE_HOST ||
                        sandbox->cause == CROFT_CAUSE_MEMORY || sandbox->cause == CROFT_CAUSE_MOVE);
}

gboolean croft_sandbox_is_down(const CroftSandbox *sandbox)
{
    return sandbox->state == CROFT_FAILED ||
           (sandbox->state == CROFT_STOPPED && !croft_sandbox_wakes_on_use(sandbox));
}

gboolean croft_sandbox_use(CroftSandbox *sandbox, GError **error)
{
    /* A lease is renewed also by a use that the host refuses. */
    if (sandbox->lease > 0 && sandbox->state != CROFT_RUNNING)
        croft_sandbox_touch(sandbox);
    if (sandbox->cause == CROFT_CAUSE_BUDGET &&
        !croft_quota_check_budget(sandbox->host, sandbox->owner, error))
        return FALSE;
    if (croft_sandbox_is_down(sandbox))
        return croft_sandbox_fail_state(sandbox, error);
    if (sandbox->state != CROFT_RUNNING)
        return croft_sandbox_resume(sandbox, NULL, error);
    croft_sandbox_touch(sandbox);
    return TRUE;
}
