/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/timers.h"

#include "common/names.h"
#include "machine/account/budget.h"
#include "machine/account/events.h"
#include "machine/account/idempotency.h"
#include "machine/account/usage.h"
#include "machine/base/operation.h"
#include "machine/node/capacity.h"
#include "machine/node/machine.h"
#include "machine/records/pairs.h"
#include "machine/sandbox/clocks.h"
#include "machine/sandbox/deadlines.h"
#include "machine/sandbox/idle.h"
#include "machine/sandbox/reconcile.h"

#define TICK (500 * G_TIME_SPAN_MILLISECOND)
#define TICKS_FOR_EACH_SWEEP 4
/* A power cut loses at most this much usage. */
#define TICKS_FOR_EACH_UPKEEP 10
#define PRUNED_AT_ONCE 2000
/* Only sandboxes that are down share these, so that no guest can hold up another's deadline. */
#define THREADS_FOR_THE_STOPPED 8

struct CroftTimers {
    CroftHost *host;
    CroftClocks *clocks;
    GThread *thread;
    GAsyncQueue *stop;
    GThreadPool *for_the_up, *for_the_stopped;
    gint64 last_event;
    int subscriptions;

    GMutex lock;
    GHashTable *visits; /* those queued or under way: one of each kind for a sandbox */
};

typedef struct {
    CroftJobFunc func;
    char id[CROFT_ID_LENGTH + 1];
} Visit;

static guint visit_hash(gconstpointer visit)
{
    return g_str_hash(((const Visit *)visit)->id);
}

static gboolean visit_equal(gconstpointer a, gconstpointer b)
{
    const Visit *one = a, *other = b;

    return one->func == other->func && g_str_equal(one->id, other->id);
}

static void run_visit(gpointer item, gpointer data)
{
    g_autoptr(CroftOperation) operation = croft_operation_new(NULL);
    CroftTimers *timers = data;
    Visit *visit = item;

    croft_operation_set(operation);
    if (!g_cancellable_is_cancelled(timers->host->exiting))
        visit->func(timers->host, visit->id);
    croft_operation_set(NULL);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timers->lock);
    g_hash_table_remove(timers->visits, visit);
}

/* Takes rows with an id and, for a sandbox that is down, "down". */
static void visit_rows(CroftTimers *timers, CroftJobFunc func, GPtrArray *taken)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timers->lock);
    g_autoptr(GPtrArray) rows = taken;

    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        Visit visit = {func};

        g_strlcpy(visit.id, croft_row_text(rows->pdata[i], "id"), sizeof visit.id);
        if (g_hash_table_contains(timers->visits, &visit))
            continue;

        Visit *kept = g_memdup2(&visit, sizeof visit);
        g_hash_table_add(timers->visits, kept);
        g_thread_pool_push(croft_row_number(rows->pdata[i], "down") ? timers->for_the_stopped
                                                                    : timers->for_the_up,
                           kept, NULL);
    }
}

static void settle(CroftHost *host, const char *id)
{
    CroftSandbox *sandbox = croft_sandbox_try_lock(host, id);

    if (sandbox != NULL)
        croft_sandbox_free(sandbox);
}

#define SELECT_VISITS "SELECT id, state IN ('stopped', 'failed') AS down FROM sandboxes"
#define THAT_ARE_UP " INDEXED BY sandboxes_up WHERE state NOT IN ('stopped', 'failed')"

/* A guest may have stalled while libvirt's events did not reach us. */
static void allow_for_missed_events(CroftTimers *timers)
{
    CroftHost *host = timers->host;
    int subscriptions = croft_hypervisor_count_subscriptions(host->hypervisor);
    g_autoptr(GPtrArray) rows =
        subscriptions != timers->subscriptions
            ? croft_database_query(host->records, NULL, "SELECT machine FROM sandboxes" THAT_ARE_UP,
                                   "")
            : NULL;

    if (rows == NULL)
        return;
    timers->subscriptions = subscriptions;
    for (guint i = 0; i < rows->len; i++) {
        g_autoptr(CroftMachine) machine =
            croft_machines_find(host, croft_row_text(rows->pdata[i], "machine"));

        if (machine != NULL)
            g_atomic_int_set(&machine->needs_reconcile, TRUE);
    }
}

static void tick(CroftTimers *timers)
{
    CroftHost *host = timers->host;
    g_autoptr(GPtrArray) machines = croft_machines_list(host);

    croft_idle_sample(machines);
    allow_for_missed_events(timers);
    if (croft_clocks_advance(timers->clocks))
        visit_rows(timers, croft_sandbox_delete_if_due,
                   croft_database_query(host->records, NULL,
                                        SELECT_VISITS
                                        " WHERE delete_at <= ?1 UNION ALL " SELECT_VISITS
                                        " INDEXED BY sandboxes_by_lease WHERE lease NOT NULL"
                                        " AND last_activity + lease <= ?1",
                                        "x", g_get_real_time()));
    visit_rows(timers, croft_sandbox_stop_if_due,
               croft_database_query(host->records, NULL,
                                    SELECT_VISITS
                                    " WHERE expires_at <= ?1 UNION ALL " SELECT_VISITS THAT_ARE_UP
                                    " AND last_activity + idle_stop <= ?1",
                                    "x", g_get_real_time()));
    visit_rows(timers, croft_sandbox_stop_if_due, croft_budget_review(host, NULL));
    visit_rows(timers, settle,
               croft_database_query(
                   host->records, NULL,
                   SELECT_VISITS THAT_ARE_UP " AND state IN ('starting', 'stopping')", ""));
    for (guint i = 0; i < machines->len; i++) {
        CroftMachine *machine = machines->pdata[i];

        if (g_atomic_int_get(&machine->needs_reconcile))
            visit_rows(timers, settle,
                       croft_database_query(host->records, NULL, SELECT_VISITS " WHERE machine = ?",
                                            "s", machine->id));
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
        !croft_idempotency_prune(host, PRUNED_AT_ONCE, &error) ||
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
        if (g_cancellable_is_cancelled(timers->host->exiting))
            continue;
        tick(timers);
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
    timers->clocks = croft_clocks_new(host);
    /* Before any call can set a time, which would then be put off too. */
    croft_clocks_advance(timers->clocks);
    timers->visits = g_hash_table_new_full(visit_hash, visit_equal, g_free, NULL);
    g_mutex_init(&timers->lock);
    timers->for_the_up = g_thread_pool_new(run_visit, timers, -1, FALSE, NULL);
    timers->for_the_stopped =
        g_thread_pool_new(run_visit, timers, THREADS_FOR_THE_STOPPED, FALSE, NULL);
    timers->stop = g_async_queue_new();
    timers->thread = g_thread_new("timers", run, timers);
    return timers;
}

void croft_timers_stop(CroftTimers *timers)
{
    g_async_queue_push(timers->stop, timers);
    g_thread_join(timers->thread);
    g_thread_pool_free(timers->for_the_up, FALSE, TRUE);
    g_thread_pool_free(timers->for_the_stopped, FALSE, TRUE);
    croft_clocks_free(timers->clocks);
    g_hash_table_unref(timers->visits);
    g_mutex_clear(&timers->lock);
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
           (changes->delete_after <= 0 || croft_usage_note_alive(work->host, error)) &&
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
