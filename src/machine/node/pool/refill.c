/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Refills the pools. One thread decides what they lack, and a bounded thread pool makes the
 * machines.
 */
#include "common/notice.h"
#include "machine/node/capacity.h"
#include "machine/node/hardware.h"
#include "machine/node/pool/pool-private.h"
#include "machine/node/pool/pool.h"
#include "machine/node/pool/template.h"
#include "machine/node/saved-memory.h"

#define LOOK_INTERVAL (2 * G_TIME_SPAN_SECOND)
#define RETRY_INTERVAL (3 * G_TIME_SPAN_SECOND)
#define FAILED_REFILLS_MAX 2
#define SHRINK_INTERVAL (15 * G_TIME_SPAN_SECOND)
#define PREFETCH_INTERVAL (1 * G_TIME_SPAN_MINUTE)
#define POOL_LIFE (15 * G_TIME_SPAN_MINUTE)
/* Short, because such a pool keeps a sandbox's memory on the disk after the sandbox is deleted. */
#define BLANKS_ONLY_LIFE (2 * G_TIME_SPAN_MINUTE)

static void trim_queue(CroftPool *pool, CroftPoolQueueKind kind, gint64 now)
{
    CroftPoolQueue *queue = &pool->queues[kind];

    if (queue->extra > 0 && now - queue->changed_at >= SHRINK_INTERVAL &&
        now - pool->wanted_at >= SHRINK_INTERVAL) {
        queue->extra--;
        queue->changed_at = now;
    }
    for (guint n = queue->machines.length; n > 0; n--) {
        CroftMachine *machine = g_queue_pop_head(&queue->machines);

        if (queue->machines.length < croft_pool_target(pool, kind) &&
            croft_machine_is_alive(machine))
            g_queue_push_tail(&queue->machines, machine);
        else
            croft_machine_discard(machine);
    }
}

static void trim(CroftPools *pools, gint64 now)
{
    for (guint i = pools->all->len; i-- > 0;) {
        CroftPool *pool = pools->all->pdata[i];
        GTimeSpan life = pool->blanks_only ? BLANKS_ONLY_LIFE : POOL_LIFE;

        for (int kind = 0; kind < CROFT_N_POOL_QUEUES; kind++)
            trim_queue(pool, kind, now);
        if ((pool->failure != NULL && now >= pool->retry_at) ||
            (pool != pools->default_pool && now - pool->wanted_at >= life))
            croft_pool_retire_locked(pool);
    }
}

static guint count_on(const CroftPool *pool, CroftPoolQueueKind kind)
{
    return pool->queues[kind].machines.length + pool->queues[kind].coming;
}

/* Makes room under PoolMax by ending a machine of the pool that has most above its minimum. */
static gboolean make_room(CroftPools *pools, gboolean take_from_others)
{
    CroftPoolQueue *fullest = NULL;
    gint64 total = 0, most = 0;

    for (guint i = 0; i < pools->all->len; i++) {
        CroftPool *pool = pools->all->pdata[i];
        CroftPoolQueue *queue = &pool->queues[CROFT_POOL_READY];

        total += count_on(pool, CROFT_POOL_READY) + count_on(pool, CROFT_POOL_BLANK);
        if (queue->machines.length - queue->minimum > most) {
            most = queue->machines.length - queue->minimum;
            fullest = queue;
        }
    }
    if (total < pools->limits.max)
        return TRUE;
    if (fullest == NULL || !take_from_others)
        return FALSE;
    croft_machine_discard(g_queue_pop_head(&fullest->machines));
    return TRUE;
}

/*
 * With more images in use than PoolMax has room for, those that were wanted last are kept warm.
 * Returns whether a pool was ended for @needy.
 */
