/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/store.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "common/bus-names.h"
#include "common/file.h"
#include "common/image-name.h"
#include "common/names.h"
#include "common/paths.h"
#include "common/vardict.h"
#include "machine/base/peer.h"
#include "machine/records/instance.h"
#include "machine/records/resources.h"

struct CroftStoreClient {
    CroftHost *host;
    CroftPeer *peer;
    char *holder;
    /* Imports take long, so they hold their items under names that a sweep leaves alone. */
    char *import_prefix;

    /* Read-locked from an item's creation until it is pinned. A sweep takes the write lock. */
    GRWLock making;
    GPtrArray *last_held; /* under making */
    gboolean swept_once;  /* under making */

    GMutex lock; /* guards the fields below */
    GHashTable *pins;
    gboolean released;
    gboolean made;
    GVariant *images;
    guint images_version;
};

static void count_pin(CroftStoreClient *store, const char *id, int change)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    int pins = GPOINTER_TO_INT(g_hash_table_lookup(store->pins, id)) + change;

    if (pins > 0) {
        g_hash_table_insert(store->pins, g_strdup(id), GINT_TO_POINTER(pins));
    } else {
        g_hash_table_remove(store->pins, id);
        store->released = TRUE;
    }
}

/* Takes @description. */
static CroftStoreItem *item_new(CroftStoreClient *store, GVariant *description)
{
    CroftStoreItem *item = g_atomic_rc_box_new0(CroftStoreItem);

    item->store = store;
    item->description = description;
    item->id = croft_vardict_text(item->description, "id");
    item->parent = croft_vardict_text(item->description, "parent");
    item->directory = croft_vardict_text(item->description, "directory");
    item->size = croft_vardict_number(item->description, "size");
    item->disk_used = croft_vardict_number(item->description, "diskUsed");
    item->layers_used = croft_vardict_number(item->description, "layersUsed");
    g_variant_lookup(item->description, "sealed", "b", &item->sealed);
    g_variant_lookup(item->description, "layer", "b", &item->layer);
    g_variant_lookup(item->description, "parentSealed", "b", &item->parent_sealed);
    g_variant_lookup(item->description, "chain", "^a&s", &item->chain);
    item->properties = g_variant_lookup_value(description, "properties", G_VARIANT_TYPE("a{ss}"));
    count_pin(store, item->id, 1);
    return item;
}

static CroftStoreItem *call_for_item(CroftStoreClient *store, const char *method,
                                     GVariant *parameters, GError **error)
{
    GVariant *description = croft_peer_get(store->peer, method, parameters, "a{sv}", error);

    return description != NULL ? item_new(store, description) : NULL;
}

static void item_clear(gpointer data)
{
    CroftStoreItem *item = data;

    count_pin(item->store, item->id, -1);
    g_free(item->chain);
    g_clear_pointer(&item->properties, g_variant_unref);
    g_variant_unref(item->description);
}

CroftStoreItem *croft_item_ref(CroftStoreItem *item)
{
    return item != NULL ? g_atomic_rc_box_acquire(item) : NULL;
}

void croft_item_unref(CroftStoreItem *item)
{
    g_atomic_rc_box_release_full(item, item_clear);
}

CroftStoreClient *croft_store_new(CroftHost *host, GError **error)
{
    g_autofree CroftInstance *instance = croft_records_get_instance(host, error);
    CroftPeer *peer = instance != NULL ? croft_peer_new("croft-snapshotd", CROFT_SNAPSHOT_BUS_NAME,
                                                        G_MAXINT, error)
                                       : NULL;

    if (peer == NULL)
        return NULL;

    CroftStoreClient *store = g_new0(CroftStoreClient, 1);
    store->host = host;
    store->peer = peer;
    store->holder = g_strdup_printf("%s/machined", instance->id);
    store->import_prefix = g_strdup_printf("%s/import/", instance->id);
    store->last_held = g_ptr_array_new();
    store->pins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    store->made = store->released = TRUE;
    g_rw_lock_init(&store->making);
    g_mutex_init(&store->lock);
    return store;
}

