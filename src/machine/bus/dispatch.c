/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The objects on the bus, and the way from a call to its handler. */
#include <glib/gi18n.h>

#include "api/methods.h"
#include "common/names.h"
#include "dbus/interfaces.h"
#include "machine/base/journal.h"
#include "machine/base/operation.h"
#include "machine/bus/authorize.h"
#include "machine/cluster/remote-server.h"
#include "machine/node/guest.h"
#include "machine/sandbox/describe.h"

#define PROPERTIES_INTERFACE "org.freedesktop.DBus.Properties"

static CroftRouteFunc router;

static GVariant *get_properties(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(request->host, request->sandbox, error);
    GVariant *floating = sandbox != NULL ? croft_sandbox_describe(sandbox, FALSE, error) : NULL;
    GVariantBuilder properties = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (floating == NULL)
        return NULL;

    g_autoptr(GVariant) description = g_variant_ref_sink(floating);
    for (GDBusPropertyInfo **info = croft_machine1_sandbox_interface.properties; *info != NULL;
         info++) {
        g_autofree char *field = g_ascii_strdown((*info)->name, -1);
        g_autoptr(GVariant) value = g_variant_lookup_value(description, field, NULL);

        g_variant_builder_add(&properties, "{sv}", (*info)->name, value);
    }
    return g_variant_builder_end(&properties);
}

GVariant *croft_handle_get_all(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(get_properties(request, error));
}

GVariant *croft_handle_get(CroftBusRequest *request, GError **error)
{
    GVariant *floating = get_properties(request, error);
    const char *name;

    if (floating == NULL)
        return NULL;
    g_variant_get_child(request->call->parameters, 1, "&s", &name);

    g_autoptr(GVariant) properties = g_variant_ref_sink(floating);
    g_autoptr(GVariant) value = g_variant_lookup_value(properties, name, NULL);
    return g_variant_new("(v)", value);
}

static GVariant *answer(CroftCall *call, gpointer data, GError **error)
{
    const char *name = g_dbus_method_invocation_get_method_name(call->invocation);
    CroftCaller caller;
    CroftBusRequest request = {data, call, croft_bus_find_method(name),
                               g_dbus_method_invocation_get_object_path(call->invocation)};
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftOperation) operation = croft_operation_new(call->caller_left);
    GVariant *reply = NULL;

    croft_operation_set(operation);
    if (request.method == NULL)
        croft_fail(&failure, CROFT_ERROR_FORBIDDEN, _("Nobody may call %s"), name);
    else if (croft_bus_authenticate(&request, &caller, &failure))
        reply = router(&request, &failure);
    g_clear_pointer(&request.options, g_variant_unref);
    if (failure != NULL)
        croft_error_translate(failure);
    if (failure != NULL && croft_actor_get()->request_id[0] != '\0')
        croft_journal_log(request.sandbox, "%s was refused or failed: %s", name,
                          croft_error_info(failure)->code);
    croft_operation_set(NULL);

    if (croft_error_is_exiting(failure))
        croft_fail(error, CROFT_ERROR_INTERRUPTED, _("croft-machined was stopped during the call"));
    else if (failure != NULL)
        g_propagate_error(error, g_steal_pointer(&failure));
    return reply;
}

static gboolean is_of_request(GVariant *parameters, gconstpointer id)
{
    g_autoptr(GVariant) options =
        g_variant_get_child_value(parameters, g_variant_n_children(parameters) - 1);
    const char *given = NULL;

    return g_variant_is_of_type(options, G_VARIANT_TYPE_VARDICT) &&
           g_variant_lookup(options, "requestId", "&s", &given) && g_str_equal(given, id);
}

static void on_call(GDBusConnection *bus, const char *sender, const char *path,
                    const char *interface, const char *method, GVariant *parameters,
                    GDBusMethodInvocation *invocation, gpointer data)
{
    CroftHost *host = data;

    /* It concerns the sender's own calls alone, and must not queue behind them. */
    if (g_str_equal(method, "AbandonRequest")) {
        const char *id;

        g_variant_get_child(parameters, 0, "&s", &id);
        croft_service_abandon(host->service, sender, is_of_request, id);
        g_dbus_method_invocation_return_value(invocation, NULL);
        return;
    }
    croft_service_dispatch(host->service, invocation, answer, host);
}

