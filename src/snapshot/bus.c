/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/bus.h"

#include "common/file.h"
#include "common/options.h"
#include "dbus/interfaces.h"
#include "snapshot/disk.h"
#include "snapshot/image-import.h"
#include "snapshot/image.h"
#include "snapshot/initrd.h"
#include "snapshot/item.h"
#include "snapshot/memory.h"
#include "snapshot/merge.h"
#include "snapshot/read-disk.h"
#include "snapshot/replica.h"
#include "snapshot/signature.h"
#include "snapshot/transfer.h"

#define OBJECT_PATH "/org/croft/Snapshot1"
#define INTERFACE CROFT_SNAPSHOT_BUS_NAME ".Manager"

typedef GVariant *(*Handler)(CroftSnapshotBus *bus, CroftCall *call, GError **error);

/* Takes @opened, which may be NULL. */
static GVariant *reply_item(CroftItem *opened)
{
    g_autoptr(CroftItem) item = opened;

    return item != NULL ? g_variant_new("(@a{sv})", croft_item_describe(item)) : NULL;
}

static GVariant *reply_if(gboolean done)
{
    return done ? croft_call_reply_nothing() : NULL;
}

static GVariant *announce_images(CroftSnapshotBus *bus, GVariant *reply)
{
    if (reply != NULL)
        g_dbus_connection_emit_signal(croft_service_bus(bus->service), NULL, OBJECT_PATH, INTERFACE,
                                      "ImagesChanged", NULL, NULL);
    return reply;
}

static GVariant *import_image(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    g_autoptr(GVariant) options = NULL;
    const char *name, *kernel = NULL;
    const CroftOption known[] = {{"kernel", CROFT_OPTION_STRING, &kernel}, {NULL}};
    gint32 handle;

    g_variant_get(call->parameters, "(&sh@a{sv})", &name, &handle, &options);

    croft_autofd int archive = croft_call_get_fd(call, handle, error);
    if (archive < 0 || !croft_options_parse(options, known, error))
        return NULL;
    return announce_images(
        bus, reply_item(croft_image_import(bus->store, name, archive, kernel, error)));
}

static GVariant *find_layers(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    g_autofree const char **diff_ids = NULL;
    const char *holder, *scope;
    guint count = 0;

    g_variant_get(call->parameters, "(&s&s^a&s)", &holder, &scope, &diff_ids);

    g_autoptr(CroftItem) item =
        croft_image_find_layers(bus->store, holder, scope, diff_ids, &count, error);
    return item != NULL ? g_variant_new("(@a{sv}x)", croft_item_describe(item), (gint64)count)
                        : NULL;
}

static GVariant *add_image(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    g_autoptr(GVariant) options = NULL;
    const char *holder, *scope;
    gint64 max_bytes = G_MAXINT64;
    const CroftOption known[] = {{"maxBytes", CROFT_OPTION_INTEGER, &max_bytes, 0, G_MAXINT64},
                                 {NULL}};
    gint32 handle;

    g_variant_get(call->parameters, "(&s&sh@a{sv})", &holder, &scope, &handle, &options);

    croft_autofd int archive = croft_call_get_fd(call, handle, error);
    if (archive < 0 || !croft_options_parse(options, known, error))
        return NULL;
    return reply_item(croft_image_add(bus->store, holder, scope, archive, max_bytes, error));
}

static GVariant *measure(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    g_autofree const char **ids = NULL;
    gint64 bytes;

    g_variant_get(call->parameters, "(^a&s)", &ids);
    return croft_items_measure(bus->store, ids, &bytes, error) ? g_variant_new("(x)", bytes) : NULL;
}

static GVariant *list_images(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    g_autoptr(GPtrArray) images = croft_images_list(bus->store, error);
    GVariantBuilder list;

    if (images == NULL)
        return NULL;
    g_variant_builder_init(&list, G_VARIANT_TYPE("aa{sv}"));
    for (guint i = 0; i < images->len; i++)
        g_variant_builder_add_value(&list, croft_item_describe(images->pdata[i]));
    return g_variant_new("(aa{sv})", &list);
}

static GVariant *remove_image(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *name;

    g_variant_get(call->parameters, "(&s)", &name);
    return announce_images(bus, reply_if(croft_image_remove(bus->store, name, error)));
}

static GVariant *describe(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *id;

    g_variant_get(call->parameters, "(&s)", &id);
    return reply_item(croft_item_open(bus->store, id, CROFT_KIND_ANY, error));
}

