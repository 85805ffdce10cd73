/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/clusterd.h"

#include <gio/gunixfdlist.h>

#include "common/bus-names.h"

#define TIMEOUT_MS 20000
/* Together below the 128 replies that the bus lets a connection wait for. */
#define CALLS_OF_A_KIND_MAX 60

/* Apart, so that an etcd that hangs does not keep streams waiting, nor a dead host etcd. */
typedef enum {
    FOR_ETCD,
    FOR_HOSTS,
    N_KINDS
} CallKind;

struct CroftClusterd {
    CroftEtcd etcd;
    GMutex lock;
    GCond returned;
    guint calls[N_KINDS];
    GDBusConnection *bus;
};

static GDBusConnection *connect_to_bus(GError **error)
{
    g_autofree char *address = g_dbus_address_get_for_bus_sync(G_BUS_TYPE_SYSTEM, NULL, error);
    GDBusConnectionFlags flags = G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT |
                                 G_DBUS_CONNECTION_FLAGS_MESSAGE_BUS_CONNECTION;
    GDBusConnection *bus =
        address != NULL ? g_dbus_connection_new_for_address_sync(address, flags, NULL, NULL, error)
                        : NULL;

    /* Only by a name can the bus's policy keep strangers' signals from a connection. */
    if (bus != NULL)
        g_dbus_connection_call(bus, "org.freedesktop.DBus", "/org/freedesktop/DBus",
                               "org.freedesktop.DBus", "RequestName",
                               g_variant_new("(su)", CROFT_CLUSTER_BUS_NAME ".Client", 0), NULL,
                               G_DBUS_CALL_FLAGS_NONE, -1, NULL, NULL, NULL);
    return bus;
}

static gboolean begin_call(CroftClusterd *clusterd, CallKind kind, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&clusterd->lock);

    if (clusterd->bus == NULL && (clusterd->bus = connect_to_bus(error)) == NULL)
        return FALSE;
    while (clusterd->calls[kind] == CALLS_OF_A_KIND_MAX)
        g_cond_wait(&clusterd->returned, &clusterd->lock);
    clusterd->calls[kind]++;
    return TRUE;
}

static void end_call(CroftClusterd *clusterd, CallKind kind)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&clusterd->lock);

    clusterd->calls[kind]--;
    g_cond_broadcast(&clusterd->returned);
}

static GVariant *call(CroftClusterd *clusterd, const char *method, GVariant *parameters,
                      GUnixFDList *fds, GUnixFDList **reply_fds, GError **error)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(parameters);
    CallKind kind = g_str_has_suffix(method, "Etcd") ? FOR_ETCD : FOR_HOSTS;
    GError *failure = NULL;

    if (!begin_call(clusterd, kind, error))
        return NULL;

    GVariant *reply = g_dbus_connection_call_with_unix_fd_list_sync(
        clusterd->bus, CROFT_CLUSTER_BUS_NAME, CROFT_CLUSTER_PATH,
        CROFT_CLUSTER_BUS_NAME ".Transport", method, held,
        G_VARIANT_TYPE(reply_fds != NULL ? "(h)" : "(s)"), G_DBUS_CALL_FLAGS_NONE, TIMEOUT_MS, fds,
        reply_fds, NULL, &failure);
    end_call(clusterd, kind);
    if (reply != NULL)
        return reply;

    gboolean is_of_bus = failure->domain != CROFT_ERROR;
    gboolean is_late = g_error_matches(failure, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
    croft_error_normalize(failure);
    if (is_late)
        failure->code = CROFT_ERROR_INTERRUPTED;
    if (is_of_bus)
        g_prefix_error(&failure, "croft-clusterd: ");
    g_propagate_error(error, failure);
    return NULL;
}

static char *call_for_text(CroftClusterd *clusterd, const char *method, GVariant *parameters,
                           GUnixFDList *fds, GError **error)
{
    g_autoptr(GVariant) reply = call(clusterd, method, parameters, fds, NULL, error);
    char *text = NULL;

    if (reply != NULL)
        g_variant_get(reply, "(s)", &text);
    return text;
}

static int call_for_socket(CroftClusterd *clusterd, const char *method, GVariant *parameters,
                           GError **error)
{
    g_autoptr(GUnixFDList) fds = NULL;
    g_autoptr(GVariant) reply = call(clusterd, method, parameters, NULL, &fds, error);

    if (reply != NULL && fds == NULL)
        croft_fail(error, CROFT_ERROR_INTERNAL, "croft-clusterd sent no socket");
    return fds != NULL ? g_unix_fd_list_get(fds, 0, error) : -1;
}

static char *ask_etcd(CroftEtcd *etcd, const char *path, const char *json, GError **error)
{
    return call_for_text((CroftClusterd *)etcd, "AskEtcd", g_variant_new("(ss)", path, json), NULL,
                         error);
}

static int watch_etcd(CroftEtcd *etcd, const char *json, GError **error)
{
    return call_for_socket((CroftClusterd *)etcd, "WatchEtcd", g_variant_new("(s)", json), error);
}

CroftEtcd *croft_cluster_get_etcd(CroftHost *host)
{
    return &host->cluster->clusterd->etcd;
}

int croft_clusterd_connect(CroftHost *host, const char *target, GError **error)
{
    return call_for_socket(host->cluster->clusterd, "Connect", g_variant_new("(s)", target), error);
}

char *croft_clusterd_offer(CroftHost *host, const char *target, int stream, GError **error)
{
    g_autoptr(GUnixFDList) fds = g_unix_fd_list_new();

    if (g_unix_fd_list_append(fds, stream, error) < 0)
        return NULL;
    return call_for_text(host->cluster->clusterd, "OfferStream", g_variant_new("(sh)", target, 0),
                         fds, error);
}

int croft_clusterd_claim(CroftHost *host, const char *source, const char *token, GError **error)
{
    return call_for_socket(host->cluster->clusterd, "ClaimStream",
                           g_variant_new("(ss)", source, token), error);
}

CroftClusterd *croft_clusterd_new(void)
{
    CroftClusterd *clusterd = g_new0(CroftClusterd, 1);

    clusterd->etcd = (CroftEtcd){ask_etcd, watch_etcd};
    g_mutex_init(&clusterd->lock);
    g_cond_init(&clusterd->returned);
    return clusterd;
}

void croft_clusterd_free(CroftClusterd *clusterd)
{
    if (clusterd->bus != NULL)
        g_dbus_connection_close_sync(clusterd->bus, NULL, NULL);
    g_clear_object(&clusterd->bus);
    g_mutex_clear(&clusterd->lock);
    g_cond_clear(&clusterd->returned);
    g_free(clusterd);
}
