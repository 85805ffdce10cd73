/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "etcd/watcher.h"

#include <gio/gunixinputstream.h>
#include <glib/gi18n.h>

#include "common/json.h"
#include "common/vardict.h"

#define RETRY_MS 250
#define RETRY_AFTER_FAULT_MS 2000

struct CroftEtcdWatcher {
    CroftEtcd *etcd;
    char *prefix;
    CroftEtcdWatchFunc func;
    gpointer data;
    GCancellable *stopping;
    GThread *thread;
    gboolean needs_whole;
    char *last_fault; /* so that it is logged once */

    GMutex lock; /* over the rest */
    GCond delivered;
    gint64 revision;
    gboolean is_watching;
    gint64 last_contact;
};

static void set_watching(CroftEtcdWatcher *watcher, gboolean is_watching)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watcher->lock);

    if (watcher->is_watching)
        watcher->last_contact = g_get_monotonic_time();
    watcher->is_watching = is_watching;
}

static gboolean deliver(CroftEtcdWatcher *watcher, GPtrArray *entries, gboolean is_whole,
                        gint64 revision, GError **error)
{
    watcher->needs_whole = !watcher->func(entries, is_whole, revision, watcher->data, error);
    if (watcher->needs_whole)
        return FALSE;
    g_clear_pointer(&watcher->last_fault, g_free);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watcher->lock);
    watcher->revision = revision;
    g_cond_broadcast(&watcher->delivered);
    return TRUE;
}

static gboolean deliver_events(CroftEtcdWatcher *watcher, GVariant *events, GError **error)
{
    g_autoptr(GPtrArray) entries =
        g_ptr_array_new_with_free_func((GDestroyNotify)croft_etcd_entry_free);
    gint64 revision = 0;

    for (gsize i = 0; i < g_variant_n_children(events); i++) {
        g_autoptr(GVariant) event = NULL;

        g_variant_get_child(events, i, "v", &event);
        if (!g_variant_is_of_type(event, G_VARIANT_TYPE_VARDICT))
            return croft_fail(error, CROFT_ERROR_INTERNAL, "etcd sent an event that is no object");

        g_autoptr(GVariant) pair = g_variant_lookup_value(event, "kv", NULL);
        CroftEtcdEntry *entry = croft_etcd_entry_parse(
            pair, g_strcmp0(croft_vardict_text(event, "type"), "DELETE") == 0, error);
        if (entry == NULL) {
            watcher->needs_whole = TRUE;
            return FALSE;
        }
        revision = entry->revision;
        g_ptr_array_add(entries, entry);
    }
    return entries->len == 0 || deliver(watcher, entries, FALSE, revision, error);
}

/* FALSE ends the watch. Only a fault of ours or of the data sets @error. */
static gboolean take_line(CroftEtcdWatcher *watcher, const char *line, GError **error)
{
    g_autoptr(GVariant) answer = croft_json_parse(line, strlen(line), G_MAXUINT, NULL);
    g_autoptr(GVariant) result =
        answer != NULL && g_variant_is_of_type(answer, G_VARIANT_TYPE_VARDICT)
            ? g_variant_lookup_value(answer, "result", G_VARIANT_TYPE_VARDICT)
            : NULL;
    gboolean is_cancelled = FALSE;

    if (result == NULL)
        return FALSE;
    g_variant_lookup(result, "canceled", "b", &is_cancelled);

    /* A store that is behind what was seen may have been restored from a backup. */
    g_autoptr(GVariant) header = g_variant_lookup_value(result, "header", G_VARIANT_TYPE_VARDICT);
    watcher->needs_whole =
        croft_etcd_number(result, "compact_revision") > 0 ||
        (!is_cancelled && croft_etcd_number(header, "revision") < watcher->revision);
    if (is_cancelled || watcher->needs_whole)
        return FALSE;
    set_watching(watcher, TRUE);

    g_autoptr(GVariant) events = g_variant_lookup_value(result, "events", G_VARIANT_TYPE("av"));
    return events == NULL || deliver_events(watcher, events, error);
}

