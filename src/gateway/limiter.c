/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/limiter.h"

#define CLIENT_CHECK_INTERVAL (200 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    CroftHolding *holding;
    gint64 amount;
    gboolean served;
    GCond woken;
} Waiter;

struct CroftLimiter {
    GMutex lock;
    CroftTally *tally;
    GQueue waiters;
    GHashTable *over_limit; /* by the share's name, the holding that was let past its limit */
};

CroftLimiter *croft_limiter_new(CroftResource resource)
{
    CroftLimiter *limiter = g_new0(CroftLimiter, 1);

    g_mutex_init(&limiter->lock);
    limiter->tally = croft_tally_new(resource);
    limiter->over_limit = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return limiter;
}

void croft_limiter_free(CroftLimiter *limiter)
{
    g_hash_table_unref(limiter->over_limit);
    croft_tally_free(limiter->tally);
    g_mutex_clear(&limiter->lock);
    g_free(limiter);
}

static gboolean may_pass_limit(CroftLimiter *limiter, const CroftHolding *holding,
                               const CroftShare *share)
{
    if (!croft_tally_share_has_room(limiter->tally, share, 0))
        return g_hash_table_lookup(limiter->over_limit, share->name) == holding;
    return holding->amount > 0 || croft_tally_get(limiter->tally, share) == 0;
}

static gboolean try_to_take(CroftLimiter *limiter, CroftHolding *holding, gint64 amount)
{
    const CroftShare *shares = holding->shares;

    for (gsize i = 0; i < CROFT_REQUEST_SHARES && shares[i].kind != NULL; i++) {
        if (!croft_tally_share_has_room(limiter->tally, &shares[i], amount) &&
            !may_pass_limit(limiter, holding, &shares[i]))
            return FALSE;
    }
    if (!croft_tally_total_has_room(limiter->tally, &shares[0], amount))
        return FALSE;

    holding->amount += amount;
    croft_tally_add(limiter->tally, shares, amount);
    for (gsize i = 0; i < CROFT_REQUEST_SHARES && shares[i].kind != NULL; i++) {
        if (!croft_tally_share_has_room(limiter->tally, &shares[i], 0))
            g_hash_table_insert(limiter->over_limit, g_strdup(shares[i].name), holding);
    }
    return TRUE;
}

gboolean croft_limiter_take(CroftLimiter *limiter, CroftHolding *holding, gint64 amount,
                            struct pollfd client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&limiter->lock);

    if (try_to_take(limiter, holding, amount))
        return TRUE;

    gint64 deadline = g_get_monotonic_time() + CROFT_LIMITER_WAIT_SECONDS * G_TIME_SPAN_SECOND;
    Waiter waiter = {holding, amount};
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

void croft_limiter_release(CroftLimiter *limiter, CroftHolding *holding)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&limiter->lock);
    const CroftShare *shares = holding->shares;

    croft_tally_add(limiter->tally, shares, -holding->amount);
    holding->amount = 0;
    for (gsize i = 0; i < CROFT_REQUEST_SHARES && shares[i].kind != NULL; i++) {
        if (croft_tally_share_has_room(limiter->tally, &shares[i], 0))
            g_hash_table_remove(limiter->over_limit, shares[i].name);
    }
    for (GList *each = limiter->waiters.head; each != NULL; each = each->next) {
        Waiter *waiter = each->data;

        if (!waiter->served && try_to_take(limiter, waiter->holding, waiter->amount)) {
            waiter->served = TRUE;
            g_cond_signal(&waiter->woken);
        }
    }
}
