/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/saved-memory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "machine/node/devices.h"
#include "machine/node/hardware.h"
#include "machine/node/headroom.h"
#include "machine/node/pages.h"

#define CAPTURE_ATTEMPTS 8
#define PRECOPY_ABOVE_BYTES (64 * CROFT_MIB)
/* The kernel reads no more than this ahead for one request. */
#define PREFETCH_BYTES (2 * CROFT_MIB)

static int open_part(CroftStoreItem *memory, const char *name, int flags, GError **error)
{
    g_autofree char *path = g_build_filename(memory->directory, name, NULL);

    return croft_file_open(path, flags, 0600, error);
}

static GBytes *read_devices(CroftStoreItem *memory, GError **error)
{
    g_autofree char *path = g_build_filename(memory->directory, "devices", NULL);

    return croft_devices_read(path, error);
}

static gboolean write_devices(CroftStoreItem *memory, GBytes *devices, GError **error)
{
    croft_autofd int fd = open_part(memory, "devices", O_WRONLY | O_CREAT | O_TRUNC, error);

    return fd >= 0 && croft_fd_write_at(fd, g_bytes_get_data(devices, NULL),
                                        g_bytes_get_size(devices), 0, error);
}

static gboolean locate(CroftMachine *machine, CroftPageLocation *location, GError **error)
{
    if (!croft_machine_is_alive(machine))
        return croft_fail(error, CROFT_ERROR_INTERRUPTED, "The virtual machine has ended");
    return croft_pages_locate(machine->pid, machine->size.memory, machine->base_id != NULL,
                              location, error);
}

typedef gboolean (*SinkFunc)(GArray *runs, const CroftPageLocation *from, const CroftSize *size,
                             gpointer target, GError **error);

/*
 * QEMU goes on delivering the channel's input to a paused guest's memory. The device state moves
 * with each delivery, so if it is the same after the copy as before, the pages belong to it. The
 * guest offers no new buffers meanwhile, so the deliveries soon stop.
 */
static GBytes *capture(CroftMachine *machine, SinkFunc sink, gpointer target, GError **error)
{
    g_autoptr(GBytes) before = NULL;
    CroftPageLocation from = {0};

    if (!locate(machine, &from, error) || (before = croft_devices_save(machine, error)) == NULL)
        return NULL;
    for (int attempt = 0; attempt < CAPTURE_ATTEMPTS; attempt++) {
        g_autoptr(GArray) runs = croft_pages_find_changed(&from, machine->size.memory, error);
        g_autoptr(GBytes) after = NULL;

        if (runs == NULL || !sink(runs, &from, &machine->size, target, error) ||
            (after = croft_devices_save(machine, error)) == NULL)
            return NULL;
        if (g_bytes_equal(before, after))
            return g_steal_pointer(&after);
        g_bytes_unref(before);
        before = g_steal_pointer(&after);
    }
    croft_fail(error, CROFT_ERROR_INTERNAL, "The paused guest's devices do not come to rest");
    return NULL;
}

static gboolean sink_to_machine(GArray *runs, const CroftPageLocation *from, const CroftSize *size,
                                gpointer blank, GError **error)
{
    CroftPageLocation to = {0};

    return locate(blank, &to, error) && croft_pages_copy(runs, from, &to, error);
}

static gboolean sink_to_item(GArray *runs, const CroftPageLocation *from, const CroftSize *size,
                             gpointer target, GError **error)
{
    CroftStoreItem *memory = target;
    croft_autofd int fd = open_part(memory, memory->parent != NULL ? "pages" : "ram",
                                    O_WRONLY | O_CREAT | O_TRUNC, error);
    CroftPageLocation to = {CROFT_PAGES_SPARSE, .fd = fd};

    if (fd < 0)
        return FALSE;
    if (memory->parent == NULL && ftruncate(fd, size->memory) < 0)
        return croft_fail_errno(error, "Cannot save the guest's memory");
    return (memory->parent == NULL ||
            croft_pages_write_index(fd, runs, size->memory, &to, error)) &&
           croft_pages_copy(runs, from, &to, error);
}

CroftStoreItem *croft_memory_prepare(CroftMachine *machine, GError **error)
{
    CroftStoreItem *memory =
        croft_store_create_memory(machine->host->store, machine->base_id, error);

    if (memory != NULL)
        memory->properties = g_variant_ref(machine->needs);
    return memory;
}

gboolean croft_memory_save(CroftMachine *machine, CroftStoreItem *memory, GError **error)
{
    g_autoptr(GBytes) devices = capture(machine, sink_to_item, memory, error);

    if (devices != NULL && write_devices(memory, devices, error))
        return TRUE;
    g_prefix_error(error, "The memory was not saved: ");
    return FALSE;
}

gboolean croft_memory_precopy(CroftMachine *source, CroftMachine *blank, GError **error)
{
    g_autoptr(GArray) runs = NULL;
    CroftPageLocation from = {0};

    /* Changed pages are part of this figure, which is far quicker to get than their list. */
    if (croft_headroom_used_by(source) <= PRECOPY_ABOVE_BYTES)
        return TRUE;
    return locate(source, &from, error) &&
           (runs = croft_pages_find_changed(&from, source->size.memory, error)) != NULL &&
           (croft_runs_length(runs) <= PRECOPY_ABOVE_BYTES ||
            sink_to_machine(runs, &from, &source->size, blank, error));
}

