/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/connection.h"

#include "cluster/membership.h"
#include "cluster/tcp.h"

#define CONNECT_SECONDS 3
#define UNKNOWN_TIMEOUT (60 * G_TIME_SPAN_SECOND)
#define IDLE_TIMEOUT (60 * G_TIME_SPAN_SECOND)

G_LOCK_DEFINE_STATIC(table);
static GQueue table; /* the most recently used first */

static GSocketConnectable *identity_of(const char *host)
{
    g_autofree char *name = g_strconcat(host, CROFT_HOST_SUFFIX, NULL);

    return g_network_address_new(name, CROFT_CLUSTER_PORT);
}

/*
 * Not g_tls_client_connection_new(): a connection that is made without a database first reads all
 * of the system's authorities, which takes far longer than the handshake.
 */
static GIOStream *tls_new(GType type, GSocketConnection *plain, const CroftCredentials *credentials,
                          GError **error)
{
    return g_initable_new(type, NULL, error, "base-io-stream", plain, "database",
                          credentials->authority, "certificate", credentials->identity, NULL);
}

static CroftConnection *connection_new(GSocketConnection *plain, GIOStream *stream)
{
    CroftConnection *connection = g_new0(CroftConnection, 1);

    connection->socket = g_object_ref(g_socket_connection_get_socket(plain));
    connection->stream = stream;
    connection->broken = g_cancellable_new();
    connection->since = g_get_monotonic_time();
    croft_tcp_prepare(connection->socket);
    return connection;
}

static void cut(CroftConnection *connection)
{
    g_socket_shutdown(connection->socket, TRUE, TRUE, NULL);
    g_cancellable_cancel(connection->broken);
}

static void destroy(gpointer data)
{
    CroftConnection *connection = data;

    /* So that closing the TLS does not wait for the other host. */
    cut(connection);
    g_object_unref(connection->stream);
    g_object_unref(connection->socket);
    g_object_unref(connection->broken);
    g_free(connection->host);
    g_free(connection->address);
    g_free(connection);
}

void croft_connection_free(CroftConnection *connection)
{
    G_LOCK(table);
    g_queue_remove(&table, connection);
    G_UNLOCK(table);
    destroy(connection);
}

CroftConnection *croft_connection_open(const CroftCredentials *credentials, const char *host,
                                       const char *address, GError **error)
{
    g_autoptr(GSocketClient) client =
        g_object_new(G_TYPE_SOCKET_CLIENT, "timeout", CONNECT_SECONDS, "enable-proxy", FALSE, NULL);
    g_autoptr(GSocketConnectable) target = g_network_address_new(address, CROFT_CLUSTER_PORT);
    g_autoptr(GSocketConnectable) identity = identity_of(host);
    g_autoptr(GSocketConnection) plain = g_socket_client_connect(client, target, NULL, error);
    GType type = g_tls_backend_get_client_connection_type(g_tls_backend_get_default());
    GIOStream *stream = plain != NULL ? tls_new(type, plain, credentials, error) : NULL;

    if (stream == NULL)
        return NULL;
    g_tls_client_connection_set_server_identity(G_TLS_CLIENT_CONNECTION(stream), identity);

    CroftConnection *connection = connection_new(plain, stream);
    connection->host = g_strdup(host);
    G_LOCK(table);
    g_queue_push_head(&table, connection);
    G_UNLOCK(table);
    return connection;
}

static gboolean has_room(const char *address)
{
    guint unknown = 0, of_address = 0;

    for (GList *each = table.head; each != NULL; each = each->next) {
        const CroftConnection *other = each->data;

        unknown += other->host == NULL;
        of_address += other->host == NULL && g_str_equal(other->address, address);
    }
    return table.length < CROFT_CONNECTIONS_MAX && unknown < CROFT_UNKNOWN_MAX &&
           of_address < CROFT_UNKNOWN_PER_ADDRESS_MAX;
}

/* Unlike a client, a server accepts no certificate by itself. */
static gboolean accept_certificate(GTlsConnection *tls, GTlsCertificate *certificate,
                                   GTlsCertificateFlags errors, gpointer unused)
{
    return errors == 0;
}

