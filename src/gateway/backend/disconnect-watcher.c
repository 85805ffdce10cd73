/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/backend/disconnect-watcher.h"

#include "common/bus-names.h"

/* A call is first checked when it is at least this old, and then this often. */
#define CHECK_MS 250

struct CroftDisconnectWatcher {
    GDBusConnection *bus;

    GMutex lock;
    GQueue calls;
    guint timer;
    gboolean was_used; /* since the timer last fired */
};

CroftDisconnectWatcher *croft_disconnect_watcher_new(GDBusConnection *bus)
{
    CroftDisconnectWatcher *watcher = g_new0(CroftDisconnectWatcher, 1);

    watcher->bus = bus;
    g_mutex_init(&watcher->lock);
    return watcher;
}

void croft_disconnect_watcher_free(CroftDisconnectWatcher *watcher)
{
    g_clear_handle_id(&watcher->timer, g_source_remove);
    g_mutex_clear(&watcher->lock);
    g_free(watcher);
}

/* AbandonRequest is repeated at every check, since the call may not have arrived yet. */
static gboolean check_calls(gpointer data)
{
    CroftDisconnectWatcher *watcher = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watcher->lock);
    gint64 threshold = g_get_monotonic_time() - CHECK_MS * G_TIME_SPAN_MILLISECOND;

    for (GList *each = watcher->calls.head; each != NULL; each = each->next) {
        CroftWatchedCall *call = each->data;

        if (call->began <= threshold && poll(&call->client, 1, 0) > 0)
            g_dbus_connection_call(watcher->bus, CROFT_MACHINED_NAME, CROFT_MANAGER_PATH,
                                   CROFT_MACHINED_NAME ".Manager", "AbandonRequest",
                                   g_variant_new("(sa{sv})", call->request_id, NULL), NULL,
                                   G_DBUS_CALL_FLAGS_NO_AUTO_START, -1, NULL, NULL, NULL);
    }
    /* An idle gateway does not wake up. */
    if (watcher->calls.length == 0 && !watcher->was_used)
        watcher->timer = 0;
    watcher->was_used = FALSE;
    return watcher->timer != 0;
}

void croft_disconnect_watcher_add(CroftDisconnectWatcher *watcher, CroftWatchedCall *call)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watcher->lock);

    call->began = g_get_monotonic_time();
    call->link = (GList){call};
    g_queue_push_tail_link(&watcher->calls, &call->link);
    watcher->was_used = TRUE;
    if (watcher->timer == 0)
        watcher->timer = g_timeout_add(CHECK_MS, check_calls, watcher);
}

void croft_disconnect_watcher_remove(CroftDisconnectWatcher *watcher, CroftWatchedCall *call)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watcher->lock);

    g_queue_unlink(&watcher->calls, &call->link);
}
