/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * croft-networkd: connects machines, and enforces what each may reach. All that it sets up stays
 * in force when it ends.
 */
#include <stdlib.h>
#include <sysexits.h>

#include "common/file.h"
#include "network/bus.h"
#include "network/connection-limit.h"
#include "network/firewalls.h"
#include "network/forwarding.h"
#include "network/links.h"
#include "network/lookup-server.h"
#include "network/namespace.h"
#include "network/packet-log.h"
#include "network/reconciler.h"

static int open_namespace(const CroftSettings *settings, GError **error)
{
    croft_autofd int kept = croft_namespace_take_kept();
    croft_autofd int netns = croft_namespace_open(error);

    if (netns < 0 || !croft_links_prepare(netns, settings, error) ||
        (kept >= 0 && !croft_namespace_is_current(kept) &&
         !croft_links_adopt_all(netns, kept, error)))
        return -1;
    croft_namespace_keep(netns);
    return g_steal_fd(&netns);
}

static gboolean serve(CroftSettings *settings, GError **error)
{
    g_autoptr(CroftService) service = croft_service_new(CROFT_NETWORK_BUS_NAME, error);
    int netns = service != NULL && croft_connection_limit_choose_total(settings, error)
                    ? open_namespace(settings, error)
                    : -1;
    /* Never freed: threads use it until the process ends. */
    CroftEnforcer *enforcer = netns >= 0 ? croft_enforcer_new(settings, netns, error) : NULL;
    CroftNetworkBus bus = {service, enforcer};

    return enforcer != NULL && croft_reconciler_start(enforcer, error) &&
           croft_connection_limit_start(enforcer, error) &&
           croft_firewalls_start(&enforcer->settings, error) &&
           croft_packet_log_start(enforcer, error) && croft_lookup_server_start(enforcer, error) &&
           croft_network_bus_export(&bus, error) && croft_service_run(service, 0, error);
}

/* The table goes after the forwarding that it guards. */
static gboolean remove_from_host(GError **error)
{
    g_autoptr(CroftForwarding) forwarding = croft_forwarding_read(&(CroftSettings){0}, error);
    g_autofree char *output = forwarding != NULL && croft_forwarding_turn_off(forwarding, error)
                                  ? croft_nft_run(CROFT_NAMESPACE_HOST, CROFT_TABLE_REMOVAL, error)
                                  : NULL;

    return croft_firewalls_close(output != NULL ? error : NULL) && output != NULL;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    gboolean removes = argc == 2 && g_str_equal(argv[1], "--remove");
    CroftSettings settings;

    if (argc > 1 && !removes) {
        g_printerr("Usage: croft-networkd [--remove]\n");
        return EX_USAGE;
    }

    gboolean configured = removes || croft_settings_load(&settings, &error);
    if (configured && (removes ? remove_from_host(&error) : serve(&settings, &error)))
        return EXIT_SUCCESS;
    croft_print_cause(LOG_ERR, "%s", error->message);
    return configured ? EXIT_FAILURE : EX_CONFIG;
}
