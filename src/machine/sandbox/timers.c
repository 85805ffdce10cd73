/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/timers.h"

#include "common/names.h"
#include "machine/account/budget.h"
#include "machine/base/operation.h"
#include "machine/base/signals.h"
#include "machine/node/capacity.h"
#include "machine/node/machine.h"
#include "machine/records/events.h"
#include "machine/records/idempotency.h"
#include "machine/records/instance.h"
#include "machine/records/selection.h"
#include "machine/records/usage.h"
#include "machine/sandbox/clocks.h"
#include "machine/sandbox/deadlines.h"
#include "machine/sandbox/idle.h"
#include "machine/sandbox/reconcile.h"

#define TICK (500 * G_TIME_SPAN_MILLISECOND)
#define TICKS_FOR_EACH_SWEEP 4
/* A power cut loses at most this much usage. */
#define TICKS_FOR_EACH_MAINTENANCE 10
#define PRUNED_AT_ONCE 2000
/* Only sandboxes that are down share these, so that no guest can hold up another's deadline. */
#define STOPPED_POOL_THREADS 8

struct CroftTimers {
    CroftHost *host;
    CroftClocks *clocks;
    GThread *thread;
    GAsyncQueue *stop;
    GThreadPool *up_pool, *stopped_pool;
    gint64 last_event;
    int subscriptions;

    GMutex lock;
    GHashTable *tasks; /* those queued or under way: one of each kind for a sandbox */
};

typedef struct {
    CroftJobFunc func;
    char id[CROFT_ID_LENGTH + 1];
} Task;

static guint task_hash(gconstpointer task)
{
    return g_str_hash(((const Task *)task)->id);
}

static gboolean task_equal(gconstpointer a, gconstpointer b)
{
    const Task *one = a, *other = b;

    return one->func == other->func && g_str_equal(one->id, other->id);
}

static void run_task(gpointer item, gpointer data)
{
    g_autoptr(CroftOperation) operation = croft_operation_new(NULL);
    CroftTimers *timers = data;
    Task *task = item;

    croft_operation_set(operation);
    if (!g_cancellable_is_cancelled(timers->host->exiting))
        task->func(timers->host, task->id);
    croft_operation_set(NULL);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timers->lock);
    g_hash_table_remove(timers->tasks, task);
}

/* Unless the same task is queued or under way already. */
static void queue_task(CroftTimers *timers, CroftJobFunc func, const char *id, gboolean is_up)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timers->lock);
    Task task = {func};

    g_strlcpy(task.id, id, sizeof task.id);
    if (g_hash_table_contains(timers->tasks, &task))
        return;

    Task *kept = g_memdup2(&task, sizeof task);
    g_hash_table_add(timers->tasks, kept);
    g_thread_pool_push(is_up ? timers->up_pool : timers->stopped_pool, kept, NULL);
}

/* Takes an array of CroftSandboxSummary, or NULL. */
static void queue_tasks(CroftTimers *timers, CroftJobFunc func, GPtrArray *taken)
{
    g_autoptr(GPtrArray) sandboxes = taken;

    for (guint i = 0; sandboxes != NULL && i < sandboxes->len; i++) {
        const CroftSandboxSummary *sandbox = sandboxes->pdata[i];

        queue_task(timers, func, sandbox->id, sandbox->is_up);
    }
}

static void reconcile_if_free(CroftHost *host, const char *id)
{
    CroftSandbox *sandbox = croft_sandbox_try_lock(host, id);

    if (sandbox != NULL)
        croft_sandbox_free(sandbox);
}

/* A guest may have stalled while libvirt's events did not reach us. */
static void allow_for_missed_events(CroftTimers *timers)
{
    CroftHost *host = timers->host;
    int subscriptions = croft_hypervisor_count_subscriptions(host->hypervisor);
    g_autoptr(GPtrArray) selected = subscriptions != timers->subscriptions
                                        ? croft_records_select(host, CROFT_SELECT_UP, NULL)
                                        : NULL;

    if (selected == NULL)
        return;
    timers->subscriptions = subscriptions;
    for (guint i = 0; i < selected->len; i++) {
        g_autoptr(CroftMachine) machine =
            croft_machines_find(host, ((const CroftSandboxSummary *)selected->pdata[i])->machine);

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
        queue_tasks(timers, croft_sandbox_delete_if_due,
                    croft_records_select(host, CROFT_SELECT_DUE_FOR_DELETION, NULL));
    queue_tasks(timers, croft_sandbox_stop_if_due,
                croft_records_select(host, CROFT_SELECT_DUE_FOR_STOP, NULL));
    queue_tasks(timers, croft_sandbox_stop_if_due, croft_budget_review(host, NULL));
    queue_tasks(timers, reconcile_if_free,
                croft_records_select(host, CROFT_SELECT_STARTING_OR_STOPPING, NULL));
    for (guint i = 0; i < machines->len; i++) {
        CroftMachine *machine = machines->pdata[i];
        g_autofree char *id = g_atomic_int_get(&machine->needs_reconcile)
                                  ? croft_sandbox_find_id_by_machine(host, machine->id)
                                  : NULL;

        if (id != NULL)
            queue_task(timers, reconcile_if_free, id, TRUE);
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

static void maintain(CroftHost *host, const char *unused)
{
    g_autoptr(GError) error = NULL;

    /* On a full disk the records' reserve is for the deletes that make room. */
    if (!croft_capacity_check_not_full(&error) || !croft_records_note_alive(host, &error) ||
        !croft_idempotency_prune(host, PRUNED_AT_ONCE, &error) ||
        !croft_events_prune(host, PRUNED_AT_ONCE, &error) ||
        !croft_usage_prune(host, PRUNED_AT_ONCE, &error))
        g_debug("The records were not maintained: %s", error->message);
}

static void announce_events(CroftTimers *timers)
{
    gint64 last = croft_events_get_last(timers->host, NULL);

    if (last != timers->last_event)
        croft_signal_events_added(timers->host);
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
        if (ticks % TICKS_FOR_EACH_MAINTENANCE == 0)
            croft_host_defer(timers->host, maintain, NULL);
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
    /* Before any call can set a time, which would then be postponed too. */
    croft_clocks_advance(timers->clocks);
    timers->tasks = g_hash_table_new_full(task_hash, task_equal, g_free, NULL);
    g_mutex_init(&timers->lock);
    timers->up_pool = g_thread_pool_new(run_task, timers, -1, FALSE, NULL);
    timers->stopped_pool = g_thread_pool_new(run_task, timers, STOPPED_POOL_THREADS, FALSE, NULL);
    timers->stop = g_async_queue_new();
    timers->thread = g_thread_new("timers", run, timers);
    return timers;
}

void croft_timers_stop(CroftTimers *timers)
{
    g_async_queue_push(timers->stop, timers);
    g_thread_join(timers->thread);
    g_thread_pool_free(timers->up_pool, FALSE, TRUE);
    g_thread_pool_free(timers->stopped_pool, FALSE, TRUE);
    croft_clocks_free(timers->clocks);
    g_hash_table_unref(timers->tasks);
    g_mutex_clear(&timers->lock);
    g_async_queue_unref(timers->stop);
    g_free(timers);
}