static gboolean retire_oldest(CroftPools *pools, const CroftPool *needy, gint64 now)
{
    CroftPool *oldest = NULL;

    for (guint i = 0; i < pools->all->len; i++) {
        CroftPool *pool = pools->all->pdata[i];

        if (pool != pools->default_pool && pool->has_template && pool->failure == NULL &&
            (oldest == NULL || pool->wanted_at < oldest->wanted_at))
            oldest = pool;
    }
    if (oldest == NULL || now - oldest->wanted_at < SHRINK_INTERVAL ||
        (needy != pools->default_pool && needy->wanted_at <= oldest->wanted_at))
        return FALSE;
    croft_pool_retire_locked(oldest);
    return TRUE;
}

/* The shortest queue comes first, and of equals the one that was wanted last. */
static CroftPool *choose(CroftPools *pools, gint64 now, CroftPoolQueueKind *chosen_kind)
{
    CroftPool *chosen = NULL;
    guint fewest = G_MAXUINT;

    for (guint i = 0; i < pools->all->len; i++) {
        CroftPool *pool = pools->all->pdata[i];

        if (pool->failure != NULL || now < pool->retry_at || pool->template_coming)
            continue;
        if (!pool->has_template && pool == pools->default_pool)
            return croft_pool_ref(pool);
        for (int kind = 0; kind < CROFT_N_POOL_QUEUES && pool->has_template; kind++) {
            guint length = count_on(pool, kind);

            if (length < croft_pool_target(pool, kind) &&
                (chosen == NULL || length < fewest ||
                 (length == fewest && pool->wanted_at > chosen->wanted_at))) {
                fewest = length;
                chosen = pool;
                *chosen_kind = kind;
            }
        }
    }
    if (chosen == NULL)
        return NULL;

    gboolean is_needy = fewest < chosen->queues[*chosen_kind].minimum;
    while (!make_room(pools, is_needy)) {
        if (!is_needy || !retire_oldest(pools, chosen, now))
            return NULL;
    }
    return croft_pool_ref(chosen);
}

static gboolean is_prefetch_due(CroftPool *pool)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->pools->lock);
    gint64 now = g_get_monotonic_time();

    if (now < pool->prefetch_at)
        return FALSE;
    pool->prefetch_at = now + PREFETCH_INTERVAL;
    return TRUE;
}

static CroftPendingMachine *make_machine(CroftPool *pool, CroftPoolQueueKind kind, GError **error)
{
    CroftHost *host = pool->pools->host;

    if (kind == CROFT_POOL_BLANK)
        return croft_template_start_blank(host, &pool->template, error);
    if (is_prefetch_due(pool))
        croft_memory_prefetch(pool->template.memory);

    g_autoptr(CroftPendingMachine) clone = croft_template_clone(host, &pool->template, error);
    if (clone == NULL || !croft_template_warm(&pool->template, clone, error))
        return NULL;
    return g_steal_pointer(&clone);
}

typedef struct {
    CroftPool *pool;
    CroftPoolQueueKind kind;
    gboolean has_template;
} Refill;

static guint count_failure(CroftPool *pool, const GError *error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->pools->lock);

    pool->failed_refills =
        error != NULL && !croft_error_is_transient(error) ? pool->failed_refills + 1 : 0;
    return pool->failed_refills;
}

static void refill(gpointer item, gpointer data)
{
    g_autofree Refill *work = item;
    CroftPools *pools = data;
    g_autoptr(CroftPool) pool = work->pool;
    CroftPoolQueue *queue = &pool->queues[work->kind];
    g_autoptr(CroftPendingMachine) machine = NULL;
    g_autoptr(GError) error = NULL;
    gboolean done = croft_capacity_has_spare(pools->host);

    if (done && !work->has_template)
        done = croft_pool_obtain_template(pool, &error);
    else if (done)
        done = (machine = make_machine(pool, work->kind, &error)) != NULL;
    if (error != NULL && !croft_error_is_exiting(error))
        croft_notice(CROFT_NOTICE_POOL_NOT_REFILLED, "The pool of %s was not refilled: %s",
                     pool->label, error->message);
    if (count_failure(pool, error) >= FAILED_REFILLS_MAX)
        croft_pool_note_failure(pool, error);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);
    if (!done && pool->failure == NULL)
        pool->retry_at = g_get_monotonic_time() + RETRY_INTERVAL;
    if (machine != NULL && !pool->retired)
        g_queue_push_tail(&queue->machines, g_steal_pointer(&machine));
    /* Before the count falls, so that whoever waits for that can wait for this machine too. */
    g_clear_pointer(&machine, croft_machine_discard);
    queue->coming--;
    pool->template_coming = FALSE;
    pools->refills--;
    g_cond_broadcast(&pools->refilled);
    g_cond_signal(&pools->changed);
}

