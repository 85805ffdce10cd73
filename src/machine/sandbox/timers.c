/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/timers.h"

#include "machine/capacity.h"
#include "machine/fleet/budget.h"
#include "machine/fleet/events.h"
#include "machine/fleet/once.h"
#include "machine/fleet/usage.h"
#include "machine/owner/history.h"
#include "machine/owner/pairs.h"
#include "machine/sandbox/launch.h"
#include "machine/sandbox/settle.h"
#include "machine/sandbox/stop.h"
#include "machine/vm/guest.h"

#define TICK (500 * G_TIME_SPAN_MILLISECOND)
#define TICKS_FOR_EACH_SWEEP 4
/* A power cut loses at most this much usage. */
#define TICKS_FOR_EACH_UPKEEP 10
#define PRUNED_AT_ONCE 2000

struct CroftTimers {
    CroftHost *host;
    GThread *thread;
    GAsyncQueue *stop;
    gint64 last_event;
};

static gboolean has_passed(gint64 time)
{
    return time != 0 && time <= g_get_real_time();
}

/* Streams and jobs are known to the link alone, so it is asked only when @span seems to be over. */
static gboolean is_unused_for(CroftSandbox *sandbox, GTimeSpan span, gboolean count_jobs)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    CroftGuestActivity activity = {0};

    if (span == 0 || !has_passed(sandbox->last_activity + span))
        return FALSE;
    if (sandbox->state != CROFT_RUNNING)
        return TRUE;
    if (!croft_guest_get_activity(machine, &activity, NULL) || activity.streams > 0 ||
        (count_jobs && activity.jobs > 0)) {
        croft_sandbox_touch(sandbox);
        return FALSE;
    }
    if (activity.jobs > 0 || activity.idle >= span)
        return TRUE;
    return !croft_sandbox_set(sandbox, CROFT_COMMIT_LAZY, NULL, "last_activity = ?", "x",
                              g_get_real_time() - activity.idle);
}

static gboolean meet_deadline(CroftSandbox *sandbox, GError **error)
{
    gint64 deadline = sandbox->expires_at;

    /* It may have been renewed meanwhile. */
    return croft_sandbox_stop(sandbox, CROFT_CAUSE_DEADLINE, error) &&
           croft_sandbox_set(sandbox, CROFT_COMMIT_LAZY, error,
                             "expires_at = nullif(expires_at, ?)", "x", deadline);
}

static gboolean do_what_is_due(CroftSandbox *sandbox, GError **error)
{
    if (has_passed(sandbox->delete_at) || is_unused_for(sandbox, sandbox->lease, FALSE)) {
        croft_history_add(sandbox->host, sandbox->id, "delete",
                          has_passed(sandbox->delete_at) ? "its time was up" : "its lease ran out");
        return croft_sandbox_remove(sandbox, error);
    }
    if (!croft_capacity_check_not_full(NULL))
        return TRUE;
    if (sandbox->machine != NULL && croft_budget_is_spent(sandbox->host, sandbox->owner))
        return croft_sandbox_stop(sandbox, CROFT_CAUSE_BUDGET, error);
    if (has_passed(sandbox->expires_at))
        return meet_deadline(sandbox, error);
    if (sandbox->machine == NULL || !is_unused_for(sandbox, sandbox->idle_stop, TRUE) ||
        croft_sandbox_stop(sandbox, CROFT_CAUSE_IDLE, error))
        return TRUE;
    croft_sandbox_touch(sandbox);
    return FALSE;
}

static void visit(CroftHost *host, const char *id)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_begin_if_free(host, id);
    g_autoptr(GError) error = NULL;

    if (sandbox != NULL && !do_what_is_due(sandbox, &error))
        croft_sandbox_log(sandbox, "what was due is put off: %s", error->message);
}

static void visit_rows(CroftHost *host, GPtrArray *taken)
{
    g_autoptr(GPtrArray) rows = taken;

    for (guint i = 0; rows != NULL && i < rows->len; i++)
        croft_host_defer(host, visit, croft_row_text(rows->pdata[i], "id"));
}

static void tick(CroftHost *host)
{
    g_autoptr(GPtrArray) machines = croft_machines_list(host);

    visit_rows(host,
               croft_database_query(
                   host->records, NULL,
                   "SELECT id FROM sandboxes WHERE delete_at <= ?1"
                   " UNION ALL SELECT id FROM sandboxes WHERE expires_at <= ?1"
                   " UNION ALL SELECT id FROM sandboxes INDEXED BY sandboxes_by_lease"
                   " WHERE lease NOT NULL AND last_activity + lease <= ?1"
                   " UNION ALL SELECT id FROM sandboxes INDEXED BY sandboxes_up"
                   " WHERE state NOT IN ('stopped', 'failed')"
                   " AND (state IN ('starting', 'stopping') OR last_activity + idle_stop <= ?1)",
                   "x", g_get_real_time()));
    visit_rows(host, croft_budget_review(host, NULL));
    for (guint i = 0; i < machines->len; i++) {
        CroftMachine *machine = machines->pdata[i];

        if (g_atomic_int_get(&machine->unsettled))
            visit_rows(host, croft_database_query(host->records, NULL,
                                                  "SELECT id FROM sandboxes WHERE machine = ?", "s",
                                                  machine->id));
    }
}

