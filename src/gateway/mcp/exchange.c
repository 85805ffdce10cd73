/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/mcp/exchange.h"

#include <poll.h>

#include "gateway/http/memory.h"
#include "gateway/http/params.h"
#include "gateway/rest/routes.h"

static const CroftHttpRoute *find_route(const CroftMcpRequest *inner)
{
    const CroftHttpRoute *route = croft_rest_site.routes;

    for (; route->method != NULL; route++) {
        if (g_str_equal(route->method, inner->method) &&
            g_str_equal(route->pattern, inner->pattern))
            return route;
    }
    g_return_val_if_reached(NULL);
}

static gboolean run_route(CroftHttpRequest *request, const CroftMcpRequest *inner, GError **error)
{
    const CroftHttpRoute *route = request->route;
    SoupMessageHeaders *headers = soup_server_message_get_request_headers(request->message);
    gsize size = 0;
    const char *body = inner->body != NULL ? g_bytes_get_data(inner->body, &size) : NULL;

    /* The route would act on these. */
    soup_message_headers_remove(headers, "Idempotency-Key");
    soup_message_headers_remove(headers, "Last-Event-ID");
    soup_message_headers_remove(headers, "Transfer-Encoding");
    soup_message_headers_set_content_length(headers, (goffset)size);
    if (!croft_params_read_query(request->fields, route->fields, inner->query, error))
        return FALSE;
    if (route->takes_bytes)
        return route->handle(request, error) && request->consume(request, inner->body, error) &&
               request->finish(request, error);
    return (size == 0 ||
            croft_params_read_json(request->fields, route->fields, body, size, FALSE, error)) &&
           route->handle(request, error);
}

/*
 * A tool may hold a whole response until its batch is done, but only the last of a stream's events.
 */
static gboolean charge_part(CroftHttpRequest *request, GBytes *part, GError **error)
{
    SoupMessageHeaders *headers = soup_server_message_get_response_headers(request->message);

    if (g_strcmp0(soup_message_headers_get_content_type(headers, NULL), "text/event-stream") == 0)
        return TRUE;
    return croft_memory_charge_more(request, CROFT_MEMORY_TOOLS, g_bytes_get_size(part), error);
}

static gboolean drain(CroftHttpRequest *request, CroftMcpSink sink, gpointer data, GError **error)
{
    for (gboolean more = TRUE; more;) {
        g_autoptr(GBytes) part = request->produce != NULL
                                     ? request->produce(request, error)
                                     : soup_message_body_flatten(
                                           soup_server_message_get_response_body(request->message));

        if (part == NULL || !charge_part(request, part, error))
            return FALSE;
        more = g_bytes_get_size(part) > 0 &&
               sink(g_bytes_get_data(part, NULL), g_bytes_get_size(part), data) &&
               request->produce != NULL;
    }
    return TRUE;
}

/* Resets whatever the inner route has changed in the request and its response. */
static void undo_route(CroftHttpRequest *request, const CroftHttpRoute *outer)
{
    SoupMessageHeaders *headers = soup_server_message_get_response_headers(request->message);
    SoupMessageBody *body = soup_server_message_get_response_body(request->message);

    if (request->state != NULL)
        request->state_free(g_steal_pointer(&request->state));
    for (gsize i = 0; i < G_N_ELEMENTS(request->captures); i++)
        g_clear_pointer(&request->captures[i], g_free);
    g_variant_unref(croft_params_take_all(request->fields));
    request->route = outer;
    request->consume = NULL;
    request->finish = NULL;
    request->produce = NULL;
    request->stream_ended = FALSE;
    soup_message_headers_set_encoding(headers, SOUP_ENCODING_CONTENT_LENGTH);
    soup_message_headers_remove(headers, "Croft-File-Size");
    soup_message_headers_remove(headers, "Croft-File-Mode");
    soup_message_body_truncate(body);
    soup_message_body_set_accumulate(body, TRUE);
}

gboolean croft_mcp_run_route(CroftHttpRequest *request, const CroftMcpRequest *inner,
                             CroftMcpSink sink, gpointer data, GError **error)
{
    const CroftHttpRoute *outer = request->route;

    if (poll(&(struct pollfd){request->socket, request->hangup_events}, 1, 0) > 0)
        return croft_http_request_fail_client_left(error);
    request->route = find_route(inner);
    for (gsize i = 0; i < G_N_ELEMENTS(inner->names); i++)
        request->captures[i] = g_strdup(inner->names[i]);

    gboolean done = run_route(request, inner, error) && drain(request, sink, data, error);
    undo_route(request, outer);
    if (!done)
        croft_http_request_record_error(request, *error);
    return done;
}
