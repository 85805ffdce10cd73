/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/collector.h"

#include "snapshot/initrd.h"
#include "snapshot/item.h"

/* Keeps unlinking out of the way of the call that follows, and lets a Collect count what it freed.
 */
#define BACKGROUND_DELAY (100 * G_TIME_SPAN_MILLISECOND)

struct CroftCollector {
    CroftService *service;
    CroftStore *store;
    GThreadPool *thread;
    gint waiting; /* a pass is queued and has not begun */
    GMutex lock;  /* held for a whole pass, and over swept */
    gboolean swept;
};

static gboolean collect(CroftCollector *collector, gint64 *items, gint64 *bytes, GError **error)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);

    if ((!collector->swept && !croft_store_find_orphans(collector->store, ids, error)) ||
        !croft_store_delete_unused(collector->store, ids, error))
        return FALSE;

    collector->swept = TRUE;
    for (guint i = 0; i < ids->len; i++) {
        g_autofree char *directory =
            g_build_filename(croft_store_directory(collector->store), ids->pdata[i], NULL);
        gint64 used = croft_folder_usage(directory);

        /* One that cannot be removed does not keep the others. */
        if (!croft_store_remove_folder(collector->store, ids->pdata[i],
                                       collector->swept ? error : NULL)) {
            collector->swept = FALSE;
            continue;
        }
        *items += 1;
        *bytes += used;
    }
    return collector->swept;
}

static void collect_in_background(gpointer item, gpointer data)
{
    CroftCollector *collector = data;
    g_autoptr(GError) error = NULL;
    gint64 items = 0, bytes = 0;

    g_usleep(BACKGROUND_DELAY);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&collector->lock);
    g_atomic_int_set(&collector->waiting, FALSE);
    if (!collect(collector, &items, &bytes, &error))
        g_message("Cannot collect: %s", error->message);
    croft_service_release(collector->service);
}

void croft_collector_wake(gpointer data)
{
    CroftCollector *collector = data;

    if (!g_atomic_int_compare_and_exchange(&collector->waiting, FALSE, TRUE))
        return;
    croft_service_hold(collector->service);
    g_thread_pool_push(collector->thread, collector, NULL);
}

CroftCollector *croft_collector_new(CroftService *service)
{
    CroftCollector *collector = g_new0(CroftCollector, 1);

    collector->service = service;
    collector->thread = g_thread_pool_new(collect_in_background, collector, 1, FALSE, NULL);
    g_mutex_init(&collector->lock);
    return collector;
}

void croft_collector_free(CroftCollector *collector)
{
    g_thread_pool_free(collector->thread, FALSE, TRUE);
    g_mutex_clear(&collector->lock);
    g_free(collector);
}

gboolean croft_collector_start(CroftCollector *collector, CroftStore *store, GError **error)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);

    collector->store = store;

    gboolean done = croft_store_delete_unused(store, ids, error);
    croft_collector_wake(collector);
    return done;
}

static gboolean prune_initrds(CroftStore *store, gint64 *bytes, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        croft_store_records(store), error, "SELECT id FROM items WHERE kind = 'image'", "");

    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        g_autoptr(CroftItem) image = croft_item_open_locked(
            store, croft_vardict_text(rows->pdata[i], "id"), CROFT_KIND_IMAGE, NULL);

        if (image != NULL && croft_item_kernel(image) == image)
            *bytes += croft_initrds_prune(image);
    }
    return rows != NULL;
}

gboolean croft_collector_run(CroftCollector *collector, gint64 *items, gint64 *bytes,
                             GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&collector->lock);

    *items = *bytes = 0;
    collector->swept = FALSE;
    return collect(collector, items, bytes, error) && prune_initrds(collector->store, bytes, error);
}