static void watch(CroftEtcdWatcher *watcher, GError **error)
{
    GVariant *range = g_variant_ref_sink(croft_etcd_describe_range(watcher->prefix));
    g_autofree char *json = croft_json_format(g_variant_new_parsed(
        "{'create_request': %v}",
        croft_json_object_prepend(range, "start_revision",
                                  g_variant_new_int64(watcher->revision + 1))));
    int fd = watcher->etcd->watch(watcher->etcd, json, NULL);

    g_variant_unref(range);
    if (fd < 0)
        return;

    g_autoptr(GInputStream) socket = g_unix_input_stream_new(fd, TRUE);
    g_autoptr(GDataInputStream) lines = g_data_input_stream_new(socket);
    for (;;) {
        g_autofree char *line = g_data_input_stream_read_line(lines, NULL, watcher->stopping, NULL);

        if (line == NULL || !take_line(watcher, line, error))
            break;
    }
    set_watching(watcher, FALSE);
}

static void read_whole(CroftEtcdWatcher *watcher, GError **error)
{
    gint64 revision = 0;
    g_autoptr(GPtrArray) entries =
        croft_etcd_list(watcher->etcd, watcher->prefix, CROFT_ETCD_CURRENT, &revision, error);

    if (entries != NULL)
        deliver(watcher, entries, TRUE, revision, error);
}

static gpointer run(gpointer data)
{
    CroftEtcdWatcher *watcher = data;
    GPollFD stopping;

    g_cancellable_make_pollfd(watcher->stopping, &stopping);
    while (!g_cancellable_is_cancelled(watcher->stopping)) {
        g_autoptr(GError) error = NULL;

        if (watcher->needs_whole)
            read_whole(watcher, &error);
        if (!watcher->needs_whole)
            watch(watcher, &error);

        /* That etcd is out of reach is reported once, by whoever holds the host's lease. */
        gboolean is_fault = error != NULL && !croft_error_info(error)->retryable &&
                            !g_error_matches(error, CROFT_ERROR, CROFT_ERROR_INTERRUPTED);
        if (is_fault && g_strcmp0(watcher->last_fault, error->message) != 0) {
            g_message("Cannot follow %s in etcd: %s", watcher->prefix, error->message);
            g_free(watcher->last_fault);
            watcher->last_fault = g_strdup(error->message);
        }
        g_poll(&stopping, 1, is_fault ? RETRY_AFTER_FAULT_MS : RETRY_MS);
    }
    g_cancellable_release_fd(watcher->stopping);
    return NULL;
}

CroftEtcdWatcher *croft_etcd_watcher_new(CroftEtcd *etcd, const char *prefix,
                                         CroftEtcdWatchFunc func, gpointer data)
{
    CroftEtcdWatcher *watcher = g_new(CroftEtcdWatcher, 1);

    *watcher = (CroftEtcdWatcher){etcd, g_strdup(prefix),    func,
                                  data, g_cancellable_new(), .needs_whole = TRUE};
    g_mutex_init(&watcher->lock);
    g_cond_init(&watcher->delivered);
    watcher->thread = g_thread_new("watcher", run, watcher);
    return watcher;
}

void croft_etcd_watcher_free(CroftEtcdWatcher *watcher)
{
    g_cancellable_cancel(watcher->stopping);
    g_thread_join(watcher->thread);
    g_object_unref(watcher->stopping);
    g_mutex_clear(&watcher->lock);
    g_cond_clear(&watcher->delivered);
    g_free(watcher->last_fault);
    g_free(watcher->prefix);
    g_free(watcher);
}

gboolean croft_etcd_watcher_await(CroftEtcdWatcher *watcher, gint64 revision, GTimeSpan timeout,
                                  GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watcher->lock);
    gint64 deadline = g_get_monotonic_time() + timeout;

    while (watcher->revision < revision) {
        if (!g_cond_wait_until(&watcher->delivered, &watcher->lock, deadline))
            return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                              _("This host is behind the cluster: try again, or run croftctl "
                                "doctor"));
    }
    return TRUE;
}

gint64 croft_etcd_watcher_get_last_contact(CroftEtcdWatcher *watcher)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watcher->lock);

    return watcher->is_watching ? g_get_monotonic_time() : watcher->last_contact;
}
