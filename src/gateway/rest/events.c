/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GET events: one page of them, or a stream that follows them. */
#include <glib/gi18n.h>
#include <poll.h>

#include "gateway/backend/backend.h"
#include "gateway/backend/event-notifier.h"
#include "gateway/http/event-stream.h"
#include "gateway/http/params.h"
#include "gateway/rest/routes.h"

/* After a failed call to croft-machined. Its restart also triggers the notifier. */
#define RETRY_MS (5 * 1000)

typedef struct {
    GVariant *filter;
    gint64 after;
    GVariant *page;         /* fetched and not yet sent */
    GCancellable *notified; /* subscribed to before the last fetch */
    gboolean behind, failed, begun;
} Follower;

static void follower_free(gpointer data)
{
    Follower *follower = data;

    g_variant_unref(follower->filter);
    g_clear_pointer(&follower->page, g_variant_unref);
    g_clear_object(&follower->notified);
    g_free(follower);
}

static gboolean fetch(CroftHttpRequest *request, Follower *follower, GError **error)
{
    g_autoptr(GVariantDict) options = g_variant_dict_new(follower->filter);

    if (follower->after >= 0) {
        g_variant_dict_insert(options, "after", "x", follower->after);
    } else if (!g_variant_dict_contains(options, "newest")) {
        g_variant_dict_insert(options, "newest", "b", TRUE);
        g_variant_dict_insert(options, "limit", "x", (gint64)0);
    }
    g_clear_object(&follower->notified);
    follower->notified = croft_event_notifier_subscribe(croft_backend_notifier(request->backend));

    CroftBusCall call = {CROFT_MANAGER_PATH, "ListEvents", .options = g_variant_dict_end(options),
                         .is_fleet = TRUE};
    follower->page = croft_backend_call(request, &call, NULL, error);
    return follower->page != NULL;
}

static void append_page(Follower *follower, GString *events)
{
    g_autoptr(GVariant) page = g_steal_pointer(&follower->page);
    g_autoptr(GVariant) rows = g_variant_lookup_value(page, "events", G_VARIANT_TYPE("aa{sv}"));
    gsize count = rows != NULL ? g_variant_n_children(rows) : 0;

    for (gsize i = 0; i < count; i++) {
        g_autoptr(GVariant) event = g_variant_get_child_value(rows, i);
        gint64 id = -1;

        g_variant_lookup(event, "id", "x", &id);
        croft_event_stream_append(events, id, NULL, event);
    }
    g_variant_lookup(page, "last", "x", &follower->after);
    follower->behind = g_variant_lookup(page, "next", "&s", NULL);
    if (follower->begun)
        return;

    /* So that a client that is disconnected before its first event knows where to resume. */
    if (count == 0)
        g_string_append_printf(events, "id: %" G_GINT64_FORMAT "\n\n", follower->after);
    follower->begun = TRUE;

    /* These two say where to begin. */
    g_autoptr(GVariantDict) filter = g_variant_dict_new(follower->filter);
    g_variant_dict_remove(filter, "newest");
    g_variant_dict_remove(filter, "limit");
    g_variant_unref(follower->filter);
    follower->filter = croft_params_take_all(filter);
}

/* Waits for the notifier, but not past @deadline. */
static gboolean await_notification(CroftHttpRequest *request, Follower *follower, gint64 deadline,
                                   GError **error)
{
    struct pollfd watched[] = {
        {request->socket, request->hangup_events},
        {g_cancellable_get_fd(follower->notified), POLLIN},
    };
    gint64 left_ms = MAX(deadline - g_get_monotonic_time() + 999, 0) / 1000;

    poll(watched, G_N_ELEMENTS(watched),
         (int)(follower->failed ? MIN(left_ms, RETRY_MS) : left_ms));
    if (watched[1].fd >= 0)
        g_cancellable_release_fd(follower->notified);
    return watched[0].revents == 0 || croft_http_request_fail_client_left(error);
}

static gboolean next_events(CroftHttpRequest *request, GString *events, GError **error)
{
    Follower *follower = request->state;
    gint64 deadline =
        g_get_monotonic_time() + CROFT_EVENT_STREAM_HEARTBEAT_MS * G_TIME_SPAN_MILLISECOND;

    if (follower->page != NULL)
        append_page(follower, events);
    while (events->len == 0 && g_get_monotonic_time() < deadline) {
        g_autoptr(GError) cause = NULL;

        if ((follower->failed || !follower->behind) &&
            !await_notification(request, follower, deadline, error))
            return FALSE;
        if (!follower->behind && !follower->failed &&
            !g_cancellable_is_cancelled(follower->notified))
            continue;
        follower->failed = !fetch(request, follower, &cause);
        if (!follower->failed) {
            append_page(follower, events);
        } else if (!croft_backend_may_recover(request->backend, cause)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return FALSE;
        }
    }
    return TRUE;
}

static GBytes *produce_events(CroftHttpRequest *request, GError **unused)
{
    return croft_event_stream_produce(request, next_events);
}

static gboolean follow(CroftHttpRequest *request, GError **error)
{
    gint64 after = -1;

    if (!croft_event_stream_resume(request, "after", error) ||
        !croft_params_take_integer(request->fields, "after", 0, G_MAXINT64, &after, error))
        return FALSE;
    /* On a reconnection, nothing since then may be skipped. */
    if (after >= 0)
        g_variant_dict_remove(request->fields, "newest");

    Follower *follower = croft_http_request_set_state(request, g_new(Follower, 1), follower_free);
    *follower = (Follower){croft_params_take_all(request->fields), after};
    if (!fetch(request, follower, error))
        return FALSE;
    croft_event_stream_begin(request, produce_events);
    return TRUE;
}

/* Like every list, this takes the previous page's "next" as "cursor". */
static gboolean take_cursor(CroftHttpRequest *request, GError **error)
{
    g_autofree char *cursor = NULL;
    gint64 after;

    if (!croft_params_take_string(request->fields, "cursor", &cursor, error))
        return FALSE;
    if (cursor == NULL || *cursor == '\0')
        return TRUE;
    if (!g_ascii_string_to_signed(cursor, 10, 0, G_MAXINT64, &after, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"cursor\" must be the \"next\" of the page before"));
    g_variant_dict_insert(request->fields, "after", "x", after);
    return TRUE;
}

gboolean croft_route_events(CroftHttpRequest *request, GError **error)
{
    const char *accepted = croft_http_request_header(request, "Accept");
    gboolean follows = accepted != NULL && soup_header_contains(accepted, "text/event-stream");

    if (!croft_params_take_boolean(request->fields, "follow", &follows, error) ||
        !take_cursor(request, error))
        return FALSE;
    return follows ? follow(request, error) : croft_route_fleet(request, error);
}
