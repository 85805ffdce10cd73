/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* org.croft.Cluster1.Transport: the network, for croft-machined. */
#include <glib/gi18n.h>

#include "cluster/daemon-private.h"
#include "cluster/offers.h"
#include "common/bus-names.h"
#include "dbus/interfaces.h"

static GVariant *reply_text(char *text)
{
    return text != NULL ? g_variant_new("(@s)", g_variant_new_take_string(text)) : NULL;
}

static GVariant *reply_fd(CroftCall *call, int fd)
{
    return fd >= 0 ? croft_call_reply_fd(call, fd) : NULL;
}

static GVariant *offer(CroftCall *call, const char *host, GError **error)
{
    gint32 handle;

    g_variant_get_child(call->parameters, 1, "h", &handle);

    int fd = croft_call_get_fd(call, handle, error);
    return fd >= 0 ? reply_text(croft_offers_add(host, fd, error)) : NULL;
}

static GVariant *handle(CroftCall *call, gpointer daemon, GError **error)
{
    const char *method = g_dbus_method_invocation_get_method_name(call->invocation);
    g_autoptr(CroftPeers) peers = croft_daemon_get_peers(daemon, error);
    const char *first, *second = NULL;

    if (peers == NULL)
        return NULL;
    /* Its certificate is still good, so it must keep itself out. */
    if (croft_peers_get_membership(peers)->is_forgotten) {
        croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                   _("The cluster has forgotten this host: an administrator makes it a host of "
                     "its own with \"croftctl cluster leave\""));
        return NULL;
    }
    g_variant_get_child(call->parameters, 0, "&s", &first);
    if (g_variant_is_of_type(call->parameters, G_VARIANT_TYPE("(ss)")))
        g_variant_get_child(call->parameters, 1, "&s", &second);

    CroftEtcd *etcd = croft_peers_get_etcd(peers);
    if (g_str_equal(method, "AskEtcd"))
        return reply_text(etcd->request(etcd, first, second, error));
    if (g_str_equal(method, "WatchEtcd"))
        return reply_fd(call, etcd->watch(etcd, first, error));
    if (g_str_equal(method, "Connect"))
        return reply_fd(call, croft_peers_open_stream(peers, first, "calls", NULL, error));
    if (g_str_equal(method, "ClaimStream"))
        return reply_fd(call, croft_peers_open_stream(peers, first, "stream", second, error));
    if (g_str_equal(method, "OfferStream"))
        return offer(call, first, error);
    croft_fail(error, CROFT_ERROR_INTERNAL, "%s has no handler", method);
    return NULL;
}

static void on_call(GDBusConnection *bus, const char *sender, const char *path,
                    const char *interface, const char *method, GVariant *parameters,
                    GDBusMethodInvocation *invocation, gpointer daemon)
{
    croft_service_dispatch(croft_daemon_service(daemon), invocation, handle, daemon);
}

gboolean croft_daemon_export(CroftDaemon *daemon, GError **error)
{
    static const GDBusInterfaceVTable vtable = {on_call};

    return g_dbus_connection_register_object(
               croft_service_bus(croft_daemon_service(daemon)), CROFT_CLUSTER_PATH,
               (GDBusInterfaceInfo *)&croft_cluster1_transport_interface, &vtable, daemon, NULL,
               error) != 0;
}
