/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-machined: who has which sandbox, and its state. */
#include <glib-unix.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <systemd/sd-id128.h>

#include "common/bus-names.h"
#include "machine/account/budget.h"
#include "machine/account/keys.h"
#include "machine/admin/admin.h"
#include "machine/admin/samples.h"
#include "machine/base/peer.h"
#include "machine/base/signals.h"
#include "machine/bus/cluster/parts.h"
#include "machine/bus/filter.h"
#include "machine/bus/methods.h"
#include "machine/image/build.h"
#include "machine/node/nic.h"
#include "machine/node/pool/pool.h"
#include "machine/node/pressure.h"
#include "machine/records/instance.h"
#include "machine/records/records.h"
#include "machine/sandbox/astray.h"
#include "machine/sandbox/pressure/monitor.h"
#include "machine/sandbox/publish.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/services.h"
#include "machine/sandbox/timers.h"
#include "machine/sandbox/unit-sync.h"
#include "machine/sandbox/wake.h"

#define PEER_TIMEOUT_MS 30000

static void on_images_changed(GDBusConnection *bus, const char *sender, const char *path,
                              const char *interface, const char *name, GVariant *parameters,
                              gpointer data)
{
    CroftHost *host = data;

    croft_store_forget_images(host->store);
    croft_pools_review(host->pools);
}

static void on_sandbox_changed(CroftHost *host, const char *id)
{
    croft_unit_sync_note(host->unit_sync, id);
    croft_signal_events_added(host);
    croft_wake_note_change(id);
    croft_publish_note_change(id);
}

static gboolean on_terminate(gpointer data)
{
    g_cancellable_cancel(data);
    return G_SOURCE_CONTINUE;
}

static gboolean note_system(CroftHost *host, GError **error)
{
    char text[SD_ID128_STRING_MAX];
    sd_id128_t machine_id;

    return sd_id128_get_machine(&machine_id) < 0 ||
           croft_owners_note_system(host, sd_id128_to_string(machine_id, text), error);
}

/* The service starts anyway, since the sandboxes are not at fault. */
static void check_budgets(CroftHost *host)
{
    g_autoptr(GError) error = NULL;

    if (!croft_budget_check_all(host, &error))
        croft_print_cause(LOG_ERR, "%s", error->message);
}

static gboolean serve(CroftHost *host, GError **error)
{
    if (!croft_parts_open(host, error) || !croft_admin_recall_drain(host, error) ||
        !note_system(host, error) || !croft_admin_recover(host, error) ||
        !croft_bus_export(host, croft_parts_route, error))
        return FALSE;
    check_budgets(host);
    g_dbus_connection_signal_subscribe(croft_service_bus(host->service), CROFT_SNAPSHOT_BUS_NAME,
                                       CROFT_SNAPSHOT_BUS_NAME ".Manager", "ImagesChanged", NULL,
                                       NULL, G_DBUS_SIGNAL_FLAGS_NONE, on_images_changed, host,
                                       NULL);

    croft_parts_start(host);

    CroftTimers *timers = croft_timers_start(host);
    guint expiries = croft_keys_watch(host);
    croft_samples_start(host);
    croft_wake_start(host);
    croft_pools_start(host->pools);
    croft_monitor_start(host->monitor);
    gboolean served = croft_service_run(host->service, 0, error);
    g_cancellable_cancel(host->exiting);
    g_source_remove(expiries);
    croft_timers_stop(timers);
    croft_samples_stop();
    croft_wake_stop();
    croft_monitor_stop(host->monitor);
    croft_pools_stop(host->pools);
    croft_parts_stop(host);
    return served;
}

static gboolean run(CroftHost *host, GError **error)
{
    g_autoptr(CroftBusFilter) filter = croft_bus_filter_new(error);
    g_autoptr(CroftService) service = host->service =
        filter != NULL ? croft_service_new_on(croft_bus_filter_bus(filter), CROFT_MACHINED_NAME)
                       : NULL;
    g_autoptr(CroftDatabase) records = host->records =
        service != NULL ? croft_records_open(error) : NULL;

    g_autoptr(CroftPeer) networkd = host->networkd =
        records != NULL
            ? croft_peer_new("croft-networkd", CROFT_NETWORK_BUS_NAME, PEER_TIMEOUT_MS, error)
            : NULL;

    g_autoptr(CroftPeer) proxyd = host->proxyd =
        networkd != NULL
            ? croft_peer_new("croft-proxyd", CROFT_PROXY_BUS_NAME, PEER_TIMEOUT_MS, error)
            : NULL;
    g_autofree CroftInstance *instance =
        proxyd != NULL ? croft_records_get_instance(host, error) : NULL;

    if (instance == NULL || (host->store = croft_store_new(host, error)) == NULL)
        return FALSE;
    host->secret = instance->secret;

    g_autoptr(GCancellable) exiting = host->exiting = g_cancellable_new();
    guint terminate = g_unix_signal_add(SIGTERM, on_terminate, exiting);
    host->queues = croft_queues_new();
    host->jobs = croft_host_jobs_new(host);
    host->machines = croft_machines_new();
    host->hypervisor =
        croft_hypervisor_new(host->settings.libvirt_uri, croft_machines_note_event, host);
    host->pools = croft_pools_new(host);
    host->unit_sync = croft_unit_sync_new(host);
    host->pressure = croft_pressure_new(host);
    host->monitor = croft_monitor_new(host);
    host->builds = croft_builds_new();

    gboolean served = serve(host, error);
    croft_builds_free(host->builds);
    croft_monitor_free(host->monitor);
    croft_machines_await_discarded(host, NULL);
    g_thread_pool_free(host->jobs, FALSE, TRUE);
    croft_parts_close(host);
    g_source_remove(terminate);
    croft_pressure_free(host->pressure);
    croft_unit_sync_free(host->unit_sync);
    croft_pools_free(host->pools);
    croft_hypervisor_free(host->hypervisor);
    croft_machines_free(host->machines);
    croft_queues_free(host->queues);
    croft_store_free(host->store);
    return served;
}

int main(void)
{
    static CroftHost host = {
        .on_sandbox_changed = on_sandbox_changed,
        .on_machine_exited = croft_sandbox_reconcile_machine,
        .on_link_restarted = croft_services_restore,
        .on_home_elsewhere = croft_astray_set_aside,
    };
    g_autoptr(GError) error = NULL;

    umask(0077);
    if (!croft_settings_load(&host.settings, &error) ||
        (host.guest_ca = croft_nic_read_ca(&host.settings, &error)) == NULL) {
        croft_print_cause(LOG_ERR, "%s", error->message);
        /* The unit does not restart the service over this. */
        return EX_CONFIG;
    }
    if (run(&host, &error))
        return EXIT_SUCCESS;
    croft_print_cause(LOG_ERR, "%s", error->message);
    return EXIT_FAILURE;
}