CroftConnection *croft_connection_admit(const CroftCredentials *credentials,
                                        GSocketConnection *accepted)
{
    g_autoptr(GSocketAddress) from = g_socket_connection_get_remote_address(accepted, NULL);
    GType type = g_tls_backend_get_server_connection_type(g_tls_backend_get_default());
    GIOStream *stream = from != NULL ? tls_new(type, accepted, credentials, NULL) : NULL;

    if (stream == NULL)
        return NULL;

    /* A host that joins has no certificate yet. One that is shown must be good. */
    g_object_set(stream, "authentication-mode", G_TLS_AUTHENTICATION_REQUESTED, NULL);
    g_signal_connect(stream, "accept-certificate", G_CALLBACK(accept_certificate), NULL);

    CroftConnection *connection = connection_new(accepted, stream);
    connection->address =
        g_inet_address_to_string(g_inet_socket_address_get_address(G_INET_SOCKET_ADDRESS(from)));
    G_LOCK(table);
    gboolean fits = has_room(connection->address);
    if (fits)
        g_queue_push_head(&table, connection);
    G_UNLOCK(table);
    if (!fits)
        g_clear_pointer(&connection, destroy);
    return connection;
}

gboolean croft_connection_identify(CroftConnection *connection, const char *host)
{
    GTlsConnection *tls = G_TLS_CONNECTION(connection->stream);

    if (connection->host != NULL)
        return g_str_equal(connection->host, host);

    GTlsCertificate *certificate = g_tls_connection_get_peer_certificate(tls);
    g_autoptr(GSocketConnectable) identity = identity_of(host);
    if (certificate == NULL || g_tls_connection_get_peer_certificate_errors(tls) != 0 ||
        g_tls_certificate_verify(certificate, identity, NULL) != 0)
        return FALSE;
    G_LOCK(table);
    connection->host = g_strdup(host);
    G_UNLOCK(table);
    return TRUE;
}

void croft_connection_put_idle(CroftConnection *connection)
{
    G_LOCK(table);
    connection->is_idle = TRUE;
    connection->since = g_get_monotonic_time();
    g_queue_remove(&table, connection);
    g_queue_push_head(&table, connection);
    G_UNLOCK(table);
}

static gboolean is_usable(const CroftConnection *connection)
{
    /* Nothing is sent on an idle one but its end. */
    return !g_cancellable_is_cancelled(connection->broken) &&
           g_socket_condition_check(connection->socket, G_IO_IN) == 0;
}

CroftConnection *croft_connections_take_idle(const char *host)
{
    CroftConnection *found = NULL;

    G_LOCK(table);
    for (GList *each = table.head; each != NULL && found == NULL; each = each->next) {
        CroftConnection *connection = each->data;

        if (connection->is_idle && g_str_equal(connection->host, host) && is_usable(connection)) {
            connection->is_idle = FALSE;
            found = connection;
        }
    }
    G_UNLOCK(table);
    return found;
}

void croft_connections_cut(const char *host)
{
    G_LOCK(table);
    for (GList *each = table.head; each != NULL; each = each->next) {
        CroftConnection *connection = each->data;

        if (host == NULL || g_strcmp0(connection->host, host) == 0)
            cut(connection);
    }
    G_UNLOCK(table);
    croft_connections_sweep();
}

void croft_connections_sweep(void)
{
    gint64 now = g_get_monotonic_time();
    GSList *unused = NULL;

    G_LOCK(table);
    for (GList *each = table.head, *next; each != NULL; each = next) {
        CroftConnection *connection = each->data;
        GTimeSpan age = now - connection->since;

        next = each->next;
        if (connection->is_idle && (age > IDLE_TIMEOUT || !is_usable(connection))) {
            g_queue_delete_link(&table, each);
            unused = g_slist_prepend(unused, connection);
        } else if ((connection->host == NULL && age > UNKNOWN_TIMEOUT) ||
                   croft_tcp_is_dead(connection->socket)) {
            cut(connection);
        }
    }
    G_UNLOCK(table);
    g_slist_free_full(unused, destroy);
}
