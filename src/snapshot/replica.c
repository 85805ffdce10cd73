/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/replica.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/names.h"
#include "job/item-stream.h"
#include "snapshot/initrd.h"
#include "snapshot/item.h"
#include "snapshot/memory.h"
#include "snapshot/task.h"

#define POLL_MS 200

CroftItem *croft_replica_open(CroftStore *store, const char *id, GError **error)
{
    g_autoptr(CroftItem) item = croft_item_open(store, id, CROFT_KIND_ANY, error);

    if (item == NULL ||
        (item->kind != CROFT_KIND_DISK && !croft_item_check_sealed(item, TRUE, error)) ||
        (item->parent != NULL && !croft_item_check_sealed(item->parent, TRUE, error)))
        return NULL;
    return g_steal_pointer(&item);
}

static GVariant *make_facts(const CroftItem *item)
{
    GVariantBuilder facts = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&facts, "id", item->id);
    croft_vardict_add_text(&facts, "kind", croft_kind_name(item->kind));
    croft_vardict_add_text(&facts, "parent", item->parent != NULL ? item->parent->id : NULL);
    croft_vardict_add_text(&facts, "image", item->image);
    croft_vardict_add_text(&facts, "scope", item->scope);
    /* An owner's scope may be another owner's on the next host, who must not find these layers. */
    if (g_strcmp0(item->scope, CROFT_ADMINISTRATOR_SCOPE) == 0)
        croft_vardict_add_text(&facts, "key", item->key);
    croft_vardict_add_number(&facts, "size", item->size);
    croft_vardict_add_number(&facts, "createdAt", item->created_at);
    croft_vardict_add_flag(&facts, "sealed", item->sealed);
    croft_vardict_add_flag(&facts, "layer", item->layer);
    if (item->properties != NULL)
        g_variant_builder_add(&facts, "{sv}", "properties", item->properties);
    return g_variant_builder_end(&facts);
}

/*
 * A merge may have replaced a disk's file since the item was opened. The new file reads the same
 * over the old parent.
 */
static gboolean write_file(CroftItemStream *stream, const CroftItem *item, const char *name,
                           GError **error)
{
    g_autofree char *path = croft_item_path(item, name);
    croft_autofd int fd = croft_file_open(path, O_RDONLY, 0, error);
    struct stat before, after;

    if (fd < 0)
        return FALSE;
    if (fstat(fd, &before) < 0)
        return croft_fail_errno(error, "Cannot read %s", path);
    if (!croft_item_stream_write_file(stream, name, fd, error))
        return FALSE;
    return (fstat(fd, &after) == 0 &&
            memcmp(&before.st_mtim, &after.st_mtim, sizeof after.st_mtim) == 0) ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("The disk was written to while it was being copied"));
}

gboolean croft_replica_write(const CroftItem *item, int fd, GCancellable *stopping, GError **error)
{
    g_autoptr(CroftItemStream) stream = croft_item_stream_new(fd, stopping);
    g_auto(GStrv) names = croft_memory_list(item, error);

    if (names == NULL || !croft_item_stream_write_facts(stream, make_facts(item), error))
        return FALSE;
    for (char **name = names; *name != NULL; name++) {
        /* Each host makes initrds with its own agent. */
        if (!g_str_has_prefix(*name, CROFT_INITRD_PREFIX) &&
            !g_str_equal(*name, CROFT_SCRATCH_NAME) && !write_file(stream, item, *name, error))
            return FALSE;
    }
    return croft_item_stream_write_end(stream, error);
}

typedef struct {
    CroftItem *item;
    CroftService *service;
    GCancellable *stopping;
    int socket;
} Sender;

static gpointer run_sender(gpointer data)
{
    g_autofree Sender *sender = data;
    g_autoptr(GError) error = NULL;

    if (croft_replica_write(sender->item, sender->socket, sender->stopping, &error)) {
        /* The reader may still be fetching the ancestors, which stay while the item is open. */
        shutdown(sender->socket, SHUT_WR);
        while (!g_cancellable_is_cancelled(sender->stopping) &&
               poll(&(struct pollfd){sender->socket, POLLIN}, 1, POLL_MS) <= 0)
            continue;
    } else {
        g_message("Item %s was not copied: %s", sender->item->id, error->message);
    }
    croft_fd_clear(&sender->socket);
    croft_item_close(sender->item);
    croft_service_release(sender->service);
    return NULL;
}

