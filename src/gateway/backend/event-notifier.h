/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Wakes the requests that follow events, whenever there may be new ones. */
#pragma once

#include <gio/gio.h>

typedef struct CroftEventNotifier CroftEventNotifier;

/* It notifies from the default main context. */
CroftEventNotifier *croft_event_notifier_new(GDBusConnection *bus);
void croft_event_notifier_free(CroftEventNotifier *notifier);

/* A new reference to a cancellable that the next notification cancels. Thread-safe. */
GCancellable *croft_event_notifier_subscribe(CroftEventNotifier *notifier);
