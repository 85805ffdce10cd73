/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/pressure/evict.h"

#include "common/notice.h"
#include "common/vardict.h"
#include "machine/base/journal.h"
#include "machine/base/parallel.h"
#include "machine/node/capacity.h"
#include "machine/node/guest.h"
#include "machine/node/headroom.h"
#include "machine/node/pool/pool.h"
#include "machine/node/pressure.h"
#include "machine/records/selection.h"
#include "machine/sandbox/pressure/plan.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/stop.h"

#define STOPS_AT_ONCE 4
#define EXIT_TIMEOUT (30 * G_TIME_SPAN_SECOND)
#define LOCK_TIMEOUT (1 * G_TIME_SPAN_SECOND)
#define LOCK_POLL (20 * G_TIME_SPAN_MILLISECOND)
#define RETRY_AFTER_WAIT (5 * G_TIME_SPAN_SECOND)
#define RETRY_AFTER_FAILURE (60 * G_TIME_SPAN_SECOND)
/* The kernel's figures lag behind a process's end, and acting on old ones would stop too many. */
#define FIGURES_LAG (500 * G_TIME_SPAN_MILLISECOND)
/* A save that filled the disk would stall every guest that writes. */
#define DISK_TO_LEAVE (64 * CROFT_MIB)

struct CroftEvictor {
    CroftHost *host;
    CroftThrottle *throttle;
    guint stops;
    GHashTable *retry_at; /* from the id of one that could not be stopped to a gint64 */
};

typedef struct {
    CroftEvictor *evictor;
    GArray *candidates;
    gint64 listed_at;
    GTimeSpan *retry_after; /* for each of the chosen; 0 unless it could not be stopped */
} Round;

CroftEvictor *croft_evictor_new(CroftHost *host, CroftThrottle *throttle)
{
    CroftEvictor evictor = {host, throttle};

    evictor.retry_at = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return g_memdup2(&evictor, sizeof evictor);
}

void croft_evictor_free(CroftEvictor *evictor)
{
    g_hash_table_unref(evictor->retry_at);
    g_free(evictor);
}

guint croft_evictor_count(CroftEvictor *evictor)
{
    return g_atomic_int_get(&evictor->stops);
}

static void await_exits(CroftHost *host)
{
    g_autoptr(GPtrArray) machines = croft_machines_list(host);
    gint64 deadline = g_get_monotonic_time() + EXIT_TIMEOUT;

    for (guint i = 0; i < machines->len; i++) {
        CroftMachine *machine = machines->pdata[i];

        if (g_atomic_int_get(&machine->discarded))
            croft_machine_await_exit(machine, MAX(deadline - g_get_monotonic_time(), 0));
    }
    g_usleep(FIGURES_LAG);
}

static gboolean empty_pools(CroftHost *host)
{
    g_autoptr(GVariant) pools = g_variant_ref_sink(croft_pools_describe(host->pools));
    gint64 waiting = 0;

    for (gsize i = 0; i < g_variant_n_children(pools); i++) {
        g_autoptr(GVariant) pool = g_variant_get_child_value(pools, i);

        waiting += croft_vardict_number(pool, "ready") + croft_vardict_number(pool, "blank");
    }
    if (waiting > 0)
        croft_pools_retire(host->pools, NULL);
    return waiting > 0;
}

/* Those of an earlier croft-machined. Returns whether any was finished. */
static gboolean finish_stops(CroftHost *host)
{
    g_autoptr(GPtrArray) sandboxes =
        croft_records_select(host, CROFT_SELECT_STOPPING_FOR_MEMORY, NULL);
    gboolean finished = FALSE;

    for (guint i = 0; sandboxes != NULL && i < sandboxes->len; i++) {
        g_autoptr(CroftSandbox) sandbox =
            croft_sandbox_lock(host, ((const CroftSandboxSummary *)sandboxes->pdata[i])->id, NULL);

        finished |= sandbox != NULL && sandbox->machine == NULL;
    }
    return finished;
}

static CroftCandidate examine(const CroftSandboxSummary *summary, CroftMachine *machine)
{
    CroftCandidate candidate = {summary->id, croft_headroom_used_by(machine),
                                g_get_real_time() - summary->last_activity};
    CroftGuestActivity activity = {0};

    if (summary->is_running) {
        candidate.busy = !croft_guest_get_activity(machine, &activity, NULL) ||
                         activity.streams > 0 || activity.jobs > 0;
        candidate.idle = MIN(candidate.idle, activity.idle);
    }
    return candidate;
}

static gboolean has_passed(gpointer id, gpointer time, gpointer unused)
{
    return *(gint64 *)time <= g_get_monotonic_time();
}