int croft_replica_serve(CroftItem *item, CroftService *service, GCancellable *stopping,
                        GError **error)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        croft_fail_errno(error, "Cannot make a socket");
        croft_item_close(item);
        return -1;
    }

    Sender sender = {item, service, stopping, pair[1]};
    croft_service_hold(service);
    g_thread_unref(g_thread_new("replica", run_sender, g_memdup2(&sender, sizeof sender)));
    return pair[0];
}

static GVariant *read_properties(GVariant *facts)
{
    g_autoptr(GVariant) given = g_variant_lookup_value(facts, "properties", G_VARIANT_TYPE_VARDICT);
    GVariantBuilder properties = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    const char *name;
    GVariant *value;
    GVariantIter iter;

    if (given == NULL)
        return NULL;
    for (g_variant_iter_init(&iter, given); g_variant_iter_loop(&iter, "{&sv}", &name, &value);) {
        if (g_variant_is_of_type(value, G_VARIANT_TYPE_STRING))
            g_variant_builder_add(&properties, "{s@s}", name, value);
    }
    return g_variant_ref_sink(g_variant_builder_end(&properties));
}

static gboolean apply_facts(CroftItem *item, GVariant *facts, const char *id, GError **error)
{
    const char *kind = croft_vardict_text(facts, "kind");
    const char *parent = croft_vardict_text(facts, "parent");
    gboolean is_same = g_strcmp0(croft_vardict_text(facts, "id"), id) == 0;

    while (item->kind != 0 && g_strcmp0(croft_kind_name(item->kind), kind) != 0)
        item->kind >>= 1;
    item->image = g_strdup(croft_vardict_text(facts, "image"));
    item->scope = g_strdup(croft_vardict_text(facts, "scope"));
    item->key = g_strdup(croft_vardict_text(facts, "key"));
    item->properties = read_properties(facts);
    item->size = croft_vardict_number(facts, "size");
    item->created_at = croft_vardict_number(facts, "createdAt");
    g_variant_lookup(facts, "sealed", "b", &item->sealed);
    g_variant_lookup(facts, "layer", "b", &item->layer);
    if (item->kind == 0 || !croft_id_is_valid(id) || item->sealed != is_same ||
        (item->kind == CROFT_KIND_DISK ? parent == NULL : !item->sealed) ||
        (item->kind == CROFT_KIND_IMAGE && item->image == NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A copy is not of the item that was asked for"));
    if (parent == NULL)
        return TRUE;
    item->parent =
        croft_item_open(item->store, parent,
                        item->kind == CROFT_KIND_MEMORY ? item->kind : CROFT_KIND_BOOTABLE, error);
    return item->parent != NULL && croft_item_check_sealed(item->parent, TRUE, error);
}

static gboolean finish_files(const CroftItem *item, GError **error)
{
    if (item->sealed)
        return croft_memory_seal_files(item, error);

    g_autofree char *path = croft_item_disk_path(item);
    return (chmod(path, CROFT_MODE_UNSEALED) == 0 ||
            croft_fail_errno(error, "Cannot write %s", path)) &&
           croft_file_sync(path, error);
}

CroftItem *croft_replica_read(CroftStore *store, const char *holder, const char *id, int fd,
                              GCancellable *stopping, GError **error)
{
    g_autoptr(CroftItemStream) stream = croft_item_stream_new(fd, stopping);
    g_autoptr(CroftItem) item = NULL, known = NULL;
    g_autoptr(GVariant) facts = NULL;

    if (!croft_holder_check(holder, error) ||
        (facts = croft_item_stream_read_facts(stream, error)) == NULL ||
        (item = croft_item_begin(store, CROFT_KIND_MEMORY, error)) == NULL ||
        !apply_facts(item, facts, id, error) ||
        !croft_item_stream_read_files(stream, item->directory, croft_disk_reserve(), error) ||
        !finish_files(item, error))
        return NULL;

    G_GNUC_UNUSED g_autoptr(CroftStoreLock) lock = croft_store_lock(store, id);
    if (!croft_item_try_open(store, id, &known, error))
        return NULL;
    if (known != NULL && !(known->sealed && item->sealed)) {
        croft_fail(error, CROFT_ERROR_NAME_TAKEN, _("The store has an item %s already"), id);
        return NULL;
    }
    if (known != NULL)
        return croft_item_hold(known, holder, error) ? g_steal_pointer(&known) : NULL;
    if (croft_item_rename(item, id, error) &&
        croft_items_record((CroftItem *[]){item, NULL}, holder, error))
        return g_steal_pointer(&item);
    /* Its folder must go before the lock does. */
    g_clear_pointer(&item, croft_item_close);
    return NULL;
}