void croft_store_free(CroftStoreClient *store)
{
    croft_peer_free(store->peer);
    g_free(store->holder);
    g_free(store->import_prefix);
    g_ptr_array_unref(store->last_held);
    g_hash_table_unref(store->pins);
    g_clear_pointer(&store->images, g_variant_unref);
    g_rw_lock_clear(&store->making);
    g_mutex_clear(&store->lock);
    g_free(store);
}

CroftStoreItem *croft_store_get(CroftStoreClient *store, const char *id, GError **error)
{
    return call_for_item(store, "Describe", g_variant_new("(s)", id), error);
}

static void note_making(CroftStoreClient *store)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);

    store->made = store->released = TRUE;
}

static CroftStoreItem *make(CroftStoreClient *store, const char *method, GVariant *parameters,
                            GError **error)
{
    g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(&store->making);

    note_making(store);
    return call_for_item(store, method, parameters, error);
}

CroftStoreItem *croft_store_create_disk(CroftStoreClient *store, const char *parent, gint64 size,
                                        GError **error)
{
    return make(store, "CreateDisk", g_variant_new("(ssx)", store->holder, parent, size), error);
}

CroftStoreItem *croft_store_create_memory(CroftStoreClient *store, const char *parent,
                                          GError **error)
{
    return make(store, "CreateMemory",
                g_variant_new("(ss)", store->holder, parent != NULL ? parent : ""), error);
}

gboolean croft_item_copy_disk(CroftStoreItem *source, CroftStoreItem *target, GError **error)
{
    return croft_peer_do(source->store->peer, "CopyDisk",
                         g_variant_new("(ss)", source->id, target->id), error);
}

gboolean croft_item_flush(CroftStoreItem *disk, GError **error)
{
    return croft_file_sync(disk->chain[0], error);
}

gint64 croft_item_measure(CroftStoreItem *disk)
{
    struct stat file;

    return stat(disk->chain[0], &file) == 0 ? file.st_blocks * S_BLKSIZE : disk->disk_used;
}

gboolean croft_store_has_reflinks(void)
{
    g_autofree char *folder = croft_path(CROFT_STATE_DIR "/store");
    croft_autofd int from = croft_file_open(folder, O_TMPFILE | O_RDWR, 0600, NULL);
    croft_autofd int to = croft_file_open(folder, O_TMPFILE | O_RDWR, 0600, NULL);

    return from >= 0 && to >= 0 && ioctl(to, FICLONE, from) == 0;
}

CroftStoreItem *croft_item_create_overlay(CroftStoreItem *disk, GError **error)
{
    return make(disk->store, "CoverDisk", g_variant_new("(ss)", disk->store->holder, disk->id),
                error);
}

gboolean croft_store_merge_disk(CroftStoreClient *store, const char *id, GError **error)
{
    return croft_peer_do(store->peer, "MergeDisk", g_variant_new("(s)", id), error);
}

static gboolean replace(CroftStoreItem **item, CroftStoreItem *newer)
{
    if (newer == NULL)
        return FALSE;
    croft_item_unref(*item);
    *item = newer;
    return TRUE;
}

gboolean croft_item_seal(CroftStoreItem **item, GVariant *properties, GError **error)
{
    if (properties == NULL)
        properties = g_variant_new("a{ss}", NULL);
    return replace(item, call_for_item((*item)->store, "Seal",
                                       g_variant_new("(s@a{ss})", (*item)->id, properties), error));
}

gboolean croft_item_seal_parent(CroftStoreItem **disk, GError **error)
{
    CroftStoreClient *store = (*disk)->store;

    return croft_peer_do(store->peer, "SealLayer", g_variant_new("(s)", (*disk)->parent), error) &&
           replace(disk, croft_store_get(store, (*disk)->id, error));
}

gboolean croft_item_grow(CroftStoreItem **item, gint64 size, GError **error)
{
    CroftStoreClient *store = (*item)->store;

    return croft_peer_do(store->peer, "GrowDisk", g_variant_new("(sx)", (*item)->id, size),
                         error) &&
           replace(item, croft_store_get(store, (*item)->id, error));
}

