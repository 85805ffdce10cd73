/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/fair-limit.h"

#include <glib/gi18n.h>

#define HELD_FOR_EACH_LEFT 3

struct CroftFairLimit {
    GMutex lock;
    guint left;
    GHashTable *held; /* by owner; nothing for one who has none */
};

CroftFairLimit *croft_fair_limit_new(guint total)
{
    CroftFairLimit *limit = g_new(CroftFairLimit, 1);

    g_mutex_init(&limit->lock);
    limit->left = total;
    limit->held = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return limit;
}

void croft_fair_limit_free(CroftFairLimit *limit)
{
    g_hash_table_unref(limit->held);
    g_mutex_clear(&limit->lock);
    g_free(limit);
}

gboolean croft_fair_limit_take(CroftFairLimit *limit, const char *owner, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&limit->lock);
    guint held = GPOINTER_TO_UINT(g_hash_table_lookup(limit->held, owner));

    if (limit->left == 0 || held > (limit->left - 1) * HELD_FOR_EACH_LEFT)
        return croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                          _("Too many requests are under way: try again when some have finished"));
    limit->left--;
    g_hash_table_insert(limit->held, g_strdup(owner), GUINT_TO_POINTER(held + 1));
    return TRUE;
}

void croft_fair_limit_release(CroftFairLimit *limit, const char *owner)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&limit->lock);
    guint held = GPOINTER_TO_UINT(g_hash_table_lookup(limit->held, owner));

    limit->left++;
    if (held == 1)
        g_hash_table_remove(limit->held, owner);
    else
        g_hash_table_insert(limit->held, g_strdup(owner), GUINT_TO_POINTER(held - 1));
}
