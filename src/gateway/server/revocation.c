/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/server/revocation.h"

#include "gateway/backend/backend.h"
#include "gateway/http/connection-table.h"

#define CHECK_ATTEMPTS 5
#define CHECK_PAUSE G_TIME_SPAN_SECOND

struct CroftRevocation {
    CroftBackend *backend;
    CroftConnectionTable *connections;
    GThreadPool *checker;
    char *sender; /* croft-machined's unique name on the bus */
    guint subscription, watch;
    guint expiry_timer; /* runs while croft-machined is down, and so announces no expiry */
};

static void on_revoked(GDBusConnection *bus, const char *sender, const char *path,
                       const char *interface, const char *signal, GVariant *parameters,
                       gpointer data)
{
    CroftRevocation *revocation = data;
    g_autofree const char **ids = NULL;

    /* Anyone may send a signal straight to us, and older GDBus does not check the sender. */
    if (g_strcmp0(revocation->sender, sender) != 0 ||
        !g_variant_is_of_type(parameters, G_VARIANT_TYPE("(as)")))
        return;
    g_variant_get(parameters, "(^a&s)", &ids);
    for (const char **id = ids; *id != NULL; id++)
        croft_connection_table_revoke(revocation->connections, *id);
}

/* A key that cannot be verified counts as invalid. */
static gboolean is_valid(CroftRevocation *revocation, const CroftKeyInUse *key)
{
    CroftSite site = {.audience = key->audience};
    CroftHttpRequest request = {
        .backend = revocation->backend,
        .socket = -1,
        .endpoint = CROFT_HTTP_ENDPOINT_EDGE,
        .site = &site,
        .credential = key->key,
        .groups = {croft_limit_group(&croft_limit_group_unidentified, "again")},
    };

    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GVariant) caller = croft_backend_call(
            &request, &(CroftBusCall){CROFT_MANAGER_PATH, "DescribeCaller"}, NULL, &error);

        if (caller != NULL || attempt == CHECK_ATTEMPTS ||
            !croft_backend_may_recover(revocation->backend, error))
            return caller != NULL;
        g_usleep(CHECK_PAUSE);
    }
}

static void check_keys(gpointer data, gpointer unused)
{
    CroftRevocation *revocation = data;
    g_autoptr(GPtrArray) keys = croft_connection_table_list_keys(revocation->connections);

    for (guint i = 0; i < keys->len; i++) {
        const CroftKeyInUse *key = keys->pdata[i];

        if (!is_valid(revocation, key))
            croft_connection_table_revoke(revocation->connections, key->id);
    }
}

static gboolean on_tick(gpointer data)
{
    CroftRevocation *revocation = data;

    croft_connection_table_revoke_expired(revocation->connections);
    return G_SOURCE_CONTINUE;
}

/* The previous croft-machined may have died between a revocation and its signal. */
static void on_appeared(GDBusConnection *bus, const char *name, const char *owner, gpointer data)
{
    CroftRevocation *revocation = data;

    g_clear_handle_id(&revocation->expiry_timer, g_source_remove);
    if (g_strcmp0(revocation->sender, owner) == 0)
        return;
    g_free(revocation->sender);
    revocation->sender = g_strdup(owner);
    g_thread_pool_push(revocation->checker, revocation, NULL);
}

static void on_vanished(GDBusConnection *bus, const char *name, gpointer data)
{
    CroftRevocation *revocation = data;

    if (revocation->expiry_timer == 0)
        revocation->expiry_timer = g_timeout_add_seconds(1, on_tick, revocation);
}

CroftRevocation *croft_revocation_new(CroftBackend *backend, CroftConnectionTable *connections)
{
    CroftRevocation *revocation = g_new(CroftRevocation, 1);
    GDBusConnection *bus = croft_backend_bus(backend);

    *revocation = (CroftRevocation){backend, connections,
                                    g_thread_pool_new(check_keys, NULL, 1, FALSE, NULL)};
    revocation->subscription = g_dbus_connection_signal_subscribe(
        bus, CROFT_MACHINED_NAME, CROFT_MACHINED_NAME ".Manager", "Revoked", CROFT_MANAGER_PATH,
        NULL, G_DBUS_SIGNAL_FLAGS_NONE, on_revoked, revocation, NULL);
    revocation->watch =
        g_bus_watch_name_on_connection(bus, CROFT_MACHINED_NAME, G_BUS_NAME_WATCHER_FLAGS_NONE,
                                       on_appeared, on_vanished, revocation, NULL);

    /* The watch reports the owner too late: requests are being served by then. */
    g_autoptr(GVariant) owner = g_dbus_connection_call_sync(
        bus, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
        "GetNameOwner", g_variant_new("(s)", CROFT_MACHINED_NAME), G_VARIANT_TYPE("(s)"),
        G_DBUS_CALL_FLAGS_NONE, -1, NULL, NULL);
    if (owner != NULL)
        g_variant_get(owner, "(s)", &revocation->sender);
    return revocation;
}

void croft_revocation_free(CroftRevocation *revocation)
{
    g_bus_unwatch_name(revocation->watch);
    g_dbus_connection_signal_unsubscribe(croft_backend_bus(revocation->backend),
                                         revocation->subscription);
    g_clear_handle_id(&revocation->expiry_timer, g_source_remove);
    g_thread_pool_free(revocation->checker, TRUE, TRUE);
    g_free(revocation->sender);
    g_free(revocation);
}
