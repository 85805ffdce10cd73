/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <glib/gi18n.h>
#include <netinet/in.h>

#include "cluster/daemon-private.h"
#include "cluster/offers.h"
#include "cluster/serve.h"

#define BACKLOG 1024

struct CroftDaemon {
    CroftService *service;
    CroftJoinFunc on_join;
    CroftPeerServer server;
    guint sweeper;

    GMutex reloading; /* over these three */
    GSocket *listener;
    GSource *accepter;
    gboolean holds_service;

    GMutex lock; /* over the rest */
    GCond served;
    guint serving;
    CroftPeers *peers; /* NULL while the host is alone */
};

CroftService *croft_daemon_service(CroftDaemon *daemon)
{
    return daemon->service;
}

CroftPeers *croft_daemon_get_peers(CroftDaemon *daemon, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&daemon->lock);

    if (daemon->peers != NULL)
        return croft_peers_ref(daemon->peers);
    croft_fail(error, CROFT_ERROR_WRONG_STATE,
               _("This host is in no cluster: \"croftctl cluster init\" makes one"));
    return NULL;
}

CroftMembership *croft_daemon_get_membership(CroftDaemon *daemon, GError **error)
{
    g_autoptr(CroftPeers) peers = croft_daemon_get_peers(daemon, error);

    return peers != NULL ? croft_membership_ref(croft_peers_get_membership(peers)) : NULL;
}

CroftEtcdHttp *croft_daemon_get_etcd(CroftDaemon *daemon, GError **error)
{
    g_autoptr(CroftPeers) peers = croft_daemon_get_peers(daemon, error);

    return peers != NULL ? croft_etcd_http_ref(croft_peers_get_etcd(peers)) : NULL;
}

gboolean croft_daemon_ping(CroftDaemon *daemon, const char *host, GError **error)
{
    g_autoptr(CroftPeers) peers = croft_daemon_get_peers(daemon, error);
    g_autoptr(CroftConnection) connection =
        peers != NULL ? croft_peers_open(peers, host, "ping", NULL, error) : NULL;

    return connection != NULL;
}

typedef struct {
    CroftDaemon *daemon;
    CroftConnection *connection;
} Client;

static void finish_client(Client *client)
{
    CroftDaemon *daemon = client->daemon;

    croft_connection_free(client->connection);
    g_free(client);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&daemon->lock);
    daemon->serving--;
    g_cond_signal(&daemon->served);
}

static gpointer run_client(gpointer data)
{
    Client *client = data;

    croft_serve_peer(&client->daemon->server, client->connection);
    finish_client(client);
    return NULL;
}

static gboolean on_incoming(GSocket *listener, GIOCondition condition, gpointer data)
{
    CroftDaemon *daemon = data;
    g_autoptr(GSocket) socket = g_socket_accept(listener, NULL, NULL);
    g_autoptr(CroftPeers) peers = croft_daemon_get_peers(daemon, NULL);

    if (socket == NULL || peers == NULL)
        return G_SOURCE_CONTINUE;

    g_autoptr(GSocketConnection) accepted = g_socket_connection_factory_create_connection(socket);
    Client client = {daemon, croft_connection_admit(croft_peers_get_credentials(peers), accepted)};
    if (client.connection == NULL)
        return G_SOURCE_CONTINUE;
    g_mutex_lock(&daemon->lock);
    daemon->serving++;
    g_mutex_unlock(&daemon->lock);

    Client *copy = g_memdup2(&client, sizeof client);
    g_autoptr(GThread) thread = g_thread_try_new("peer", run_client, copy, NULL);
    if (thread == NULL)
        finish_client(copy);
    return G_SOURCE_CONTINUE;
}

