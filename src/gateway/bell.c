/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/bell.h"

#include "gateway/machined.h"

/* Each ring costs a call for each follower, so a burst of events rings no more often than this. */
#define REST_MS 50

struct CroftBell {
    GDBusConnection *bus;
    guint subscription, watch, rest;
    gboolean owed;

    GMutex lock;
    GCancellable *next;
};

static void ring(CroftBell *bell);

static gboolean on_rested(gpointer data)
{
    CroftBell *bell = data;

    bell->rest = 0;
    if (bell->owed)
        ring(bell);
    return G_SOURCE_REMOVE;
}

static void ring(CroftBell *bell)
{
    bell->owed = bell->rest != 0;
    if (bell->owed)
        return;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bell->lock);
    g_cancellable_cancel(bell->next);
    g_object_unref(bell->next);
    bell->next = g_cancellable_new();
    bell->rest = g_timeout_add(REST_MS, on_rested, bell);
}

static void on_events_added(GDBusConnection *bus, const char *sender, const char *path,
                            const char *interface, const char *signal, GVariant *parameters,
                            gpointer bell)
{
    ring(bell);
}

static void on_appeared(GDBusConnection *bus, const char *name, const char *owner, gpointer bell)
{
    ring(bell);
}

CroftBell *croft_bell_new(GDBusConnection *bus)
{
    CroftBell *bell = g_new0(CroftBell, 1);

    g_mutex_init(&bell->lock);
    bell->bus = bus;
    bell->next = g_cancellable_new();
    bell->subscription = g_dbus_connection_signal_subscribe(
        bus, CROFT_MACHINED_NAME, CROFT_FLEET_INTERFACE, "EventsAdded", CROFT_MANAGER_PATH, NULL,
        G_DBUS_SIGNAL_FLAGS_NONE, on_events_added, bell, NULL);
    bell->watch = g_bus_watch_name_on_connection(
        bus, CROFT_MACHINED_NAME, G_BUS_NAME_WATCHER_FLAGS_NONE, on_appeared, NULL, bell, NULL);
    return bell;
}

void croft_bell_free(CroftBell *bell)
{
    g_bus_unwatch_name(bell->watch);
    g_dbus_connection_signal_unsubscribe(bell->bus, bell->subscription);
    g_clear_handle_id(&bell->rest, g_source_remove);
    g_object_unref(bell->next);
    g_mutex_clear(&bell->lock);
    g_free(bell);
}

GCancellable *croft_bell_listen(CroftBell *bell)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bell->lock);

    return g_object_ref(bell->next);
}