GBytes *croft_memory_copy(CroftMachine *source, CroftMachine *blank, GError **error)
{
    return capture(source, sink_to_machine, blank, error);
}

gboolean croft_memory_make_durable(CroftStoreItem **memory, const CroftSize *size, GError **error)
{
    g_autofree char *cpus = g_strdup_printf("%" G_GINT64_FORMAT, size->cpus);
    g_autofree char *bytes = g_strdup_printf("%" G_GINT64_FORMAT, size->memory);
    GVariantBuilder properties = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    const char *name, *value;
    GVariantIter iter;

    g_variant_iter_init(&iter, (*memory)->properties);
    while (g_variant_iter_next(&iter, "{&s&s}", &name, &value)) {
        if (!g_str_equal(name, "cpus") && !g_str_equal(name, "memory"))
            g_variant_builder_add(&properties, "{ss}", name, value);
    }
    g_variant_builder_add(&properties, "{ss}", "cpus", cpus);
    g_variant_builder_add(&properties, "{ss}", "memory", bytes);
    return croft_item_seal(memory, g_variant_builder_end(&properties), error);
}

gboolean croft_memory_fits_host(CroftStoreItem *memory)
{
    return croft_hardware_meets(croft_hardware(), memory->properties);
}

static gint64 size_of_part(CroftStoreItem *memory, const char *name)
{
    croft_autofd int fd = open_part(memory, name, O_RDONLY, NULL);
    struct stat file;

    return fd >= 0 && fstat(fd, &file) == 0 ? file.st_size : 0;
}

CroftStoreItem *croft_memory_get_base(CroftStoreItem *memory, const CroftSize *size, GError **error)
{
    g_autoptr(CroftStoreItem) base = memory->parent != NULL
                                         ? croft_store_get(memory->store, memory->parent, error)
                                         : croft_item_ref(memory);

    if (base != NULL && size_of_part(base, "ram") != size->memory) {
        croft_fail(error, CROFT_ERROR_INTERNAL, "The saved memory in %s is missing or cut short",
                   base->directory);
        return NULL;
    }
    return g_steal_pointer(&base);
}

gint64 croft_memory_get_changed_bytes(CroftStoreItem *memory)
{
    return size_of_part(memory, "pages");
}

static gboolean copy_saved_pages(CroftStoreItem *memory, const CroftSize *size,
                                 const CroftPageLocation *to, GError **error)
{
    croft_autofd int fd = open_part(memory, "pages", O_RDONLY, error);
    CroftPageLocation from = {0};
    g_autoptr(GArray) runs =
        fd >= 0 ? croft_pages_read_index(fd, size->memory, &from, error) : NULL;

    return runs != NULL && croft_pages_copy(runs, &from, to, error);
}

gboolean croft_memory_load(CroftStoreItem *memory, CroftMachine *blank, GError **error)
{
    g_autoptr(GBytes) devices = read_devices(memory, error);
    CroftPageLocation to = {0};

    return devices != NULL &&
           (memory->parent == NULL ||
            (locate(blank, &to, error) && copy_saved_pages(memory, &blank->size, &to, error))) &&
           croft_devices_load(blank, devices, error);
}

gboolean croft_memory_flatten(CroftStoreItem **memory, const CroftSize *size, GError **error)
{
    if ((*memory)->parent == NULL)
        return TRUE;

    g_autoptr(CroftStoreItem) base = NULL, flat = NULL;
    g_autoptr(GBytes) devices = NULL;
    croft_autofd int from = -1, to = -1;
    if ((base = croft_memory_get_base(*memory, size, error)) == NULL ||
        (devices = read_devices(*memory, error)) == NULL ||
        (flat = croft_store_create_memory(base->store, NULL, error)) == NULL ||
        (from = open_part(base, "ram", O_RDONLY, error)) < 0 ||
        (to = open_part(flat, "ram", O_WRONLY | O_CREAT, error)) < 0)
        return FALSE;

    CroftPageLocation location = {CROFT_PAGES_FLAT, .fd = to};
    if (!croft_fd_copy(from, to, error) || !copy_saved_pages(*memory, size, &location, error) ||
        !write_devices(flat, devices, error))
        return FALSE;
    flat->properties = g_variant_ref((*memory)->properties);
    croft_item_unref(*memory);
    *memory = g_steal_pointer(&flat);
    return TRUE;
}

void croft_memory_prefetch(CroftStoreItem *memory)
{
    croft_autofd int fd = open_part(memory, "ram", O_RDONLY, NULL);

    /* Holes are passed over, or they would fill the cache with zeros. */
    for (off_t start, end = 0; fd >= 0 && (start = lseek(fd, end, SEEK_DATA)) >= 0;) {
        if ((end = lseek(fd, start, SEEK_HOLE)) < 0)
            break;
        for (; start < end; start += PREFETCH_BYTES)
            posix_fadvise(fd, start, MIN(end - start, PREFETCH_BYTES), POSIX_FADV_WILLNEED);
    }
}
