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
#include "network/wireguard.h"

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

static GVariant *get_public_key(GError **error)
{
    g_autofree char *key = croft_wireguard_get_key(error);

    return key != NULL ? g_variant_new("(s)", key) : NULL;
}

static GVariant *set_hosts(CroftCall *call, GError **error)
{
    g_autoptr(GVariant) hosts = g_variant_get_child_value(call->parameters, 0);

    return croft_wireguard_set_hosts(hosts, error) ? croft_call_reply_nothing() : NULL;
}

/* Routes come first, since a packet that the table allows and WireGuard cannot send is refused. */
static gboolean set_remotes(CroftEnforcer *enforcer, GVariant *sources, GError **error)
{
    g_autoptr(GPtrArray) policies =
        g_ptr_array_new_with_free_func((GDestroyNotify)croft_policy_free);
    gboolean rerouted = FALSE;

    for (gsize i = 0; i < g_variant_n_children(sources); i++) {
        g_autoptr(GVariant) source = g_variant_get_child_value(sources, i);
        CroftPolicy *policy = croft_policy_parse(source, &enforcer->settings, error);

        if (policy == NULL)
            return FALSE;
        g_ptr_array_add(policies, policy);
        if (policy->host == NULL)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "The policy needs \"host\"");
        rerouted |= croft_wireguard_route(policy->address_index, policy->host);
    }
    /* A broken link must not hold back what takes access away. */
    if (rerouted)
        croft_wireguard_try_repair();
    while (policies->len > 0) {
        if (!croft_enforcer_set_remote(enforcer, g_ptr_array_steal_index(policies, 0), error))
            return FALSE;
    }
    return TRUE;
}

static GVariant *change_remotes(CroftCall *call, CroftEnforcer *enforcer, GError **error)
{
    g_autoptr(GVariant) policies = g_variant_get_child_value(call->parameters, 0);
    g_autoptr(GVariant) removed = g_variant_get_child_value(call->parameters, 1);
    gsize count;
    const guint32 *indexes = g_variant_get_fixed_array(removed, &count, sizeof *indexes);

    for (gsize i = 0; i < count; i++) {
        if (!croft_enforcer_remove_remote(enforcer, indexes[i], error))
            return NULL;
    }
    return set_remotes(enforcer, policies, error) ? croft_call_reply_nothing() : NULL;
}

static void add_index(const CroftPolicy *policy, gpointer indexes)
{
    g_variant_builder_add(indexes, "u", policy->address_index);
}

static GVariant *list_remotes(CroftEnforcer *enforcer)
{
    GVariantBuilder indexes = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("au"));

    croft_enforcer_foreach_remote(enforcer, add_index, &indexes);
    return g_variant_new("(au)", &indexes);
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
    if (g_str_equal(method, "GetPublicKey"))
        return get_public_key(error);
    if (g_str_equal(method, "SetHosts"))
        return set_hosts(call, error);
    if (g_str_equal(method, "ChangeRemotes"))
        return change_remotes(call, enforcer, error);
    if (g_str_equal(method, "ListRemotes"))
        return list_remotes(enforcer);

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