/* Without getters, GDBus passes property reads to method_call, which authorises them too. */
static const GDBusInterfaceVTable vtable = {on_call};

static gboolean accept_peer(CroftHost *host, GDBusMethodInvocation *invocation, GError **error)
{
    CroftCall call = {invocation, g_dbus_method_invocation_get_parameters(invocation)};
    CroftCaller caller = {g_dbus_method_invocation_get_sender(invocation)};
    const char *origin;
    gint32 handle;

    g_variant_get(call.parameters, "(&sh)", &origin, &handle);
    if (!croft_service_find_user(host->service, caller.sender, &caller.uid, error) ||
        !croft_caller_check_may_speak(&caller, CROFT_CLUSTER_USER, error))
        return FALSE;

    int socket = croft_call_get_fd(&call, handle, error);
    return socket >= 0 && croft_remote_server_accept(host, origin, socket, error);
}

static void on_peer(GDBusConnection *bus, const char *sender, const char *path,
                    const char *interface, const char *method, GVariant *parameters,
                    GDBusMethodInvocation *invocation, gpointer host)
{
    GError *error = NULL;

    if (accept_peer(host, invocation, &error)) {
        g_dbus_method_invocation_return_value(invocation, NULL);
        return;
    }
    croft_error_normalize(error);
    g_dbus_method_invocation_take_error(invocation, error);
}

static char **list_nodes(GDBusConnection *bus, const char *sender, const char *path, gpointer data)
{
    g_autoptr(GStrvBuilder) nodes = g_strv_builder_new();
    g_autoptr(GPtrArray) sandboxes = NULL;
    CroftHost *host = data;
    CroftOwner owner;
    uid_t uid;

    if (g_str_equal(path, CROFT_SANDBOXES_PATH) &&
        croft_service_find_user(host->service, sender, &uid, NULL) &&
        croft_owner_for_user(host, uid, &owner, NULL))
        sandboxes = croft_sandbox_list(host, owner.is_root ? NULL : &owner, NULL);
    for (guint i = 0; sandboxes != NULL && i < sandboxes->len; i++)
        g_strv_builder_add(nodes, ((CroftSandbox *)sandboxes->pdata[i])->id);
    return g_strv_builder_end(nodes);
}

/* Every id looks alike from outside, so that one cannot be probed for. */
static GDBusInterfaceInfo **introspect_node(GDBusConnection *bus, const char *sender,
                                            const char *path, const char *node, gpointer data)
{
    if (node == NULL || !croft_id_is_valid(node))
        return NULL;

    GDBusInterfaceInfo **interfaces = g_new0(GDBusInterfaceInfo *, 2);
    interfaces[0] = (GDBusInterfaceInfo *)&croft_machine1_sandbox_interface;
    return interfaces;
}

static const GDBusInterfaceVTable *dispatch_node(GDBusConnection *bus, const char *sender,
                                                 const char *path, const char *interface,
                                                 const char *node, gpointer *out_data,
                                                 gpointer data)
{
    *out_data = data;
    return &vtable;
}

gboolean croft_bus_export(CroftHost *host, CroftRouteFunc route, GError **error)
{
    static const GDBusSubtreeVTable subtree = {list_nodes, introspect_node, dispatch_node};
    static const GDBusInterfaceVTable peers = {on_peer};
    GDBusConnection *bus = croft_service_bus(host->service);

    router = route;
    return g_dbus_connection_register_object(bus, CROFT_MANAGER_PATH,
                                             (GDBusInterfaceInfo *)&croft_machine1_peers_interface,
                                             &peers, host, NULL, error) != 0 &&
           g_dbus_connection_register_object(
               bus, CROFT_MANAGER_PATH, (GDBusInterfaceInfo *)&croft_machine1_manager_interface,
               &vtable, host, NULL, error) != 0 &&
           g_dbus_connection_register_object(bus, CROFT_MANAGER_PATH,
                                             (GDBusInterfaceInfo *)&croft_machine1_fleet_interface,
                                             &vtable, host, NULL, error) != 0 &&
           g_dbus_connection_register_subtree(bus, CROFT_SANDBOXES_PATH, &subtree,
                                              G_DBUS_SUBTREE_FLAGS_DISPATCH_TO_UNENUMERATED_NODES,
                                              host, NULL, error) != 0;
}
