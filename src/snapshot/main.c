/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-snapshotd: keeps images, disks and saved memory. */
#include <stdlib.h>

#include "common/paths.h"
#include "snapshot/bus.h"
#include "snapshot/disk.h"

#define IDLE_EXIT (5 * G_TIME_SPAN_MINUTE)
#define MACHINES_CHECK_SECONDS 60

/* Nothing can be activated once the host is shutting down, and guests are saved just then. */
static gboolean stay_while_machines_exist(gpointer service)
{
    g_autofree char *path = croft_path(CROFT_STATE_DIR "/machines");
    g_autoptr(GDir) machines = g_dir_open(path, 0, NULL);

    if (machines != NULL && g_dir_read_name(machines) != NULL) {
        croft_service_hold(service);
        croft_service_release(service);
    }
    return G_SOURCE_CONTINUE;
}

/* A failure here must not keep us off the bus: deleting is how a full disk is fixed. */
static void recover(CroftSnapshotBus *bus)
{
    g_autoptr(GError) collecting = NULL;
    g_autoptr(GError) growing = NULL;

    if (!croft_collector_start(bus->collector, bus->store, &collecting))
        g_message("Cannot collect: %s", collecting->message);
    if (!croft_disks_finish_growing(bus->store, &growing))
        g_message("Cannot finish growing a disk: %s", growing->message);
}

static void cancel(gpointer cancellable)
{
    g_cancellable_cancel(cancellable);
}

static gboolean serve(GError **error)
{
    g_autoptr(CroftService) service = croft_service_new(CROFT_SNAPSHOT_BUS_NAME, error);
    /* Declared before the collector, whose thread must end first. */
    g_autoptr(CroftStore) store = NULL;

    if (service == NULL)
        return FALSE;

    g_autoptr(CroftCollector) collector = croft_collector_new(service);
    store = croft_store_open(croft_collector_wake, collector, error);
    if (store == NULL)
        return FALSE;

    g_autoptr(CroftMerger) merger = croft_merger_new(service, store);
    g_autoptr(GCancellable) stopping = g_cancellable_new();
    CroftSnapshotBus bus = {service, store, collector, merger, stopping};
    croft_service_on_leaving(service, cancel, stopping);
    recover(&bus);
    g_timeout_add_seconds(MACHINES_CHECK_SECONDS, stay_while_machines_exist, service);
    return croft_snapshot_bus_export(&bus, error) && croft_service_run(service, IDLE_EXIT, error);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    if (serve(&error))
        return EXIT_SUCCESS;
    croft_print_cause(LOG_ERR, "%s", error->message);
    return EXIT_FAILURE;
}
