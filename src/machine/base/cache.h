/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Numbers that are slow to look up, by a key. Any thread may use one, and it starts as zeros. */
#pragma once

#include "common/error.h"

typedef struct {
    GMutex lock;
    GHashTable *numbers;
} CroftCache;

gboolean croft_cache_get(CroftCache *cache, const char *key, gint64 *number);
void croft_cache_put(CroftCache *cache, const char *key, gint64 number);

/* For an answer that is trusted for @ttl. */
gboolean croft_cache_is_fresh(CroftCache *cache, const char *key);
void croft_cache_refresh(CroftCache *cache, const char *key, GTimeSpan ttl);
