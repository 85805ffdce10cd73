/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/signals.h"

#include "common/bus-names.h"

G_LOCK_DEFINE_STATIC(on_events);
static void (*on_events)(void);

static void emit(CroftHost *host, const char *interface, const char *name, GVariant *parameters)
{
    g_dbus_connection_emit_signal(croft_service_bus(host->service), NULL, CROFT_MANAGER_PATH,
                                  interface, name, parameters, NULL);
}

void croft_signal_revoked(CroftHost *host, GStrv ids)
{
    if (ids[0] != NULL)
        emit(host, CROFT_MACHINED_NAME ".Manager", "Revoked", g_variant_new("(^as)", ids));
}

void croft_signal_suspended(CroftHost *host, const char *sandbox)
{
    emit(host, CROFT_MACHINED_NAME ".Manager", "Suspended", g_variant_new("(s)", sandbox));
}

void croft_signal_events_added(CroftHost *host)
{
    emit(host, CROFT_FLEET_INTERFACE, "EventsAdded", NULL);
    G_LOCK(on_events);
    if (on_events != NULL)
        on_events();
    G_UNLOCK(on_events);
}

void croft_signal_watch_events(void (*func)(void))
{
    G_LOCK(on_events);
    on_events = func;
    G_UNLOCK(on_events);
}
