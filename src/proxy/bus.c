/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/bus.h"

#include "common/options.h"
#include "dbus/interfaces.h"
#include "proxy/hosting.h"
#include "proxy/secrets/secrets.h"

#define OBJECT_PATH "/org/croft/Proxy1"

static GVariant *status(CroftProxy *proxy, CroftCall *call, GError **error)
{
    g_autoptr(GVariant) options = g_variant_get_child_value(call->parameters, 0);

    if (!croft_options_parse(options, (CroftOption[]){{NULL}}, error))
        return NULL;
    return croft_hosting_describe(proxy->hosting);
}

static const struct {
    const char *name;
    GVariant *(*handler)(CroftProxy *proxy, CroftCall *call, GError **error);
} methods[] = {
    {"Status", status},
    {"StoreSecret", croft_secrets_store},
    {"KeepSecrets", croft_secrets_keep},
};

static GVariant *answer(CroftCall *call, gpointer proxy, GError **error)
{
    const char *name = g_dbus_method_invocation_get_method_name(call->invocation);

    for (gsize i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (g_str_equal(methods[i].name, name))
            return methods[i].handler(proxy, call, error);
    }
    croft_fail(error, CROFT_ERROR_INTERNAL, "%s has no handler", name);
    return NULL;
}

static void on_call(GDBusConnection *connection, const char *sender, const char *path,
                    const char *interface, const char *method, GVariant *parameters,
                    GDBusMethodInvocation *invocation, gpointer data)
{
    CroftProxy *proxy = data;

    croft_service_dispatch(proxy->service, invocation, answer, proxy);
}

gboolean croft_proxy_bus_export(CroftProxy *proxy, GError **error)
{
    static const GDBusInterfaceVTable vtable = {on_call};

    return g_dbus_connection_register_object(croft_service_bus(proxy->service), OBJECT_PATH,
                                             (GDBusInterfaceInfo *)&croft_proxy1_manager_interface,
                                             &vtable, proxy, NULL, error) != 0;
}