gboolean croft_store_get_boot_files(CroftStoreClient *store, const char *id, char **kernel,
                                    char **initrd, GError **error)
{
    g_autoptr(GVariant) reply =
        croft_peer_call(store->peer, "GetBootFiles", g_variant_new("(s)", id), "(ss)", error);

    if (reply != NULL)
        g_variant_get(reply, "(ss)", kernel, initrd);
    return reply != NULL;
}

GVariant *croft_store_list_images(CroftStoreClient *store, GError **error)
{
    g_mutex_lock(&store->lock);
    GVariant *images = store->images != NULL ? g_variant_ref(store->images) : NULL;
    guint version = store->images_version;
    g_mutex_unlock(&store->lock);
    if (images != NULL)
        return images;

    images = croft_peer_get(store->peer, "ListImages", NULL, "aa{sv}", error);
    if (images == NULL)
        return NULL;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    if (store->images == NULL && version == store->images_version)
        store->images = g_variant_ref(images);
    return images;
}

GVariant *croft_store_find_image(CroftStoreClient *store, const char *name, GError **error)
{
    g_autofree char *key = croft_image_name_key(name);

    for (int attempt = 0; attempt < 2; attempt++) {
        g_autoptr(GVariant) images = croft_store_list_images(store, error);

        if (images == NULL)
            return NULL;
        for (gsize i = 0; i < g_variant_n_children(images); i++) {
            g_autoptr(GVariant) image = g_variant_get_child_value(images, i);
            g_autofree char *its_key = croft_image_name_key(croft_vardict_text(image, "name"));

            if (g_str_equal(its_key, key))
                return g_steal_pointer(&image);
        }
        croft_store_forget_images(store);
    }

    g_autofree char *quoted = croft_quote(name);
    croft_fail(error, CROFT_ERROR_NOT_FOUND,
               _("There is no image %s: an administrator adds one with \"croftctl image build\""),
               quoted);
    return NULL;
}

void croft_store_forget_images(CroftStoreClient *store)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);

    g_clear_pointer(&store->images, g_variant_unref);
    store->images_version++;
}

gboolean croft_store_export(CroftStoreItem *disk, CroftStoreItem *memory, GVariant *notes,
                            int archive, GError **error)
{
    GVariant *parameters =
        g_variant_new("(ss@a{ss}h)", disk->id, memory != NULL ? memory->id : "", notes, 0);
    g_autoptr(GVariant) reply =
        croft_peer_call_once(disk->store->peer, "Export", parameters, "()", archive, NULL, error);

    return reply != NULL;
}

static gboolean release_holds(CroftStoreClient *store, const char *prefix, GError **error)
{
    return croft_peer_do(store->peer, "SetHolds", g_variant_new("(sa(ss))", prefix, NULL), error);
}

/* For a call that takes long. The first sweep clears what earlier ones left, so it comes first. */
static char *begin_import(CroftStoreClient *store, GError **error)
{
    g_autofree char *id = croft_id_new();

    return croft_store_sweep(store, error) ? g_strconcat(store->import_prefix, id, NULL) : NULL;
}

/* What is pinned by now stays. @error may be set already. */
static gboolean end_import(CroftStoreClient *store, const char *holder, gboolean done,
                           GError **error)
{
    note_making(store);
    done = done && croft_store_sweep(store, error);
    return release_holds(store, holder, done ? error : NULL) && done;
}

/* Takes the item that @reply starts with, unless that is NULL. */
static CroftStoreItem *end_import_of(CroftStoreClient *store, const char *holder, GVariant *reply,
                                     GError **error)
{
    g_autoptr(CroftStoreItem) item =
        reply != NULL ? item_new(store, g_variant_get_child_value(reply, 0)) : NULL;

    return end_import(store, holder, item != NULL, error) ? g_steal_pointer(&item) : NULL;
}

