/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/peers.h"

#include <glib/gi18n.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/relay.h"
#include "cluster/wire.h"
#include "common/vardict.h"
#include "etcd/watcher.h"

#define ANSWER_SECONDS 5

struct CroftPeers {
    CroftMembership *membership;
    CroftEtcd *etcd;
    CroftCredentials credentials;
    CroftEtcdWatcher *watcher;

    GMutex lock;
    GHashTable *addresses; /* by name */
};

static GHashTable *new_addresses(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static gboolean on_members(GPtrArray *entries, gboolean is_whole, gint64 revision, gpointer data,
                           GError **error)
{
    CroftPeers *peers = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&peers->lock);
    g_autoptr(GHashTable) before = is_whole ? g_steal_pointer(&peers->addresses) : new_addresses();
    GHashTableIter each;
    gpointer name;

    if (is_whole)
        peers->addresses = new_addresses();
    for (guint i = 0; i < entries->len; i++) {
        const CroftEtcdEntry *entry = entries->pdata[i];
        const char *host = entry->key + strlen(CROFT_MEMBERS_PREFIX);

        g_hash_table_insert(before, g_strdup(host), NULL);
        if (entry->value != NULL)
            g_hash_table_insert(peers->addresses, g_strdup(host),
                                g_strdup(croft_vardict_text(entry->value, "address")));
        else
            g_hash_table_remove(peers->addresses, host);
    }
    for (g_hash_table_iter_init(&each, before); g_hash_table_iter_next(&each, &name, NULL);) {
        if (!g_hash_table_contains(peers->addresses, name))
            croft_connections_cut(name);
    }
    return TRUE;
}

CroftPeers *croft_peers_new(CroftMembership *membership, GError **error)
{
    g_autoptr(CroftPeers) peers = g_atomic_rc_box_new0(CroftPeers);
    CroftCredentials *credentials = &peers->credentials;

    peers->membership = croft_membership_ref(membership);
    peers->addresses = new_addresses();
    g_mutex_init(&peers->lock);
    if ((peers->etcd = croft_etcd_http_new(membership, error)) == NULL ||
        (credentials->identity = g_tls_certificate_new_from_file(membership->identity, error)) ==
            NULL ||
        (credentials->authority = g_tls_file_database_new(membership->authority, error)) == NULL)
        return NULL;
    peers->watcher = croft_etcd_watcher_new(peers->etcd, CROFT_MEMBERS_PREFIX, on_members, peers);
    return g_steal_pointer(&peers);
}

void croft_peers_retire(CroftPeers *peers)
{
    g_clear_pointer(&peers->watcher, croft_etcd_watcher_free);
    croft_etcd_http_end_watches(peers->etcd);
}

static void peers_clear(gpointer data)
{
    CroftPeers *peers = data;

    g_clear_pointer(&peers->watcher, croft_etcd_watcher_free);
    g_clear_pointer(&peers->etcd, croft_etcd_http_unref);
    g_clear_object(&peers->credentials.identity);
    g_clear_object(&peers->credentials.authority);
    g_hash_table_unref(peers->addresses);
    g_mutex_clear(&peers->lock);
    croft_membership_unref(peers->membership);
}

CroftPeers *croft_peers_ref(CroftPeers *peers)
{
    return g_atomic_rc_box_acquire(peers);
}

void croft_peers_unref(CroftPeers *peers)
{
    g_atomic_rc_box_release_full(peers, peers_clear);
}

CroftMembership *croft_peers_get_membership(CroftPeers *peers)
{
    return peers->membership;
}

CroftEtcd *croft_peers_get_etcd(CroftPeers *peers)
{
    return peers->etcd;
}

const CroftCredentials *croft_peers_get_credentials(CroftPeers *peers)
{
    return &peers->credentials;
}

char *croft_peers_get_address(CroftPeers *peers, const char *host, GError **error)
{
    g_mutex_lock(&peers->lock);
    char *address = g_strdup(g_hash_table_lookup(peers->addresses, host));
    g_mutex_unlock(&peers->lock);
    if (address != NULL)
        return address;

    /* It has only just joined, or the watcher has had no quorum since the start. */
    g_autoptr(GError) failure = NULL;
    g_autofree char *key = croft_etcd_key("members", host, NULL);
    g_autoptr(CroftEtcdEntry) entry =
        croft_etcd_get(peers->etcd, key, CROFT_ETCD_STALE_OK, &failure);
    if (entry != NULL)
        address = g_strdup(croft_vardict_text(entry->value, "address"));
    if (failure != NULL && failure->code != CROFT_ERROR_NOT_FOUND) {
        g_propagate_error(error, g_steal_pointer(&failure));
    } else if (address == NULL) {
        g_autofree char *quoted = croft_quote(host);

        croft_fail(error, CROFT_ERROR_NOT_FOUND, _("Host %s is not a member of the cluster"),
                   quoted);
    }
    return address;
}

static gboolean ask(CroftPeers *peers, CroftConnection *connection, const char *kind,
                    const char *token, GError **error)
{
    GVariantBuilder request = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&request, "from", peers->membership->name);
    croft_vardict_add_text(&request, "token", token);
    g_socket_set_timeout(connection->socket, ANSWER_SECONDS);

    g_autoptr(GVariant) answer =
        croft_wire_ask(connection->stream, kind, g_variant_builder_end(&request), error);
    g_socket_set_timeout(connection->socket, 0);
    return answer != NULL;
}

CroftConnection *croft_peers_open(CroftPeers *peers, const char *host, const char *kind,
                                  const char *token, GError **error)
{
    g_autofree char *address = croft_peers_get_address(peers, host, error);
    g_autoptr(GError) failure = NULL;

    if (address == NULL)
        return NULL;

    /* One that was kept may be to a host that has rebooted since. */
    for (gboolean is_new = FALSE; !is_new;) {
        g_autoptr(CroftConnection) connection = croft_connections_take_idle(host);

        g_clear_error(&failure);
        is_new = connection == NULL;
        if (is_new)
            connection = croft_connection_open(&peers->credentials, host, address, &failure);
        if (connection != NULL && ask(peers, connection, kind, token, &failure))
            return g_steal_pointer(&connection);
        if (failure->domain == CROFT_ERROR ||
            g_error_matches(failure, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
            break;
    }
    if (failure->domain == CROFT_ERROR)
        g_propagate_error(error, g_steal_pointer(&failure));
    else
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("Host \"%s\" does not answer: %s"), host,
                   failure->message);
    return NULL;
}

typedef struct {
    CroftConnection *connection;
    int local;
} Stream;

static gpointer run_stream(gpointer data)
{
    g_autofree Stream *stream = data;

    if (croft_relay_stream(stream->connection->stream, stream->local, stream->connection->broken))
        croft_connection_put_idle(stream->connection);
    else
        croft_connection_free(stream->connection);
    return NULL;
}

int croft_peers_open_stream(CroftPeers *peers, const char *host, const char *kind,
                            const char *token, GError **error)
{
    g_autoptr(CroftConnection) connection = croft_peers_open(peers, host, kind, token, error);
    int ends[2];

    if (connection == NULL)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        croft_fail_errno(error, "Cannot make a socket");
        return -1;
    }

    Stream *stream = g_memdup2(&(Stream){connection, ends[0]}, sizeof *stream);
    g_autoptr(GThread) thread = g_thread_try_new("stream", run_stream, stream, error);
    if (thread == NULL) {
        g_free(stream);
        close(ends[0]);
        close(ends[1]);
        return -1;
    }
    connection = NULL;
    return ends[1];
}
