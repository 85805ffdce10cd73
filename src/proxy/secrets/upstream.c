/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/secrets/upstream.h"

#include <glib/gi18n.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "proxy/secrets/blocked.h"

/* Read each time, so that removing an exception takes effect at once. */
static GArray *load_rules(CroftSettings *settings, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (croft_settings_load(settings, &failure))
        return croft_host_addresses(error);
    g_message("%s", failure->message);
    croft_fail(error, CROFT_ERROR_UNAVAILABLE,
               _("The host's settings have a fault: its administrator must fix croft.conf"));
    return NULL;
}

static gboolean is_blocked(const CroftSettings *settings, const GArray *host, GInetAddress *address,
                           guint16 port)
{
    CroftRange range = croft_range_of_address(g_inet_address_get_family(address),
                                              g_inet_address_to_bytes(address));

    return croft_is_blocked(settings, host, &range, port);
}

static gboolean fail_blocked(const CroftSecret *secret, CroftError code, GError **error)
{
    return croft_fail(error, code,
                      _("The upstream %s is blocked, since it is private, the host's own or for "
                        "mail: the administrator can list it in NetworkExceptions"),
                      secret->authority);
}

gboolean croft_upstream_check(const CroftSecret *secret, GError **error)
{
    gboolean is_localhost = g_ascii_strcasecmp(secret->host, "localhost") == 0;
    g_autoptr(GInetAddress) address =
        g_inet_address_new_from_string(is_localhost ? "127.0.0.1" : secret->host);
    CroftSettings settings;
    g_autoptr(GArray) host = load_rules(&settings, error);

    return host != NULL &&
           (address == NULL || !is_blocked(&settings, host, address, secret->port) ||
            fail_blocked(secret, CROFT_ERROR_INVALID_REQUEST, error));
}

static GSocket *connect_to(GInetAddress *host, guint16 port, GCancellable *cancellable,
                           GError **error)
{
    g_autoptr(GSocketAddress) address = g_inet_socket_address_new(host, port);
    g_autoptr(GSocket) socket = g_socket_new(g_inet_address_get_family(host), G_SOCKET_TYPE_STREAM,
                                             G_SOCKET_PROTOCOL_TCP, error);

    if (socket == NULL)
        return NULL;
    g_socket_set_timeout(socket, CROFT_UPSTREAM_CONNECT_SECONDS);
    g_socket_set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1, NULL);
    return g_socket_connect(socket, address, cancellable, error) ? g_steal_pointer(&socket) : NULL;
}

static GSocket *reach(const CroftSecret *secret, GCancellable *cancellable, GError **error)
{
    g_autoptr(GResolver) resolver = g_resolver_get_default();
    CroftSettings settings;
    g_autoptr(GArray) host = load_rules(&settings, error);
    g_autoptr(GError) failure = NULL;
    guint tried = 0;

    if (host == NULL)
        return NULL;

    g_autolist(GInetAddress) addresses =
        g_resolver_lookup_by_name(resolver, secret->host, cancellable, &failure);
    for (GList *each = addresses; each != NULL && tried < CROFT_UPSTREAM_ADDRESSES_MAX;
         each = each->next) {
        if (is_blocked(&settings, host, each->data, secret->port))
            continue;
        tried++;
        g_clear_error(&failure);

        GSocket *socket = connect_to(each->data, secret->port, cancellable, &failure);
        if (socket != NULL)
            return socket;
    }
    if (failure == NULL)
        fail_blocked(secret, CROFT_ERROR_FORBIDDEN, error);
    else
        croft_fail(error, CROFT_ERROR_INTERRUPTED, _("Cannot reach the upstream %s: %s"),
                   secret->authority, failure->message);
    return NULL;
}

GIOStream *croft_upstream_connect(const CroftSecret *secret, GCancellable *cancellable,
                                  GError **error)
{
    g_autoptr(GSocket) socket = reach(secret, cancellable, error);
    g_autoptr(GError) failure = NULL;

    if (socket == NULL)
        return NULL;

    g_autoptr(GSocketConnection) plain = g_socket_connection_factory_create_connection(socket);
    g_autoptr(GSocketConnectable) identity = g_network_address_new(secret->host, secret->port);
    /* With nobody to answer "accept-certificate", any fault in the certificate is fatal. */
    g_autoptr(GIOStream) tls = g_tls_client_connection_new(G_IO_STREAM(plain), identity, &failure);

    if (tls == NULL || !g_tls_connection_handshake(G_TLS_CONNECTION(tls), cancellable, &failure)) {
        croft_fail(error, CROFT_ERROR_INTERRUPTED,
                   _("Cannot verify the upstream %s, so nothing was sent to it: %s"),
                   secret->authority, failure->message);
        return NULL;
    }
    /* Many servers send no close_notify, and nearly all frame their response. */
    g_tls_connection_set_require_close_notify(G_TLS_CONNECTION(tls), FALSE);
    g_socket_set_timeout(socket, CROFT_UPSTREAM_SILENCE_SECONDS);
    return g_steal_pointer(&tls);
}
