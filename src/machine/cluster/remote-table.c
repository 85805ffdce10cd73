/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/remote-table.h"

#include <glib/gi18n.h>

#include "machine/cluster/clusterd.h"
#include "machine/cluster/envelope.h"
#include "machine/cluster/host-table.h"

/* After a slow failure, how long other callers get the same answer without a wait of their own. */
#define FAILURE_TTL (2 * G_TIME_SPAN_SECOND)

typedef struct {
    GMutex lock; /* held while it connects */
    GDBusConnection *connection;
    GError *failure;
    gint64 retry_at;
} Remote;

struct CroftRemoteTable {
    GMutex lock;
    GHashTable *by_name;
};

static void remote_free(gpointer data)
{
    Remote *remote = data;

    g_clear_object(&remote->connection);
    g_clear_error(&remote->failure);
    g_mutex_clear(&remote->lock);
    g_free(remote);
}

CroftRemoteTable *croft_remote_table_new(void)
{
    CroftRemoteTable *remotes = g_new0(CroftRemoteTable, 1);

    g_mutex_init(&remotes->lock);
    remotes->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, remote_free);
    return remotes;
}

void croft_remote_table_free(CroftRemoteTable *remotes)
{
    g_hash_table_unref(remotes->by_name);
    g_mutex_clear(&remotes->lock);
    g_free(remotes);
}

static Remote *get_remote(CroftRemoteTable *remotes, const char *name)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&remotes->lock);
    Remote *remote = g_hash_table_lookup(remotes->by_name, name);

    if (remote == NULL) {
        remote = g_new0(Remote, 1);
        g_mutex_init(&remote->lock);
        g_hash_table_insert(remotes->by_name, g_strdup(name), remote);
    }
    return remote;
}

gboolean croft_remote_table_check_up(CroftHost *host, const char *target, GError **error)
{
    /* Without quorum the table stands still, and that host may be back. */
    return !croft_host_table_is_down(host, target) || !croft_cluster_check_quorum(host, NULL) ||
           croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("Host \"%s\" is down or cut off: what it has cannot be used until it is "
                        "back"),
                      target);
}

static void reconnect(CroftHost *host, const char *target, Remote *remote)
{
    gint64 began = g_get_monotonic_time();

    g_clear_object(&remote->connection);
    g_clear_error(&remote->failure);

    int socket = croft_clusterd_connect(host, target, &remote->failure);
    if (socket >= 0)
        remote->connection = croft_envelope_connect(socket, &remote->failure);
    if (remote->connection != NULL) {
        g_dbus_connection_start_message_processing(remote->connection);
        return;
    }

    gint64 now = g_get_monotonic_time();
    remote->retry_at = now + MIN(now - began, FAILURE_TTL);
}

GDBusConnection *croft_remote_table_connect(CroftHost *host, const char *target, GError **error)
{
    if (!croft_remote_table_check_up(host, target, error))
        return NULL;

    Remote *remote = get_remote(host->cluster->remotes, target);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&remote->lock);
    if (remote->connection != NULL ? g_dbus_connection_is_closed(remote->connection)
                                   : g_get_monotonic_time() >= remote->retry_at)
        reconnect(host, target, remote);
    if (remote->connection != NULL)
        return g_object_ref(remote->connection);
    croft_fail(error, CROFT_ERROR_UNAVAILABLE, "%s", remote->failure->message);
    return NULL;
}
