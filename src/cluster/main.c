/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-clusterd: the only part of Croft that speaks to etcd and to other hosts. */
#include <stdlib.h>

#include "cluster/member/bus.h"
#include "cluster/member/changes.h"
#include "common/bus-names.h"

#define IDLE_EXIT G_TIME_SPAN_MINUTE

static gboolean serve(GError **error)
{
    g_autoptr(CroftService) service = croft_service_new(CROFT_CLUSTER_BUS_NAME, error);

    if (service == NULL)
        return FALSE;

    g_autoptr(CroftDaemon) daemon = croft_daemon_new(service, croft_cluster_admit);
    g_autoptr(CroftUpkeep) upkeep = croft_upkeep_start(daemon, error);
    CroftClusterBus bus = {daemon, upkeep};
    return upkeep != NULL && croft_daemon_export(daemon, error) &&
           croft_cluster_bus_export(&bus, error) && croft_service_run(service, IDLE_EXIT, error);
}

int main(void)
{
    g_autoptr(GError) error = NULL;

    if (serve(&error))
        return EXIT_SUCCESS;
    croft_print_cause(LOG_ERR, "%s", error->message);
    return EXIT_FAILURE;
}
