/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/http/event-stream.h"

#include <glib/gi18n.h>

#include "common/json.h"

#define COMMENT ":\n\n"

void croft_event_stream_begin(CroftHttpRequest *request, CroftProduceFunc produce)
{
    /* Turns off buffering in an nginx in front of the edge. */
    croft_http_request_set_header(request, "X-Accel-Buffering", "no");
    croft_http_request_reply_stream(request, "text/event-stream", produce);
}

GBytes *croft_event_stream_produce(CroftHttpRequest *request, CroftEventsFunc next)
{
    GString *events = g_string_new(NULL);
    g_autoptr(GError) error = NULL;

    if (request->stream_ended)
        return g_string_free_to_bytes(events);
    if (!next(request, events, &error)) {
        croft_event_stream_append(events, -1, "error",
                                  croft_http_request_describe_error(request, error));
        request->stream_ended = TRUE;
    }
    return g_string_free_to_bytes(events->len > 0 ? events : g_string_append(events, COMMENT));
}

void croft_event_stream_append(GString *events, gint64 id, const char *name, GVariant *data)
{
    if (id >= 0)
        g_string_append_printf(events, "id: %" G_GINT64_FORMAT "\n", id);
    if (name != NULL)
        g_string_append_printf(events, "event: %s\n", name);
    g_string_append(events, "data: ");
    croft_json_append_data(events, data);
    g_string_append(events, "\n\n");
}

gboolean croft_event_stream_resume(CroftHttpRequest *request, const char *field, GError **error)
{
    const char *last = croft_http_request_header(request, "Last-Event-ID");
    gint64 id;

    if (last == NULL)
        return TRUE;
    if (!g_ascii_string_to_signed(last, 10, 0, G_MAXINT64, &id, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Last-Event-ID must be the id of an event: a whole number"));
    g_variant_dict_insert(request->fields, field, "x", id);
    return TRUE;
}
