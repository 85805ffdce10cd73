/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/capacity.h"

#include <glib/gi18n.h>
#include <sys/statvfs.h>

#include "common/paths.h"
#include "machine/node/headroom.h"
#include "machine/records/resources.h"

#define SPARE_MACHINES 4
#define FULL_BELOW_BYTES (16 * CROFT_MIB)

static GMutex claiming;
static gssize claimed;

static gboolean read_disk(CroftHostResource *disk, GError **error)
{
    g_autofree char *path = croft_path(CROFT_STATE_DIR);
    struct statvfs filesystem;

    if (statvfs(path, &filesystem) < 0)
        return croft_fail_errno(error, "Cannot measure %s", path);
    disk->total = (gint64)(filesystem.f_blocks * filesystem.f_frsize);
    disk->available = (gint64)(filesystem.f_bavail * filesystem.f_frsize);
    return TRUE;
}

static gint64 scale(gint64 bytes, double ratio)
{
    return (gint64)MIN((double)bytes * ratio, 0x1p62);
}

gboolean croft_capacity_read(CroftHost *host, CroftCapacity *capacity, GError **error)
{
    CroftHeadroom headroom = {0};

    if (!croft_headroom_read(&headroom, error) || !read_disk(&capacity->disk, error))
        return FALSE;

    g_autofree CroftCommitments *sums = croft_records_get_commitments(host, error);
    if (sums == NULL)
        return FALSE;

    capacity->memory.total = headroom.total;
    capacity->memory.available = MAX(headroom.available - croft_capacity_get_claimed(), 0);
    capacity->memory.committed = sums->memory;
    capacity->memory.limit = scale(capacity->memory.total, host->settings.memory_overcommit);
    capacity->starting = sums->starting;
    capacity->disk.committed = sums->disk;
    capacity->disk.limit = scale(capacity->disk.total, host->settings.disk_overcommit);
    return TRUE;
}

static gboolean check_limit(const CroftHostResource *resource, const char *what,
                            const char *setting, GError **error)
{
    if (resource->committed <= resource->limit)
        return TRUE;

    g_autofree char *committed = croft_bytes_format(resource->committed);
    g_autofree char *limit = croft_bytes_format(resource->limit);
    return croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED,
                      _("The sandboxes would have %s of %s, and this host allows %s: ask for less, "
                        "stop or delete some, or raise %s in croft.conf"),
                      committed, what, limit, setting);
}

static gboolean check_available(const CroftHostResource *resource, gint64 needed, const char *what,
                                const char *setting, GError **error)
{
    if (resource->available >= needed)
        return TRUE;

    g_autofree char *available = croft_bytes_format(resource->available);
    g_autofree char *wanted = croft_bytes_format(needed);
    return croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED,
                      _("This host has %s of %s free and needs %s, counting %s in croft.conf: "
                        "delete sandboxes or snapshots to make room"),
                      available, what, wanted, setting);
}

static gboolean check_room(CroftHost *host, const CroftCapacity *capacity, gint64 machines,
                           GError **error)
{
    return check_available(&capacity->memory,
                           host->settings.memory_reserve + machines * CROFT_MACHINE_START_BYTES,
                           _("memory"), "MemoryReserve", error) &&
           check_available(&capacity->disk, host->settings.disk_reserve, _("disk"), "DiskReserve",
                           error);
}

gboolean croft_capacity_check_no_shutdown(CroftHost *host, GError **error)
{
    if (croft_host_is_closed(host, CROFT_CLOSED_FOR_SHUTDOWN))
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("This host has saved its sandboxes to shut down: an administrator "
                            "opens it again with \"systemctl start croft-sandboxes\""));
    return TRUE;
}

gboolean croft_capacity_admit(CroftHost *host, guint machines, const CroftSize *size,
                              gboolean disk_grew, GError **error)
{
    CroftCapacity capacity = {0};

    if (croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN))
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("This host is drained: an administrator opens it again with "
                            "\"croftctl drain --undo\""));
    if (!croft_capacity_check_no_shutdown(host, error) ||
        !croft_capacity_read(host, &capacity, error))
        return FALSE;
    if (size->memory > capacity.memory.total) {
        g_autofree char *total = croft_bytes_format(capacity.memory.total);
        return croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED,
                          _("This host has only %s of memory: ask for a smaller size"), total);
    }
    return check_limit(&capacity.memory, _("memory"), "MemoryOvercommit", error) &&
           (!disk_grew || check_limit(&capacity.disk, _("disk"), "DiskOvercommit", error)) &&
           check_room(host, &capacity, MAX(machines, capacity.starting), error);
}

gint64 croft_capacity_get_claimed(void)
{
    return (gssize)g_atomic_pointer_get(&claimed);
}

gboolean croft_capacity_claim(CroftHost *host, gint64 bytes, CroftMemoryClaim *claim,
                              GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&claiming);
    CroftHeadroom headroom = {0};

    if (!croft_headroom_read(&headroom, error))
        return FALSE;

    CroftHostResource memory = {.available =
                                    MAX(headroom.available - croft_capacity_get_claimed(), 0)};
    if (!check_available(&memory, host->settings.memory_reserve + bytes, _("memory"),
                         "MemoryReserve", error))
        return FALSE;
    g_atomic_pointer_add(&claimed, bytes);
    claim->bytes += bytes;
    return TRUE;
}

void croft_memory_claim_clear(CroftMemoryClaim *claim)
{
    g_atomic_pointer_add(&claimed, -claim->bytes);
    claim->bytes = 0;
}

gint64 croft_capacity_get_shortfall(CroftHost *host, gint64 bytes)
{
    CroftCapacity capacity = {0};

    if (!croft_capacity_read(host, &capacity, NULL))
        return 0;
    return host->settings.memory_reserve + (capacity.starting + 1) * CROFT_MACHINE_START_BYTES +
           bytes - capacity.memory.available;
}

gboolean croft_capacity_check_not_full(GError **error)
{
    CroftHostResource disk = {0};

    return read_disk(&disk, error) &&
           (disk.available >= FULL_BELOW_BYTES ||
            croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED,
                       _("This host's disk is full: delete sandboxes or snapshots to make room")));
}

gboolean croft_capacity_check_disk(CroftHost *host, GError **error)
{
    CroftHostResource disk = {0};

    return read_disk(&disk, error) &&
           check_available(&disk, host->settings.disk_reserve, _("disk"), "DiskReserve", error);
}

gboolean croft_capacity_has_spare(CroftHost *host)
{
    CroftCapacity capacity = {0};

    return croft_capacity_read(host, &capacity, NULL) &&
           check_room(host, &capacity, SPARE_MACHINES + capacity.starting, NULL);
}
