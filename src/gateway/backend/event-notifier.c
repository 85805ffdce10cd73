/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/backend/event-notifier.h"

#include "common/bus-names.h"

/* Each notification costs one call for each follower, so bursts are coalesced. */
#define MIN_INTERVAL_MS 50

struct CroftEventNotifier {
    GDBusConnection *bus;
    guint subscription, watch, timer;
    gboolean is_pending;

    GMutex lock;
    GCancellable *next;
};

static void notify(CroftEventNotifier *notifier);

static gboolean on_interval_over(gpointer data)
{
    CroftEventNotifier *notifier = data;

    notifier->timer = 0;
    if (notifier->is_pending)
        notify(notifier);
    return G_SOURCE_REMOVE;
}

static void notify(CroftEventNotifier *notifier)
{
    notifier->is_pending = notifier->timer != 0;
    if (notifier->is_pending)
        return;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notifier->lock);
    g_cancellable_cancel(notifier->next);
    g_object_unref(notifier->next);
    notifier->next = g_cancellable_new();
    notifier->timer = g_timeout_add(MIN_INTERVAL_MS, on_interval_over, notifier);
}

static void on_events_added(GDBusConnection *bus, const char *sender, const char *path,
                            const char *interface, const char *signal, GVariant *parameters,
                            gpointer notifier)
{
    notify(notifier);
}

static void on_appeared(GDBusConnection *bus, const char *name, const char *owner,
                        gpointer notifier)
{
    notify(notifier);
}

CroftEventNotifier *croft_event_notifier_new(GDBusConnection *bus)
{
    CroftEventNotifier *notifier = g_new0(CroftEventNotifier, 1);

    g_mutex_init(&notifier->lock);
    notifier->bus = bus;
    notifier->next = g_cancellable_new();
    notifier->subscription = g_dbus_connection_signal_subscribe(
        bus, CROFT_MACHINED_NAME, CROFT_FLEET_INTERFACE, "EventsAdded", CROFT_MANAGER_PATH, NULL,
        G_DBUS_SIGNAL_FLAGS_NONE, on_events_added, notifier, NULL);
    notifier->watch = g_bus_watch_name_on_connection(
        bus, CROFT_MACHINED_NAME, G_BUS_NAME_WATCHER_FLAGS_NONE, on_appeared, NULL, notifier, NULL);
    return notifier;
}

void croft_event_notifier_free(CroftEventNotifier *notifier)
{
    g_bus_unwatch_name(notifier->watch);
    g_dbus_connection_signal_unsubscribe(notifier->bus, notifier->subscription);
    g_clear_handle_id(&notifier->timer, g_source_remove);
    g_object_unref(notifier->next);
    g_mutex_clear(&notifier->lock);
    g_free(notifier);
}

GCancellable *croft_event_notifier_subscribe(CroftEventNotifier *notifier)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notifier->lock);

    return g_object_ref(notifier->next);
}
