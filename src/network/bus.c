/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/bus.h"

#include <gio/gunixfdlist.h>
#include <glib-unix.h>
#include <sys/eventfd.h>

#include "common/names.h"
#include "dbus/interfaces.h"
#include "network/doctor.h"
#include "network/links.h"
#include "network/port-socket.h"

#define OBJECT_PATH "/org/croft/Network1"

static gboolean change(CroftEnforcer *enforcer, const char *method, const char *id,
                       GVariant *parameters, GError **error)
{
    if (g_str_equal(method, "Adopt")) {
        g_autofree char *tap = croft_network_tap_name(id);
        return croft_links_adopt(enforcer->netns, tap, error);
    }
    if (g_str_equal(method, "Apply")) {
        g_autoptr(GVariant) policy = g_variant_get_child_value(parameters, 1);
        return croft_enforcer_apply(enforcer, id, policy, error);
    }
    if (g_str_equal(method, "Release"))
        return croft_enforcer_release(enforcer, id, error);
    if (g_str_equal(method, "SetSleeper")) {
        g_autoptr(GVariant) policy = g_variant_get_child_value(parameters, 1);
        return croft_enforcer_set_sleeper(enforcer, id, policy, error);
    }
    if (g_str_equal(method, "RemoveSleeper"))
        return croft_enforcer_remove_sleeper(enforcer, id, error);
    return croft_fail(error, CROFT_ERROR_INTERNAL, "%s has no handler", method);
}

static GVariant *open_socket(CroftCall *call, CroftEnforcer *enforcer, const char *machine,
                             GError **error)
{
    g_autofree char *address = NULL;
    guint16 port;

    g_variant_get_child(call->parameters, 1, "q", &port);

    int fd = croft_port_socket_new(enforcer, machine, port, &address, error);
    if (fd < 0)
        return NULL;
    call->reply_fds = g_unix_fd_list_new_from_array(&fd, 1);
    return g_variant_new("(hs)", 0, address);
}

static GVariant *answer(CroftCall *call, gpointer data, GError **error)
{
    const char *method = g_dbus_method_invocation_get_method_name(call->invocation);
    CroftEnforcer *enforcer = data;
    g_autofree char *id = NULL;

    if (g_str_equal(method, "Diagnose"))
        return g_variant_new("(@aa{sv})", croft_network_diagnose(&enforcer->settings));
    if (g_str_equal(method, "ListSleepers"))
        return g_variant_new("(@as)", croft_enforcer_list_sleepers(enforcer));
    if (g_str_equal(method, "TakeUses"))
        return g_variant_new("(@as)", croft_enforcer_take_uses(enforcer));

    g_variant_get_child(call->parameters, 0, "s", &id);
    if (!croft_id_is_valid(id)) {
        g_autofree char *quoted = croft_quote(id);
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s is not an id", quoted);
        return NULL;
    }
    if (g_str_equal(method, "GetRefusals"))
        return g_variant_new("(@aa{sv})", croft_refusals_describe(enforcer->refusals, id));
    if (g_str_equal(method, "OpenSocket"))
        return open_socket(call, enforcer, id, error);
    return change(enforcer, method, id, call->parameters, error) ? croft_call_reply_nothing()
                                                                 : NULL;
}

static void on_call(GDBusConnection *connection, const char *sender, const char *path,
                    const char *interface, const char *method, GVariant *parameters,
                    GDBusMethodInvocation *invocation, gpointer data)
{
    CroftNetworkBus *bus = data;

    croft_service_dispatch(bus->service, invocation, answer, bus->enforcer);
}

/* Every user can receive a signal, so it does not name the sandboxes. */
static gboolean on_uses(int fd, GIOCondition condition, gpointer data)
{
    CroftNetworkBus *bus = data;
    eventfd_t count;

    eventfd_read(fd, &count);
    g_dbus_connection_emit_signal(croft_service_bus(bus->service), NULL, OBJECT_PATH,
                                  croft_network1_manager_interface.name, "Used", NULL, NULL);
    return G_SOURCE_CONTINUE;
}

gboolean croft_network_bus_export(CroftNetworkBus *bus, GError **error)
{
    static const GDBusInterfaceVTable vtable = {on_call};

    g_unix_fd_add(bus->enforcer->uses, G_IO_IN, on_uses, bus);
    return g_dbus_connection_register_object(
               croft_service_bus(bus->service), OBJECT_PATH,
               (GDBusInterfaceInfo *)&croft_network1_manager_interface, &vtable, bus, NULL,
               error) != 0;
}
