/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-proxyd: serves hosted ports, and adds secrets to guests' requests. */
#include <stdlib.h>

#include "proxy/bus.h"
#include "proxy/hosted/hosting.h"
#include "proxy/listener.h"
#include "proxy/secrets/secrets.h"

#define IDLE_EXIT G_TIME_SPAN_MINUTE

static void cancel_calls(gpointer authorizer)
{
    croft_authorizer_cancel(authorizer);
}

static void on_leaving(gpointer authorizer)
{
    g_timeout_add_once(CROFT_LISTENER_GRACE_SECONDS * 1000, cancel_calls, authorizer);
}

static gboolean run(CroftService *service, CroftProxyAccess *access, CroftHosting *hosting,
                    GError **error)
{
    CroftProxyBus bus = {service, hosting};
    g_autoptr(CroftThreadedListener) hosted =
        croft_threaded_listener_new(service, "proxy", croft_hosting_serve, hosting, error);
    g_autoptr(CroftThreadedListener) secrets =
        hosted != NULL
            ? croft_threaded_listener_new(service, "secrets", croft_secrets_serve, access, error)
            : NULL;

    croft_service_on_leaving(service, on_leaving, access->authorizer);
    return secrets != NULL && croft_proxy_bus_export(&bus, error) &&
           croft_service_run(service, IDLE_EXIT, error);
}

static gboolean serve(GError **error)
{
    g_autoptr(CroftService) service = croft_service_new(CROFT_PROXY_BUS_NAME, error);

    if (service == NULL)
        return FALSE;

    CroftProxyAccess access = {croft_authorizer_new(croft_service_bus(service))};
    access.authorizations = croft_authorizations_new(access.authorizer, error);

    CroftHosting *hosting = croft_hosting_new(&access, CROFT_LISTENER_CONNECTIONS_MAX);
    gboolean served = access.authorizations != NULL && run(service, &access, hosting, error);

    croft_authorizer_cancel(access.authorizer);
    croft_hosting_free(hosting);
    g_clear_pointer(&access.authorizations, croft_authorizations_free);
    croft_authorizer_free(access.authorizer);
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
