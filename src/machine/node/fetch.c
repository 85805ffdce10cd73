/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * An item's stream is opened before its parent is fetched, and read after. While it is open, its
 * host keeps the whole chain, whatever is deleted or merged there.
 */
#include "machine/node/fetch.h"

#include <sys/socket.h>

#include "common/file.h"
#include "machine/base/queue.h"
#include "machine/node/capacity.h"
#include "machine/node/machine.h"
#include "machine/records/copies.h"

/* Short, since what a fork or a snapshot shared holds its owner's data. */
#define KEPT_FOR G_TIME_SPAN_DAY
/* Far more than an image's disks, a sealed chain and a sandbox's layers together. */
#define DEPTH_MAX 128

/* Keeps what other sandboxes may stand on too, if @item is a sandbox's own. */
static void keep_base(CroftHost *host, CroftStoreItem *item)
{
    gboolean is_memory = item->chain == NULL;
    g_autoptr(GError) error = NULL;

    if (item->parent == NULL || (item->sealed && !is_memory))
        return;

    g_autoptr(CroftStoreItem) base = croft_store_get(host->store, item->parent, &error);
    while (base != NULL && base->layer) {
        g_autoptr(CroftStoreItem) layer = base;

        base = croft_store_get(host->store, layer->parent, &error);
    }
    if (base == NULL || !croft_records_keep_item(host, base->id, &error))
        g_message("The base of item %s is not kept: %s", item->id, error->message);
}

GVariant *croft_fetch_serve(CroftRemoteCall *call, GError **error)
{
    const char *id = "";

    g_variant_lookup(call->arguments, "id", "&s", &id);
    /* The QEMU of a sandbox that has just stopped may still write. */
    croft_machines_await_discarded(call->host, id);

    g_autoptr(CroftStoreItem) item =
        croft_store_open_item(call->host->store, id, &call->reply_stream, error);
    if (item == NULL)
        return NULL;
    keep_base(call->host, item);
    return g_variant_ref(item->description);
}

/* Succeeds with NULL if this host has no sealed item @id. */
static gboolean find_here(CroftHost *host, const char *id, CroftStoreItem **item, GError **error)
{
    g_autoptr(GError) failure = NULL;

    *item = croft_store_hold(host->store, id, &failure);
    if (*item != NULL && !(*item)->sealed)
        g_clear_pointer(item, croft_item_unref);
    if (failure == NULL || g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static void cut(GCancellable *exiting, gpointer stream)
{
    shutdown(GPOINTER_TO_INT(stream), SHUT_RDWR);
}

static CroftStoreItem *fetch(CroftHost *host, const char *source, const char *id, guint depth,
                             GError **error)
{
    g_autofree char *name = g_strconcat("fetch of ", id, NULL);
    g_autoptr(CroftLock) lock =
        croft_lock_acquire(host->queues, name, CROFT_PRIORITY_NORMAL, error);
    g_autoptr(CroftStoreItem) item = NULL, parent = NULL;
    croft_autofd int stream = -1;
    gboolean sealed = FALSE;

    if (lock == NULL || !find_here(host, id, &item, error) || item != NULL)
        return g_steal_pointer(&item);
    if (depth > DEPTH_MAX) {
        croft_fail(error, CROFT_ERROR_INTERNAL, "Item %s has too many ancestors", id);
        return NULL;
    }

    CroftRemoteRequest request = {CROFT_FETCH_OPERATION, g_variant_new_parsed("{'id': <%s>}", id),
                                  CROFT_REMOTE_NO_TIMEOUT, .reply_stream = &stream};
    g_autoptr(GVariant) facts = croft_remote_call(host, source, &request, error);
    if (facts == NULL)
        return NULL;

    const char *parent_id = croft_vardict_text(facts, "parent");
    if (parent_id != NULL && (parent = fetch(host, source, parent_id, depth + 1, error)) == NULL)
        return NULL;
    g_variant_lookup(facts, "sealed", "b", &sealed);

    gulong handler =
        g_cancellable_connect(host->exiting, G_CALLBACK(cut), GINT_TO_POINTER(stream), NULL);
    item = croft_store_read_item(host->store, sealed ? id : NULL, stream, error);
    g_cancellable_disconnect(host->exiting, handler);
    return g_steal_pointer(&item);
}

CroftStoreItem *croft_fetch_item(CroftHost *host, const char *source, const char *id,
                                 GError **error)
{
    CroftStoreItem *item = fetch(host, source, id, 0, error);

    if (item != NULL)
        keep_base(host, item);
    return item;
}

GTimeSpan croft_fetch_get_retention(CroftHost *host)
{
    return croft_capacity_check_disk(host, NULL) ? KEPT_FOR : 0;
}

gboolean croft_fetch_collect(CroftHost *host, GError **error)
{
    return croft_records_prune_kept_items(host, g_get_real_time() - croft_fetch_get_retention(host),
                                          error);
}