static gboolean start_listening(CroftDaemon *daemon, const char *address, GError **error)
{
    g_autoptr(GSocketAddress) local =
        g_inet_socket_address_new_from_string(address, CROFT_CLUSTER_PORT);

    if (local == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is no IP address"), address);

    g_autoptr(GSocket) socket = g_socket_new(g_socket_address_get_family(local),
                                             G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_TCP, error);
    if (socket == NULL)
        return FALSE;
    g_socket_set_blocking(socket, FALSE);
    g_socket_set_listen_backlog(socket, BACKLOG);
    /* At boot the address may not be there yet. */
    if (!g_socket_set_option(socket, IPPROTO_IP, IP_FREEBIND, 1, error) ||
        !g_socket_bind(socket, local, TRUE, error) || !g_socket_listen(socket, error))
        return FALSE;
    daemon->listener = g_steal_pointer(&socket);
    daemon->accepter = g_socket_create_source(daemon->listener, G_IO_IN, NULL);
    g_source_set_callback(daemon->accepter, G_SOURCE_FUNC(on_incoming), daemon, NULL);
    g_source_attach(daemon->accepter, NULL);
    return TRUE;
}

static void set_holding(CroftDaemon *daemon, gboolean holds)
{
    if (holds && !daemon->holds_service)
        croft_service_hold(daemon->service);
    else if (!holds && daemon->holds_service)
        croft_service_release(daemon->service);
    daemon->holds_service = holds;
}

/* Takes @peers, which is NULL for a host that is alone. */
static void replace_peers(CroftDaemon *daemon, CroftPeers *peers)
{
    g_mutex_lock(&daemon->lock);
    g_autoptr(CroftPeers) former = daemon->peers;
    daemon->peers = peers;
    g_mutex_unlock(&daemon->lock);

    set_holding(daemon, peers != NULL);
    if (peers == NULL && daemon->listener != NULL) {
        g_source_destroy(daemon->accepter);
        g_clear_pointer(&daemon->accepter, g_source_unref);
        g_socket_shutdown(daemon->listener, TRUE, TRUE, NULL);
        g_clear_object(&daemon->listener);
        croft_connections_cut(NULL);
    }
    if (former != NULL)
        croft_peers_retire(former);
}

gboolean croft_daemon_reload(CroftDaemon *daemon, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&daemon->reloading);
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftMembership) membership = croft_membership_load(&failure);

    if (g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        replace_peers(daemon, NULL);
        return TRUE;
    }

    g_autoptr(CroftPeers) peers = membership != NULL ? croft_peers_new(membership, &failure) : NULL;
    if (peers == NULL ||
        (daemon->listener == NULL && !start_listening(daemon, membership->address, &failure))) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    replace_peers(daemon, g_steal_pointer(&peers));
    return TRUE;
}

static gboolean sweep(gpointer data)
{
    croft_connections_sweep();
    croft_offers_sweep();
    return G_SOURCE_CONTINUE;
}

static CroftPeers *get_peers(gpointer daemon, GError **error)
{
    return croft_daemon_get_peers(daemon, error);
}

static GVariant *join(gpointer data, GVariant *request, GError **error)
{
    CroftDaemon *daemon = data;

    return daemon->on_join(daemon, request, error);
}

static void on_leaving(gpointer data)
{
    CroftDaemon *daemon = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&daemon->reloading);

    set_holding(daemon, FALSE);
}

CroftDaemon *croft_daemon_new(CroftService *service, CroftJoinFunc on_join)
{
    CroftDaemon *daemon = g_new0(CroftDaemon, 1);

    daemon->service = service;
    daemon->on_join = on_join;
    daemon->server = (CroftPeerServer){croft_service_bus(service), get_peers, join, daemon};
    daemon->sweeper = g_timeout_add_seconds(1, sweep, NULL);
    g_mutex_init(&daemon->reloading);
    g_mutex_init(&daemon->lock);
    g_cond_init(&daemon->served);
    croft_service_on_leaving(service, on_leaving, daemon);
    return daemon;
}

void croft_daemon_free(CroftDaemon *daemon)
{
    g_source_remove(daemon->sweeper);
    replace_peers(daemon, NULL);
    g_mutex_lock(&daemon->lock);
    while (daemon->serving > 0)
        g_cond_wait(&daemon->served, &daemon->lock);
    g_mutex_unlock(&daemon->lock);
    g_mutex_clear(&daemon->reloading);
    g_mutex_clear(&daemon->lock);
    g_cond_clear(&daemon->served);
    g_free(daemon);
}
