/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/devices.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/vardict.h"
#include "machine/node/files.h"

#define LOAD_TIMEOUT (60 * G_TIME_SPAN_SECOND)
#define LOAD_POLL (1 * G_TIME_SPAN_MILLISECOND)

static gboolean command(CroftMachine *machine, const char *name, GVariant *arguments, int fd,
                        GError **error)
{
    g_autoptr(GVariant) reply = croft_hypervisor_monitor(machine->host->hypervisor, machine->id,
                                                         name, arguments, fd, error);

    return reply != NULL;
}

GBytes *croft_devices_read(const char *path, GError **error)
{
    croft_autofd int fd = croft_file_open(path, O_RDONLY, 0, error);
    struct stat file;

    if (fd < 0)
        return NULL;
    if (fstat(fd, &file) == 0 && file.st_size > 0 && file.st_size <= CROFT_DEVICES_BYTES_MAX) {
        g_autofree char *bytes = g_malloc(file.st_size);
        if (read(fd, bytes, file.st_size) == file.st_size)
            return g_bytes_new_take(g_steal_pointer(&bytes), file.st_size);
    }
    croft_fail(error, CROFT_ERROR_INTERNAL, "%s does not hold device state", path);
    return NULL;
}

GBytes *croft_devices_save(CroftMachine *machine, GError **error)
{
    g_autofree char *path = croft_machine_files_devices(machine->id);

    /* Despite its name this needs no Xen. It is the only command that leaves the memory out. */
    if (!command(machine, "xen-save-devices-state",
                 g_variant_new_parsed("{'filename': <%s>, 'live': <false>}", path), -1, error))
        return NULL;

    GBytes *devices = croft_devices_read(path, error);
    if (truncate(path, 0) < 0)
        g_debug("%s was not emptied", path);
    return devices;
}

/* A command is sent again if libvirt's daemon dies before it replies. QEMU runs this one once. */
static gboolean begin_loading(CroftMachine *machine, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (command(machine, "migrate-incoming", g_variant_new_parsed("{'uri': <'fd:devices'>}"), -1,
                &failure) ||
        strstr(failure->message, "has already been started") != NULL)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static gboolean await_loaded(CroftMachine *machine, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + LOAD_TIMEOUT;

    while (g_get_monotonic_time() < deadline) {
        g_autoptr(GVariant) reply = croft_hypervisor_monitor(machine->host->hypervisor, machine->id,
                                                             "query-status", NULL, -1, error);
        if (reply == NULL)
            return FALSE;

        g_autoptr(GVariant) state = g_variant_lookup_value(reply, "return", G_VARIANT_TYPE_VARDICT);
        if (state != NULL && g_strcmp0(croft_vardict_text(state, "status"), "paused") == 0)
            return TRUE;
        g_usleep(LOAD_POLL);
    }
    return croft_fail(error, CROFT_ERROR_INTERNAL, "QEMU took too long");
}

gboolean croft_devices_load(CroftMachine *machine, GBytes *devices, GError **error)
{
    croft_autofd int fd = memfd_create("devices", MFD_CLOEXEC);
    gsize size;
    const void *bytes = g_bytes_get_data(devices, &size);

    if (fd < 0)
        return croft_fail_errno(error, "Cannot pass the device state on");
    /* As a migration, because at its end QEMU reads the disk's tables again. */
    if (croft_fd_write_at(fd, bytes, size, 0, error) &&
        command(machine, "getfd", g_variant_new_parsed("{'fdname': <'devices'>}"), fd, error) &&
        begin_loading(machine, error) && await_loaded(machine, error))
        return TRUE;
    /* QEMU exits when the state does not fit, and then the domain is not found. */
    if (error != NULL && g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        (*error)->code = CROFT_ERROR_INTERNAL;
    g_prefix_error(error, "The device state did not load: ");
    return FALSE;
}