static GVariant *get_boot_files(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *id;

    g_variant_get(call->parameters, "(&s)", &id);

    g_autoptr(CroftItem) item = croft_item_open(bus->store, id, CROFT_KIND_BOOTABLE, error);
    if (item == NULL)
        return NULL;

    g_autoptr(CroftItem) image =
        croft_item_open_locked(bus->store, croft_item_kernel(item)->id, CROFT_KIND_IMAGE, error);
    g_autofree char *initrd = image != NULL ? croft_initrd_ensure(image, error) : NULL;
    if (initrd == NULL)
        return NULL;

    g_autofree char *kernel = croft_item_path(image, CROFT_FILE_KERNEL);
    return g_variant_new("(ss)", kernel, initrd);
}

static GVariant *create_disk(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *holder, *parent;
    gint64 size;

    g_variant_get(call->parameters, "(&s&sx)", &holder, &parent, &size);
    return reply_item(croft_disk_create(bus->store, holder, parent, size, error));
}

static GVariant *copy_disk(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *source, *target;

    g_variant_get(call->parameters, "(&s&s)", &source, &target);
    return reply_if(croft_disk_copy(bus->store, source, target, error));
}

static GVariant *grow_disk(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *id;
    gint64 size;

    g_variant_get(call->parameters, "(&sx)", &id, &size);
    return reply_if(croft_disk_grow(bus->store, id, size, error));
}

static GVariant *create_memory(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *holder, *parent;

    g_variant_get(call->parameters, "(&s&s)", &holder, &parent);
    return reply_item(croft_memory_create(bus->store, holder, parent, error));
}

static GVariant *seal(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    g_autoptr(GVariant) properties = NULL;
    const char *id;

    g_variant_get(call->parameters, "(&s@a{ss})", &id, &properties);

    g_autoptr(CroftItem) item =
        croft_item_open_locked(bus->store, id, CROFT_KIND_DISK | CROFT_KIND_MEMORY, error);
    if (item == NULL)
        return NULL;
    /* A caller whose reply was lost may ask again. */
    if (!item->sealed &&
        !(item->kind == CROFT_KIND_DISK ? croft_disk_seal(item, error)
                                        : croft_memory_seal(item, properties, error)))
        return NULL;
    return reply_item(croft_item_open(bus->store, id, CROFT_KIND_ANY, error));
}

static GVariant *cover_disk(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *holder, *id;

    g_variant_get(call->parameters, "(&s&s)", &holder, &id);
    return reply_item(croft_disk_cover(bus->store, holder, id, error));
}

static GVariant *seal_layer(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *id;

    g_variant_get(call->parameters, "(&s)", &id);

    g_autoptr(CroftItem) disk = croft_item_open_locked(bus->store, id, CROFT_KIND_DISK, error);
    if (disk == NULL || (!disk->sealed && !croft_disk_seal_layer(disk, error)))
        return NULL;
    croft_merger_add(bus->merger, id);
    return croft_call_reply_nothing();
}

static GVariant *merge_disk(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *id;

    g_variant_get(call->parameters, "(&s)", &id);
    return reply_if(croft_merge_unshared(bus->store, id, error));
}

static GVariant *set_holds(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    g_autoptr(GVariant) holds = NULL;
    const char *prefix;

    g_variant_get(call->parameters, "(&s@a(ss))", &prefix, &holds);
    return reply_if(croft_store_set_holds(bus->store, prefix, holds, error));
}

static GVariant *collect(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    gint64 items, bytes;

    if (!croft_collector_run(bus->collector, &items, &bytes, error) ||
        !croft_merger_add_all(bus->merger, error))
        return NULL;
    return g_variant_new("(xx)", items, bytes);
}

static GVariant *export(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    g_autoptr(GVariant) notes = NULL;
    const char *disk, *memory;
    gint32 handle;

    g_variant_get(call->parameters, "(&s&s@a{ss}h)", &disk, &memory, &notes, &handle);

    croft_autofd int archive = croft_call_get_fd(call, handle, error);
    return reply_if(archive >= 0 &&
                    croft_transfer_export(bus->store, disk, memory, notes, archive, error));
}

static GVariant *import(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *holder;
    gint32 handle;
    gboolean trusted;

    g_variant_get(call->parameters, "(&shb)", &holder, &handle, &trusted);

    croft_autofd int archive = croft_call_get_fd(call, handle, error);
    GVariant *result =
        archive >= 0 ? croft_transfer_import(bus->store, holder, archive, trusted, error) : NULL;
    return result != NULL ? g_variant_new("(@a{sv})", result) : NULL;
}

static GVariant *read_disk(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *id, *operation, *path, *user;

    g_variant_get(call->parameters, "(&s&s^&ay&s)", &id, &operation, &path, &user);

    int stream = croft_read_disk_start(bus->store, id, operation, path, user, error);
    return stream >= 0 ? croft_call_reply_fd(call, stream) : NULL;
}