/* Takes @pool. */
static void begin_refill(CroftPool *pool, CroftPoolQueueKind kind)
{
    Refill work = {pool, kind, pool->has_template};

    pool->queues[kind].coming++;
    pool->template_coming = !pool->has_template;
    pool->pools->refills++;
    g_thread_pool_push(pool->pools->refillers, g_memdup2(&work, sizeof work), NULL);
}

/* Without the lock. Returns FALSE if it should be tried again. */
static gboolean review(CroftPools *pools)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftPool) pool = croft_hardware_check_allowed(pools->host, &error)
                                    ? croft_pools_get_default(pools, &error)
                                    : NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);

    if (pool == NULL && croft_error_info(error)->retryable)
        return FALSE;
    if (pools->default_pool != NULL && pools->default_pool != pool)
        croft_pool_retire_locked(pools->default_pool);
    if (pool != NULL && !pool->retired) {
        pools->default_pool = pool;
        pool->queues[CROFT_POOL_READY].minimum = pools->limits.default_size;
    }
    return pool == NULL || !pool->retired;
}

static gpointer run(gpointer data)
{
    CroftPools *pools = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);
    const CroftHardware *hardware = croft_hardware();
    gint64 review_at = 0;

    while (!pools->stopping) {
        gint64 now = g_get_monotonic_time();
        gboolean open = !croft_host_is_closed(pools->host, CROFT_CLOSED_AT_ALL);
        CroftPoolQueueKind kind = CROFT_POOL_READY;
        CroftPool *pool;

        /* KVM has appeared. */
        if (hardware != croft_hardware()) {
            hardware = croft_hardware();
            pools->review = TRUE;
            while (pools->all->len > 0)
                croft_pool_retire_locked(pools->all->pdata[0]);
        }
        trim(pools, now);
        if (open && pools->review && now >= review_at) {
            pools->review = FALSE;
            g_mutex_unlock(&pools->lock);
            gboolean reviewed = review(pools);
            g_mutex_lock(&pools->lock);
            pools->review |= !reviewed;
            review_at = reviewed ? 0 : now + RETRY_INTERVAL;
        } else if (now < pools->refill_at) {
            g_cond_wait_until(&pools->changed, &pools->lock, pools->refill_at);
        } else if (open && pools->refills < pools->limits.refills &&
                   (pool = choose(pools, now, &kind)) != NULL) {
            begin_refill(pool, kind);
        } else {
            g_cond_wait_until(&pools->changed, &pools->lock, now + LOOK_INTERVAL);
        }
    }
    return NULL;
}

void croft_pools_start(CroftPools *pools)
{
    pools->refillers = g_thread_pool_new(refill, pools, (int)pools->limits.refills, FALSE, NULL);
    pools->planner = g_thread_new("pools", run, pools);
}

void croft_pools_await_refill(CroftPools *pools)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pools->lock);

    while (pools->refills > 0)
        g_cond_wait(&pools->refilled, &pools->lock);
}

void croft_pools_stop(CroftPools *pools)
{
    g_mutex_lock(&pools->lock);
    pools->stopping = TRUE;
    g_cond_signal(&pools->changed);
    g_mutex_unlock(&pools->lock);
    g_clear_pointer(&pools->planner, g_thread_join);
    g_thread_pool_free(g_steal_pointer(&pools->refillers), FALSE, TRUE);
    croft_pools_retire(pools, NULL);
}
