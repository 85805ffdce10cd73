/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-proxyd: serves hosted ports, and adds secrets to guests' requests. */
#include <stdlib.h>

#include "proxy/bus.h"
#include "proxy/hosting.h"
#include "proxy/listener.h"
#include "proxy/secrets/secrets.h"

#define IDLE_EXIT G_TIME_SPAN_MINUTE

static void cancel_calls(gpointer machined)
{
    croft_machined_cancel(machined);
}

static void on_leaving(gpointer machined)
{
    g_timeout_add_once(CROFT_LISTENER_GRACE_SECONDS * 1000, cancel_calls, machined);
}

static gboolean run(CroftProxy *proxy, GError **error)
{
    g_autoptr(CroftListener) visits =
        croft_listener_new(proxy->service, "proxy", croft_hosting_serve, proxy->hosting, error);
    g_autoptr(CroftListener) uses =
        visits != NULL
            ? croft_listener_new(proxy->service, "secrets", croft_secrets_serve, proxy, error)
            : NULL;

    croft_service_on_leaving(proxy->service, on_leaving, proxy->machined);
    return uses != NULL && croft_proxy_bus_export(proxy, error) &&
           croft_service_run(proxy->service, IDLE_EXIT, error);
}

static gboolean serve(GError **error)
{
    g_autoptr(CroftService) service = croft_service_new(CROFT_PROXY_BUS_NAME, error);

    if (service == NULL)
        return FALSE;

    CroftProxy proxy = {service, croft_machined_new(croft_service_bus(service))};
    proxy.permits = croft_permits_new(proxy.machined, error);
    proxy.hosting = croft_hosting_new(&proxy);

    gboolean served = proxy.permits != NULL && run(&proxy, error);
    croft_machined_cancel(proxy.machined);
    croft_hosting_free(proxy.hosting);
    g_clear_pointer(&proxy.permits, croft_permits_free);
    croft_machined_free(proxy.machined);
    return served;
}

int main(void)
{
    g_autoptr(GError) error = NULL;

    if (serve(&error))
        return EXIT_SUCCESS;
    croft_print_cause(LOG_ERR, "%s", error->message);
    return EXIT_FAILURE;
}
