/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/cache.h"

#define ENTRIES_MAX 4096

gboolean croft_cache_get(CroftCache *cache, const char *key, gint64 *number)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    const gint64 *found = cache->numbers != NULL ? g_hash_table_lookup(cache->numbers, key) : NULL;

    if (found != NULL)
        *number = *found;
    return found != NULL;
}

void croft_cache_put(CroftCache *cache, const char *key, gint64 number)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);

    if (cache->numbers == NULL)
        cache->numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (g_hash_table_size(cache->numbers) >= ENTRIES_MAX)
        g_hash_table_remove_all(cache->numbers);
    g_hash_table_insert(cache->numbers, g_strdup(key), g_memdup2(&number, sizeof number));
}

gboolean croft_cache_is_fresh(CroftCache *cache, const char *key)
{
    gint64 until = 0;

    return croft_cache_get(cache, key, &until) && g_get_monotonic_time() < until;
}

void croft_cache_refresh(CroftCache *cache, const char *key, GTimeSpan ttl)
{
    croft_cache_put(cache, key, g_get_monotonic_time() + ttl);
}
