/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lists, events, usage and signals in a cluster. */
#include "machine/base/signals.h"
#include "machine/bus/cluster/list-routes.h"
#include "machine/bus/cluster/part.h"
#include "machine/cluster/event-log.h"
#include "machine/cluster/repeater.h"
#include "machine/cluster/revocations.h"
#include "machine/cluster/usage-copies.h"
#include "machine/cluster/usage-sums.h"
#include "machine/records/event-log.h"
#include "machine/sandbox/last-known.h"

static CroftEventLog *event_log;
static CroftLastKnown *last_known;
static CroftRepeater *usage_copier;

static void on_events_added(void)
{
    croft_event_log_wake(event_log);
    croft_last_known_wake(last_known);
}

static gboolean copy_usage(gpointer host, GTimeSpan *pause, GError **error)
{
    return croft_usage_copies_update(host, error);
}

static gboolean join(CroftHost *host, GPtrArray *notes, GError **error)
{
    return croft_records_join_event_log(host, error);
}

static void start(CroftHost *host)
{
    event_log = croft_event_log_new(host);
    last_known = croft_last_known_new(host);
    usage_copier = croft_repeater_new("usage", CROFT_USAGE_COPY_INTERVAL, copy_usage, host);
    croft_signal_watch_events(on_events_added);
}

static void stop(CroftHost *host)
{
    croft_signal_watch_events(NULL);
    g_clear_pointer(&event_log, croft_event_log_free);
    g_clear_pointer(&last_known, croft_last_known_free);
    g_clear_pointer(&usage_copier, croft_repeater_free);
}

static gboolean publish_last_events(CroftHost *host, GError **error)
{
    g_autoptr(CroftEventLog) log = croft_event_log_new(host);
    gint64 last = croft_events_get_last(host, error);

    return last >= 0 && croft_event_log_await(host, last, error);
}

/* A host must be able to leave a cluster that is broken. Its own records keep all of this. */
static gboolean leave(CroftHost *host, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (!croft_cluster_check_quorum(host, &cause) ||
        !croft_last_known_remove(host, croft_cluster_get_name(host), &cause) ||
        !publish_last_events(host, &cause))
        g_message("The cluster may lack this host's last events: %s", cause->message);
    g_clear_error(&cause);
    if (!croft_usage_copies_hand_over(host, &cause))
        g_message("The cluster may lack this host's last usage: %s", cause->message);
    return croft_records_leave_event_log(host, error) &&
           croft_records_delete_usage_copy(host, NULL, error);
}

static gboolean forget(CroftHost *host, const char *name, GPtrArray *notes, GError **error)
{
    return croft_last_known_remove(host, name, error);
}

static const CroftRemoteOperation operations[] = {
    {CROFT_READ_EVENTS, croft_event_log_handle_read},
    {CROFT_SUM_USAGE, croft_cluster_handle_sum_usage},
    {CROFT_OFFER_USAGE, croft_usage_copies_handle_offer},
    {CROFT_READ_SPANS, croft_usage_copies_handle_read},
    {CROFT_WRITE_SPANS, croft_usage_copies_handle_write},
    {CROFT_SIGNAL_REVOKED, croft_cluster_handle_revoked},
    {NULL},
};

const CroftClusterPart croft_lists_part = {
    .join = join,
    .start = start,
    .stop = stop,
    .leave = leave,
    .forget = forget,
    .operations = operations,
    .routes = croft_list_routes,
};
