/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/merger.h"

#include "snapshot/merge.h"

struct CroftMerger {
    CroftService *service;
    CroftStore *store;
    GThreadPool *thread; /* takes ids */
    GCancellable *stopping;
};

static void merge_layer(CroftMerger *merger, const char *id)
{
    g_autoptr(CroftItem) layer = croft_item_open_locked(merger->store, id, CROFT_KIND_DISK, NULL);
    g_autoptr(GError) error = NULL;

    /* It may have been collected meanwhile. */
    if (layer == NULL)
        return;

    const CroftItem *parent = croft_merge_choose_parent(layer);
    if (parent != layer->parent && !croft_merge(layer, parent, TRUE, merger->stopping, &error))
        g_message("Layer %s is not merged yet: %s", id, error->message);
}

static void work(gpointer item, gpointer data)
{
    g_autofree char *id = item;
    CroftMerger *merger = data;

    if (!g_cancellable_is_cancelled(merger->stopping))
        merge_layer(merger, id);
    croft_service_release(merger->service);
}

static void stop(gpointer merger)
{
    g_cancellable_cancel(((CroftMerger *)merger)->stopping);
}

CroftMerger *croft_merger_new(CroftService *service, CroftStore *store)
{
    CroftMerger *merger = g_new0(CroftMerger, 1);

    *merger = (CroftMerger){service, store, g_thread_pool_new(work, merger, 1, FALSE, NULL),
                            g_cancellable_new()};
    croft_service_on_leaving(service, stop, merger);
    return merger;
}

void croft_merger_free(CroftMerger *merger)
{
    g_thread_pool_free(merger->thread, FALSE, TRUE);
    g_object_unref(merger->stopping);
    g_free(merger);
}

void croft_merger_add(CroftMerger *merger, const char *id)
{
    croft_service_hold(merger->service);
    g_thread_pool_push(merger->thread, g_strdup(id), NULL);
}

gboolean croft_merger_add_all(CroftMerger *merger, GError **error)
{
    g_autoptr(GPtrArray) rows =
        croft_database_query(croft_store_records(merger->store), error,
                             "SELECT id FROM items WHERE layer ORDER BY created_at", "");

    for (guint i = 0; rows != NULL && i < rows->len; i++)
        croft_merger_add(merger, croft_vardict_text(rows->pdata[i], "id"));
    return rows != NULL;
}
