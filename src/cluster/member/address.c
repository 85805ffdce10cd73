/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/member/address.h"

#include <glib/gi18n.h>

#include "cluster/membership.h"

/* No host has these, so only a default route leads there. Nothing is sent. */
#define ELSEWHERE_4 "192.0.0.8"
#define ELSEWHERE_6 "2001:db8::1"

static GSocket *new_socket(GSocketAddress *address)
{
    return g_socket_new(g_socket_address_get_family(address), G_SOCKET_TYPE_DATAGRAM,
                        G_SOCKET_PROTOCOL_UDP, NULL);
}

char *croft_host_address_check(const char *text, GError **error)
{
    g_autoptr(GInetAddress) address = g_inet_address_new_from_string(text);
    g_autofree char *quoted = croft_quote(text);

    if (address == NULL || g_inet_address_get_is_any(address) ||
        g_inet_address_get_is_multicast(address)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("%s is not a host's IP address, such as 192.0.2.1"), quoted);
        return NULL;
    }

    g_autoptr(GSocketAddress) local = g_inet_socket_address_new(address, 0);
    g_autoptr(GSocket) socket = new_socket(local);
    if (socket == NULL || !g_socket_bind(socket, local, FALSE, NULL)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("This host does not have the address %s: \"ip address\" lists those it has"),
                   quoted);
        return NULL;
    }
    return g_inet_address_to_string(address);
}

static char *find_source(const char *peer)
{
    g_autoptr(GSocketAddress) remote =
        g_inet_socket_address_new_from_string(peer, CROFT_CLUSTER_PORT);
    g_autoptr(GSocket) socket = remote != NULL ? new_socket(remote) : NULL;
    g_autoptr(GSocketAddress) local = socket != NULL && g_socket_connect(socket, remote, NULL, NULL)
                                          ? g_socket_get_local_address(socket, NULL)
                                          : NULL;

    if (local == NULL)
        return NULL;
    return g_inet_address_to_string(
        g_inet_socket_address_get_address(G_INET_SOCKET_ADDRESS(local)));
}

char *croft_host_address_find(const char *peer, GError **error)
{
    char *address = find_source(peer != NULL ? peer : ELSEWHERE_4);

    if (address == NULL && peer != NULL)
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("This host has no route to %s"), peer);
    else if (address == NULL && (address = find_source(ELSEWHERE_6)) == NULL)
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("This host has no default route: give its address with --address"));
    return address;
}

char *croft_host_address_to_url(const char *address, int port)
{
    return g_uri_join(G_URI_FLAGS_NONE, "https", NULL, address, port, "", NULL, NULL);
}