static GVariant *name_image(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *name, *id;

    g_variant_get(call->parameters, "(&s&s)", &name, &id);
    return announce_images(bus, reply_if(croft_image_set_name(bus->store, id, name, error)));
}

static GVariant *hold_item(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *holder, *id;

    g_variant_get(call->parameters, "(&s&s)", &holder, &id);

    g_autoptr(CroftItem) item = croft_item_open(bus->store, id, CROFT_KIND_ANY, error);
    return item != NULL && croft_holder_check(holder, error) && croft_item_hold(item, holder, error)
               ? reply_item(g_steal_pointer(&item))
               : NULL;
}

static GVariant *write_item(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *id;
    gint32 handle;

    g_variant_get(call->parameters, "(&sh)", &id, &handle);

    croft_autofd int fd = croft_call_get_fd(call, handle, error);
    g_autoptr(CroftItem) item = fd >= 0 ? croft_replica_open(bus->store, id, error) : NULL;
    return item != NULL && croft_replica_write(item, fd, bus->stopping, error)
               ? reply_item(g_steal_pointer(&item))
               : NULL;
}

static GVariant *open_item(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *id;

    g_variant_get(call->parameters, "(&s)", &id);

    CroftItem *item = croft_replica_open(bus->store, id, error);
    if (item == NULL)
        return NULL;

    g_autoptr(GVariant) description = g_variant_ref_sink(croft_item_describe(item));
    int stream = croft_replica_serve(item, bus->service, bus->stopping, error);
    if (stream < 0)
        return NULL;

    g_autoptr(GVariant) reply = g_variant_ref_sink(croft_call_reply_fd(call, stream));
    g_autoptr(GVariant) handle = g_variant_get_child_value(reply, 0);
    return g_variant_new("(@a{sv}@h)", description, handle);
}

static GVariant *read_item(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *holder, *id;
    gint32 handle;

    g_variant_get(call->parameters, "(&s&sh)", &holder, &id, &handle);

    croft_autofd int fd = croft_call_get_fd(call, handle, error);
    return fd >= 0
               ? reply_item(croft_replica_read(bus->store, holder, id, fd, bus->stopping, error))
               : NULL;
}

static GVariant *set_cluster_key(CroftSnapshotBus *bus, CroftCall *call, GError **error)
{
    const char *secret;

    g_variant_get(call->parameters, "(&s)", &secret);
    return reply_if(croft_signature_set_cluster_key(bus->store, secret, error));
}

static const struct {
    const char *name;
    Handler handler;
} methods[] = {
    {"ImportImage", import_image},
    {"FindLayers", find_layers},
    {"AddImage", add_image},
    {"Measure", measure},
    {"ListImages", list_images},
    {"RemoveImage", remove_image},
    {"Describe", describe},
    {"GetBootFiles", get_boot_files},
    {"CreateDisk", create_disk},
    {"CopyDisk", copy_disk},
    {"GrowDisk", grow_disk},
    {"CreateMemory", create_memory},
    {"Seal", seal},
    {"CoverDisk", cover_disk},
    {"SealLayer", seal_layer},
    {"MergeDisk", merge_disk},
    {"SetHolds", set_holds},
    {"Collect", collect},
    {"Export", export},
    {"Import", import},
    {"ReadDisk", read_disk},
    {"NameImage", name_image},
    {"HoldItem", hold_item},
    {"WriteItem", write_item},
    {"OpenItem", open_item},
    {"ReadItem", read_item},
    {"SetClusterKey", set_cluster_key},
};

static GVariant *answer(CroftCall *call, gpointer bus, GError **error)
{
    const char *name = g_dbus_method_invocation_get_method_name(call->invocation);

    for (gsize i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (g_str_equal(methods[i].name, name))
            return methods[i].handler(bus, call, error);
    }
    croft_fail(error, CROFT_ERROR_INTERNAL, "%s has no handler", name);
    return NULL;
}

static void on_call(GDBusConnection *connection, const char *sender, const char *path,
                    const char *interface, const char *method, GVariant *parameters,
                    GDBusMethodInvocation *invocation, gpointer data)
{
    CroftSnapshotBus *bus = data;

    croft_service_dispatch(bus->service, invocation, answer, bus);
}

gboolean croft_snapshot_bus_export(CroftSnapshotBus *bus, GError **error)
{
    static const GDBusInterfaceVTable vtable = {on_call};

    return g_dbus_connection_register_object(
               croft_service_bus(bus->service), OBJECT_PATH,
               (GDBusInterfaceInfo *)&croft_snapshot1_manager_interface, &vtable, bus, NULL,
               error) != 0;
}
