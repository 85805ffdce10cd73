/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/bus.h"

#include "common/options.h"
#include "dbus/interfaces.h"
#include "proxy/secrets/secrets.h"

#define OBJECT_PATH "/org/croft/Proxy1"

static GVariant *status(CroftHosting *hosting, CroftCall *call, GError **error)
{
    g_autoptr(GVariant) options = g_variant_get_child_value(call->parameters, 0);

    if (!croft_options_parse(options, (CroftOption[]){{NULL}}, error))
        return NULL;
    return croft_hosting_describe(hosting);
}

static GVariant *handle(CroftCall *call, gpointer hosting, GError **error)
{
    const char *method = g_dbus_method_invocation_get_method_name(call->invocation);

    if (g_str_equal(method, "Status"))
        return status(hosting, call, error);
    if (g_str_equal(method, "StoreSecret"))
        return croft_secrets_store(call, error);
    if (g_str_equal(method, "ReadSecret"))
        return croft_secrets_read(call, error);
    if (g_str_equal(method, "KeepSecrets"))
        return croft_secrets_keep(call, error);
    croft_fail(error, CROFT_ERROR_INTERNAL, "%s has no handler", method);
    return NULL;
}

static void on_call(GDBusConnection *connection, const char *sender, const char *path,
                    const char *interface, const char *method, GVariant *parameters,
                    GDBusMethodInvocation *invocation, gpointer data)
{
    CroftProxyBus *bus = data;

    croft_service_dispatch(bus->service, invocation, handle, bus->hosting);
}

gboolean croft_proxy_bus_export(CroftProxyBus *bus, GError **error)
{
    static const GDBusInterfaceVTable vtable = {on_call};

    return g_dbus_connection_register_object(croft_service_bus(bus->service), OBJECT_PATH,
                                             (GDBusInterfaceInfo *)&croft_proxy1_manager_interface,
                                             &vtable, bus, NULL, error) != 0;
}