/* The candidates' ids belong to @sandboxes. */
static GArray *list_candidates(CroftEvictor *evictor, GPtrArray *sandboxes)
{
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(CroftCandidate));

    g_hash_table_foreach_remove(evictor->retry_at, has_passed, NULL);
    for (guint i = 0; i < sandboxes->len; i++) {
        const CroftSandboxSummary *summary = sandboxes->pdata[i];
        g_autoptr(CroftMachine) machine = croft_machines_find(evictor->host, summary->machine);

        if (machine != NULL && croft_machine_is_alive(machine) &&
            !g_hash_table_contains(evictor->retry_at, summary->id)) {
            CroftCandidate candidate = examine(summary, machine);

            g_array_append_val(candidates, candidate);
        }
    }
    return candidates;
}

/* A fork or a snapshot may keep the lock for minutes, and others can be stopped meanwhile. */
static CroftSandbox *begin_soon(CroftEvictor *evictor, const char *id)
{
    for (GTimeSpan waited = 0; waited < LOCK_TIMEOUT; waited += LOCK_POLL) {
        CroftSandbox *sandbox = croft_throttle_take(evictor->throttle, id);

        if (sandbox != NULL || (sandbox = croft_sandbox_try_lock(evictor->host, id)) != NULL)
            return sandbox;
        g_usleep(LOCK_POLL);
    }
    return NULL;
}

static gboolean is_still_needed(CroftEvictor *evictor, const CroftCandidate *candidate)
{
    CroftShortage shortage = {0};

    croft_pressure_measure(evictor->host->pressure, &shortage);
    return shortage.urgent > 0 || (!candidate->busy && (shortage.wanted > 0 || shortage.wake > 0));
}

static gboolean stop_one(guint index, gpointer data, GError **unused)
{
    Round *round = data;
    CroftEvictor *evictor = round->evictor;
    const CroftCandidate *candidate = &g_array_index(round->candidates, CroftCandidate, index);
    g_autoptr(GError) error = NULL;

    if (!is_still_needed(evictor, candidate))
        return TRUE;

    g_autoptr(CroftSandbox) sandbox = begin_soon(evictor, candidate->id);
    if (sandbox == NULL) {
        round->retry_after[index] = RETRY_AFTER_WAIT;
        return TRUE;
    }
    /* One that has been used since is no longer the idlest. */
    if (sandbox->machine == NULL || (!candidate->busy && sandbox->last_activity > round->listed_at))
        return TRUE;
    if (!croft_sandbox_stop(sandbox, CROFT_CAUSE_MEMORY, &error)) {
        croft_sandbox_log(sandbox, "it was not stopped to free memory: %s", error->message);
        round->retry_after[index] = RETRY_AFTER_FAILURE;
        return TRUE;
    }
    g_atomic_int_inc(&evictor->stops);
    croft_journal_notice(CROFT_NOTICE_MEMORY_SHORT, sandbox->id,
                         "Sandbox %s: saved and stopped while %s, because the host is short of "
                         "memory",
                         sandbox->id, candidate->busy ? "busy" : "idle");
    return TRUE;
}

static gboolean stop_sandboxes(CroftEvictor *evictor)
{
    CroftHost *host = evictor->host;
    Round round = {evictor, NULL, g_get_real_time()};
    g_autoptr(GPtrArray) sandboxes =
        croft_records_select(host, CROFT_SELECT_RUNNING_OR_SUSPENDED, NULL);
    guint before = croft_evictor_count(evictor);
    CroftCapacity capacity = {0};
    CroftShortage shortage = {0};

    if (sandboxes == NULL || !croft_capacity_read(host, &capacity, NULL))
        return FALSE;

    g_autoptr(GArray) candidates = round.candidates = list_candidates(evictor, sandboxes);
    croft_pressure_measure(evictor->host->pressure, &shortage);
    shortage.disk = capacity.disk.available - DISK_TO_LEAVE;

    guint count = croft_plan_stops((gpointer)candidates->data, candidates->len, &shortage);
    g_autofree GTimeSpan *retry_after = round.retry_after = g_new0(GTimeSpan, count);
    if (count == 0 || !croft_parallel(count, STOPS_AT_ONCE, stop_one, &round, NULL))
        return FALSE;
    for (guint i = 0; i < count; i++) {
        gint64 time = g_get_monotonic_time() + retry_after[i];

        if (retry_after[i] > 0)
            g_hash_table_insert(evictor->retry_at,
                                g_strdup(g_array_index(candidates, CroftCandidate, i).id),
                                g_memdup2(&time, sizeof time));
    }
    return croft_evictor_count(evictor) != before;
}

gboolean croft_evictor_run(CroftEvictor *evictor)
{
    if (!empty_pools(evictor->host) && !finish_stops(evictor->host) && !stop_sandboxes(evictor))
        return FALSE;
    await_exits(evictor->host);
    return TRUE;
}
