/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/limits/limiter.h"

#define CLIENT_CHECK_INTERVAL (200 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    CroftAllocation *allocation;
    gint64 amount;
    gboolean served;
    GCond woken;
} Waiter;

struct CroftLimiter {
    GMutex lock;
    CroftGroupUsage *usage;
    GQueue waiters;
    GHashTable *over_limit; /* by group name: the allocation that may exceed the limit */
};

CroftLimiter *croft_limiter_new(CroftLimitedResource resource)
{
    CroftLimiter *limiter = g_new0(CroftLimiter, 1);

    g_mutex_init(&limiter->lock);
    limiter->usage = croft_group_usage_new(resource);
    limiter->over_limit = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return limiter;
}

void croft_limiter_free(CroftLimiter *limiter)
{
    g_hash_table_unref(limiter->over_limit);
    croft_group_usage_free(limiter->usage);
    g_mutex_clear(&limiter->lock);
    g_free(limiter);
}

static gboolean may_pass_limit(CroftLimiter *limiter, const CroftAllocation *allocation,
                               const CroftLimitGroup *group)
{
    if (!croft_group_usage_has_room(limiter->usage, group, 0))
        return g_hash_table_lookup(limiter->over_limit, group->name) == allocation;
    return allocation->amount > 0 || croft_group_usage_get(limiter->usage, group) == 0;
}

static gboolean try_to_take(CroftLimiter *limiter, CroftAllocation *allocation, gint64 amount)
{
    const CroftLimitGroup *groups = allocation->groups;

    for (gsize i = 0; i < CROFT_LIMIT_GROUPS && groups[i].kind != NULL; i++) {
        if (!croft_group_usage_has_room(limiter->usage, &groups[i], amount) &&
            !may_pass_limit(limiter, allocation, &groups[i]))
            return FALSE;
    }
    if (!croft_group_usage_total_has_room(limiter->usage, &groups[0], amount))
        return FALSE;

    allocation->amount += amount;
    croft_group_usage_add(limiter->usage, groups, amount);
    for (gsize i = 0; i < CROFT_LIMIT_GROUPS && groups[i].kind != NULL; i++) {
        if (!croft_group_usage_has_room(limiter->usage, &groups[i], 0))
            g_hash_table_insert(limiter->over_limit, g_strdup(groups[i].name), allocation);
    }
    return TRUE;
}

gboolean croft_limiter_take(CroftLimiter *limiter, CroftAllocation *allocation, gint64 amount,
                            struct pollfd client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&limiter->lock);

    if (try_to_take(limiter, allocation, amount))
        return TRUE;

    gint64 deadline = g_get_monotonic_time() + CROFT_LIMITER_WAIT_SECONDS * G_TIME_SPAN_SECOND;
    Waiter waiter = {allocation, amount};
    GList link = {&waiter};

    g_cond_init(&waiter.woken);
    g_queue_push_tail_link(&limiter->waiters, &link);
    while (!waiter.served && g_get_monotonic_time() < deadline && poll(&client, 1, 0) <= 0)
        g_cond_wait_until(&waiter.woken, &limiter->lock,
                          g_get_monotonic_time() + CLIENT_CHECK_INTERVAL);
    g_queue_unlink(&limiter->waiters, &link);
    g_cond_clear(&waiter.woken);
    return waiter.served;
}

void croft_limiter_release(CroftLimiter *limiter, CroftAllocation *allocation)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&limiter->lock);
    const CroftLimitGroup *groups = allocation->groups;

    croft_group_usage_add(limiter->usage, groups, -allocation->amount);
    allocation->amount = 0;
    for (gsize i = 0; i < CROFT_LIMIT_GROUPS && groups[i].kind != NULL; i++) {
        if (croft_group_usage_has_room(limiter->usage, &groups[i], 0))
            g_hash_table_remove(limiter->over_limit, groups[i].name);
    }
    for (GList *each = limiter->waiters.head; each != NULL; each = each->next) {
        Waiter *waiter = each->data;

        if (!waiter->served && try_to_take(limiter, waiter->allocation, waiter->amount)) {
            waiter->served = TRUE;
            g_cond_signal(&waiter->woken);
        }
    }
}
