/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Tells croft-machined when the client of a slow call has disconnected, so that the call does not
 * stay queued there. All calls share one timer in the default main context, so a quick call costs
 * only a list insertion. Thread-safe.
 */
#pragma once

#include <gio/gio.h>
#include <poll.h>

typedef struct CroftDisconnectWatcher CroftDisconnectWatcher;

/* It must stay valid, with its socket and its id, until it is removed. */
typedef struct {
    struct pollfd client;
    const char *request_id;

    gint64 began;
    GList link;
} CroftWatchedCall;

CroftDisconnectWatcher *croft_disconnect_watcher_new(GDBusConnection *bus);
void croft_disconnect_watcher_free(CroftDisconnectWatcher *watcher);

void croft_disconnect_watcher_add(CroftDisconnectWatcher *watcher, CroftWatchedCall *call);
void croft_disconnect_watcher_remove(CroftDisconnectWatcher *watcher, CroftWatchedCall *call);
