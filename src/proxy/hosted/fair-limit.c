/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/hosted/fair-limit.h"

#include <glib/gi18n.h>

#include "common/fair-share.h"

#define HELD_FOR_EACH_LEFT 3

struct CroftFairLimit {
    GMutex lock;
    CroftFairShare *share;
};

CroftFairLimit *croft_fair_limit_new(guint total)
{
    CroftFairLimit *limit = g_new(CroftFairLimit, 1);

    g_mutex_init(&limit->lock);
    limit->share = croft_fair_share_new(total, HELD_FOR_EACH_LEFT);
    return limit;
}

void croft_fair_limit_free(CroftFairLimit *limit)
{
    croft_fair_share_free(limit->share);
    g_mutex_clear(&limit->lock);
    g_free(limit);
}

gboolean croft_fair_limit_take(CroftFairLimit *limit, const char *owner, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&limit->lock);

    if (!croft_fair_share_allows(limit->share, owner, 1))
        return croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                          _("Too many requests are under way: try again when some have finished"));
    croft_fair_share_add(limit->share, owner, 1);
    return TRUE;
}

void croft_fair_limit_release(CroftFairLimit *limit, const char *owner)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&limit->lock);

    croft_fair_share_add(limit->share, owner, -1);
}