GVariant *croft_store_import(CroftStoreClient *store, int archive, gboolean trusted,
                             CroftStoreItem **disk, CroftStoreItem **memory, GError **error)
{
    g_autofree char *holder = begin_import(store, error);

    if (holder == NULL)
        return NULL;

    g_autoptr(GVariant) reply =
        croft_peer_call_once(store->peer, "Import", g_variant_new("(shb)", holder, 0, trusted),
                             "(a{sv})", archive, NULL, error);
    g_autoptr(GVariant) result = reply != NULL ? g_variant_get_child_value(reply, 0) : NULL;
    const char *memory_id = result != NULL ? croft_vardict_text(result, "memory") : NULL;
    gboolean done =
        result != NULL &&
        (*disk = croft_store_get(store, croft_vardict_text(result, "disk"), error)) != NULL &&
        (memory_id == NULL || (*memory = croft_store_get(store, memory_id, error)) != NULL);
    return end_import(store, holder, done, error) ? g_steal_pointer(&result) : NULL;
}

CroftStoreItem *croft_store_hold(CroftStoreClient *store, const char *id, GError **error)
{
    return make(store, "HoldItem", g_variant_new("(ss)", store->holder, id), error);
}

/* Takes @reply, which starts with an item or is NULL. */
static CroftStoreItem *item_from_reply(CroftStoreClient *store, GVariant *reply)
{
    g_autoptr(GVariant) taken = reply;

    return taken != NULL ? item_new(store, g_variant_get_child_value(taken, 0)) : NULL;
}

CroftStoreItem *croft_store_write_item(CroftStoreClient *store, const char *id, int fd,
                                       GError **error)
{
    return item_from_reply(store, croft_peer_call_once(store->peer, "WriteItem",
                                                       g_variant_new("(sh)", id, 0), "(a{sv})", fd,
                                                       NULL, error));
}

CroftStoreItem *croft_store_open_item(CroftStoreClient *store, const char *id, int *stream,
                                      GError **error)
{
    g_autoptr(GUnixFDList) fds = NULL;
    g_autoptr(CroftStoreItem) item = item_from_reply(
        store, croft_peer_call_once(store->peer, "OpenItem", g_variant_new("(s)", id), "(a{sv}h)",
                                    -1, &fds, error));

    return item != NULL && (*stream = g_unix_fd_list_get(fds, 0, error)) >= 0
               ? g_steal_pointer(&item)
               : NULL;
}

CroftStoreItem *croft_store_read_item(CroftStoreClient *store, const char *id, int fd,
                                      GError **error)
{
    g_autofree char *own = id != NULL ? g_strdup(id) : croft_id_new();

    /* Every later sweep then names it, so none has to wait for the transfer. */
    g_rw_lock_reader_lock(&store->making);
    count_pin(store, own, 1);
    g_rw_lock_reader_unlock(&store->making);

    CroftStoreItem *item =
        item_from_reply(store, croft_peer_call_once(store->peer, "ReadItem",
                                                    g_variant_new("(ssh)", store->holder, own, 0),
                                                    "(a{sv})", fd, NULL, error));
    count_pin(store, own, -1);
    note_making(store);
    return item;
}

gboolean croft_store_name_image(CroftStoreClient *store, const char *name, const char *id,
                                GError **error)
{
    gboolean done = croft_peer_do(store->peer, "NameImage", g_variant_new("(ss)", name, id), error);

    croft_store_forget_images(store);
    return done;
}

gboolean croft_store_set_cluster_key(CroftStoreClient *store, const char *secret, GError **error)
{
    return croft_peer_do(store->peer, "SetClusterKey", g_variant_new("(s)", secret), error);
}

CroftStoreItem *croft_store_find_layers(CroftStoreClient *store, const char *scope,
                                        GVariant *diff_ids, gint64 *count, GError **error)
{
    g_autofree char *holder = begin_import(store, error);

    if (holder == NULL)
        return NULL;

    g_autoptr(GVariant) reply =
        croft_peer_call(store->peer, "FindLayers",
                        g_variant_new("(ss@as)", holder, scope, diff_ids), "(a{sv}x)", error);
    if (reply != NULL)
        g_variant_get_child(reply, 1, "x", count);
    return end_import_of(store, holder, reply, error);
}

CroftStoreItem *croft_store_add_image(CroftStoreClient *store, const char *scope, int archive,
                                      gint64 bytes_max, GError **error)
{
    g_autofree char *holder = begin_import(store, error);

    if (holder == NULL)
        return NULL;

    g_autoptr(GVariant) reply = croft_peer_call_once(
        store->peer, "AddImage",
        g_variant_new_parsed("(%s, %s, handle 0, {'maxBytes': <%x>})", holder, scope, bytes_max),
        "(a{sv})", archive, NULL, error);
    return end_import_of(store, holder, reply, error);
}