static void sweep(CroftHost *host, const char *unused)
{
    static gint sweeping;
    g_autoptr(GPtrArray) machines = croft_machines_list(host);
    g_autoptr(GError) error = NULL;

    if (!g_atomic_int_compare_and_exchange(&sweeping, FALSE, TRUE))
        return;
    if (machines->len > 0)
        croft_hypervisor_listen(host->hypervisor);
    if (!croft_store_sweep(host->store, &error))
        g_debug("The store was not swept: %s", error->message);
    g_atomic_int_set(&sweeping, FALSE);
}

static void keep_up(CroftHost *host, const char *unused)
{
    g_autoptr(GError) error = NULL;

    /* On a full disk the records' reserve is for the deletes that make room. */
    if (!croft_capacity_check_not_full(&error) || !croft_usage_note_alive(host, &error) ||
        !croft_once_prune(host, PRUNED_AT_ONCE, &error) ||
        !croft_events_prune(host, PRUNED_AT_ONCE, &error) ||
        !croft_usage_prune(host, PRUNED_AT_ONCE, &error))
        g_debug("The records were not kept up: %s", error->message);
}

static void announce_events(CroftTimers *timers)
{
    gint64 last = croft_events_get_last(timers->host, NULL);

    if (last != timers->last_event)
        croft_events_announce(timers->host);
    timers->last_event = last;
}

static gpointer run(gpointer data)
{
    CroftTimers *timers = data;

    for (guint ticks = 0; g_async_queue_timeout_pop(timers->stop, TICK) == NULL; ticks++) {
        if (g_cancellable_is_cancelled(timers->host->leaving))
            continue;
        tick(timers->host);
        announce_events(timers);
        if (ticks % TICKS_FOR_EACH_UPKEEP == 0)
            croft_host_defer(timers->host, keep_up, NULL);
        if (ticks % TICKS_FOR_EACH_SWEEP == 0)
            croft_host_defer(timers->host, sweep, NULL);
    }
    return NULL;
}

CroftTimers *croft_timers_start(CroftHost *host)
{
    CroftTimers *timers = g_new0(CroftTimers, 1);

    timers->host = host;
    timers->stop = g_async_queue_new();
    timers->thread = g_thread_new("timers", run, timers);
    return timers;
}

void croft_timers_stop(CroftTimers *timers)
{
    g_async_queue_push(timers->stop, timers);
    g_thread_join(timers->thread);
    g_async_queue_unref(timers->stop);
    g_free(timers);
}

typedef struct {
    CroftHost *host;
    const char *id;
    const CroftChanges *changes;
} Update;

static gboolean update(gpointer data, GError **error)
{
    const Update *work = data;
    const CroftChanges *changes = work->changes;
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(work->host, work->id, error);

    /* A new idle time counts from now, so that shortening it stops nothing at once. */
    return sandbox != NULL &&
           croft_database_write(
               work->host->records, CROFT_COMMIT_DURABLE, error,
               "UPDATE sandboxes SET"
               " idle_stop = CASE WHEN ?2 < 0 THEN idle_stop ELSE nullif(?2, 0) END,"
               " last_activity = iif(?2 > 0 AND machine NOT NULL, ?1, last_activity),"
               " expires_at = CASE WHEN ?3 < 0 THEN expires_at ELSE ?1 + nullif(?3, 0) END,"
               " delete_at = CASE WHEN ?4 < 0 THEN delete_at ELSE ?1 + nullif(?4, 0) END"
               " WHERE id = ?5",
               "xxxxs", g_get_real_time(), changes->idle_stop, changes->ttl, changes->delete_after,
               work->id) &&
           (changes->labels == NULL ||
            (croft_pairs_clear(work->host, work->id, CROFT_LABELS, error) &&
             croft_pairs_add(work->host, work->id, CROFT_LABELS, changes->labels, error) &&
             croft_usage_note_labels(work->host, work->id, error)));
}

gboolean croft_sandbox_update(CroftHost *host, const char *id, const CroftChanges *changes,
                              GError **error)
{
    Update work = {host, id, changes};

    return croft_database_transact(host->records, CROFT_COMMIT_DURABLE, update, &work, error);
}
