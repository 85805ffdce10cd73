/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Wakes every request that follows events, when there may be new ones. */
#pragma once

#include <gio/gio.h>

typedef struct CroftEventNotifier CroftEventNotifier;

/* It rings from the default main context. */
CroftEventNotifier *croft_event_notifier_new(GDBusConnection *bus);
void croft_event_notifier_free(CroftEventNotifier *notifier);

/* A reference to what the next ring will cancel. Any thread may call. */
GCancellable *croft_event_notifier_subscribe(CroftEventNotifier *notifier);