gint64 croft_store_measure(CroftStoreClient *store, const char *const *ids, GError **error)
{
    g_autoptr(GVariant) bytes =
        croft_peer_get(store->peer, "Measure", g_variant_new("(^as)", ids), "x", error);

    return bytes != NULL ? g_variant_get_int64(bytes) : -1;
}

int croft_store_read_disk(CroftStoreClient *store, const char *id, const char *operation,
                          const char *path, const char *user, GError **error)
{
    g_autoptr(GUnixFDList) fds = NULL;
    g_autoptr(GVariant) reply = croft_peer_call_once(
        store->peer, "ReadDisk",
        g_variant_new("(ss^ays)", id, operation, path, user != NULL ? user : ""), "(h)", -1, &fds,
        error);

    return reply != NULL ? g_unix_fd_list_get(fds, 0, error) : -1;
}

void croft_store_note_release(CroftStoreClient *store)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);

    store->released = TRUE;
}

static int compare_ids(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Pins are locked meanwhile, so an item that moves between a pin and a record is not missed. */
static GPtrArray *list_held(CroftStoreClient *store, gboolean *made, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    g_auto(GStrv) recorded = croft_records_list_items(store->host, error);
    g_autoptr(GList) pinned = g_hash_table_get_keys(store->pins);

    if (recorded == NULL)
        return NULL;

    GPtrArray *held = g_ptr_array_new_with_free_func(g_free);
    for (GList *pin = pinned; pin != NULL; pin = pin->next)
        g_ptr_array_add(held, g_strdup(pin->data));
    for (char **id = recorded; *id != NULL; id++) {
        if (!g_hash_table_contains(store->pins, *id))
            g_ptr_array_add(held, g_strdup(*id));
    }
    g_ptr_array_sort(held, compare_ids);
    *made = store->made;
    store->made = store->released = FALSE;
    return held;
}

static gboolean are_same(GPtrArray *a, GPtrArray *b)
{
    for (guint i = 0; a->len == b->len && i < a->len; i++) {
        if (!g_str_equal(a->pdata[i], b->pdata[i]))
            return FALSE;
    }
    return a->len == b->len;
}

static gboolean send_holds(CroftStoreClient *store, GPtrArray *held, GError **error)
{
    GVariantBuilder holds = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ss)"));

    /* No power cut may bring back a record whose items are gone. */
    if (!croft_records_flush(store->host, error))
        return FALSE;
    for (guint i = 0; i < held->len; i++)
        g_variant_builder_add(&holds, "(ss)", store->holder, held->pdata[i]);
    return croft_peer_do(store->peer, "SetHolds",
                         g_variant_new("(s@a(ss))", store->holder, g_variant_builder_end(&holds)),
                         error) &&
           (store->swept_once || release_holds(store, store->import_prefix, error));
}

static gboolean has_released(CroftStoreClient *store)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);

    return store->released || !store->swept_once;
}

gboolean croft_store_sweep(CroftStoreClient *store, GError **error)
{
    g_autoptr(GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new(&store->making);
    gboolean made;

    if (!has_released(store))
        return TRUE;

    g_autoptr(GPtrArray) held = list_held(store, &made, error);
    if (held == NULL)
        return FALSE;
    if ((made || !are_same(held, store->last_held)) && !send_holds(store, held, error)) {
        note_making(store);
        return FALSE;
    }
    g_ptr_array_unref(store->last_held);
    store->last_held = g_steal_pointer(&held);
    store->swept_once = TRUE;
    return TRUE;
}

gboolean croft_store_collect(CroftStoreClient *store, gint64 *items, gint64 *bytes, GError **error)
{
    note_making(store);
    if (!croft_store_sweep(store, error))
        return FALSE;

    g_autoptr(GVariant) reply = croft_peer_call(store->peer, "Collect", NULL, "(xx)", error);
    if (reply != NULL)
        g_variant_get(reply, "(xx)", items, bytes);
    return reply != NULL;
}
