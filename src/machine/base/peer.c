/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/peer.h"

#define ATTEMPTS 3
#define RETRY_DELAY (200 * G_TIME_SPAN_MILLISECOND)

struct CroftPeer {
    /* Its own, so that a stuck service cannot use up the replies that other calls may wait for. */
    GDBusConnection *bus;
    const char *program;
    char *bus_name;
    char *path;
    char *interface;
    int timeout_ms;
};

CroftPeer *croft_peer_new(const char *program, const char *bus_name, int timeout_ms, GError **error)
{
    g_autofree char *address = g_dbus_address_get_for_bus_sync(G_BUS_TYPE_SYSTEM, NULL, error);
    GDBusConnectionFlags flags = G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT |
                                 G_DBUS_CONNECTION_FLAGS_MESSAGE_BUS_CONNECTION;
    GDBusConnection *bus =
        address != NULL ? g_dbus_connection_new_for_address_sync(address, flags, NULL, NULL, error)
                        : NULL;

    if (bus == NULL)
        return NULL;

    CroftPeer peer = {
        .bus = bus,
        .program = program,
        .bus_name = g_strdup(bus_name),
        .path = g_strdelimit(g_strconcat("/", bus_name, NULL), ".", '/'),
        .interface = g_strconcat(bus_name, ".Manager", NULL),
        .timeout_ms = timeout_ms,
    };
    /* Only by a name can the bus's policy keep strangers' signals from a connection. */
    g_autofree char *name = g_strconcat(peer.bus_name, ".Client", NULL);
    g_dbus_connection_call(bus, "org.freedesktop.DBus", "/org/freedesktop/DBus",
                           "org.freedesktop.DBus", "RequestName", g_variant_new("(su)", name, 0),
                           NULL, G_DBUS_CALL_FLAGS_NONE, -1, NULL, NULL, NULL);
    return g_memdup2(&peer, sizeof peer);
}

void croft_peer_free(CroftPeer *peer)
{
    g_dbus_connection_close_sync(peer->bus, NULL, NULL);
    g_object_unref(peer->bus);
    g_free(peer->bus_name);
    g_free(peer->path);
    g_free(peer->interface);
    g_free(peer);
}

GVariant *croft_peer_call_once(CroftPeer *peer, const char *method, GVariant *parameters,
                               const char *reply_type, int fd, GUnixFDList **reply_fds,
                               GError **error)
{
    g_autoptr(GUnixFDList) fds = fd >= 0 ? g_unix_fd_list_new() : NULL;
    g_autoptr(GVariant) owned = parameters != NULL ? g_variant_ref_sink(parameters) : NULL;
    GError *failure = NULL;

    if (fd >= 0 && g_unix_fd_list_append(fds, fd, error) < 0)
        return NULL;

    GVariant *reply = g_dbus_connection_call_with_unix_fd_list_sync(
        peer->bus, peer->bus_name, peer->path, peer->interface, method, owned,
        G_VARIANT_TYPE(reply_type), G_DBUS_CALL_FLAGS_NONE, peer->timeout_ms, fds, reply_fds, NULL,
        &failure);
    if (reply == NULL) {
        gboolean from_bus = failure->domain != CROFT_ERROR;

        croft_error_normalize(failure);
        if (from_bus)
            g_prefix_error(&failure, "%s: ", peer->program);
        g_propagate_error(error, failure);
    }
    return reply;
}

GVariant *croft_peer_call(CroftPeer *peer, const char *method, GVariant *parameters,
                          const char *reply_type, GError **error)
{
    g_autoptr(GVariant) owned = parameters != NULL ? g_variant_ref_sink(parameters) : NULL;

    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) failure = NULL;
        GVariant *reply = croft_peer_call_once(peer, method, owned, reply_type, -1, NULL, &failure);

        if (reply != NULL)
            return reply;
        if (failure->code == CROFT_ERROR_INTERRUPTED)
            failure->code = CROFT_ERROR_UNAVAILABLE;
        if (attempt == ATTEMPTS || failure->code != CROFT_ERROR_UNAVAILABLE) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        g_usleep(RETRY_DELAY * (attempt - 1));
    }
}

GVariant *croft_peer_get(CroftPeer *peer, const char *method, GVariant *parameters,
                         const char *type, GError **error)
{
    g_autofree char *reply_type = g_strconcat("(", type, ")", NULL);
    g_autoptr(GVariant) reply = croft_peer_call(peer, method, parameters, reply_type, error);

    return reply != NULL ? g_variant_get_child_value(reply, 0) : NULL;
}

gboolean croft_peer_do(CroftPeer *peer, const char *method, GVariant *parameters, GError **error)
{
    g_autoptr(GVariant) reply = croft_peer_call(peer, method, parameters, "()", error);

    return reply != NULL;
}
