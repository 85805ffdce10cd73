/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The gateway's /mcp: Streamable HTTP without sessions, so each POST is answered independently, in
 * JSON. A tool's REST calls run in-process on the same request, and so have its caller and its
 * limits.
 */
#include "gateway/mcp/site.h"

#include <glib/gi18n.h>
#include <poll.h>

#include "gateway/http/memory.h"
#include "gateway/http/params.h"
#include "gateway/rest/routes.h"
#include "mcp/server.h"

#define PATH "/mcp"
#define DISCOVERY "/.well-known/oauth-protected-resource" PATH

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
    gsize size = 0;
    const char *body = inner->body != NULL ? g_bytes_get_data(inner->body, &size) : NULL;

    soup_message_headers_set_content_length(
        soup_server_message_get_request_headers(request->message), (goffset)size);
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

static gboolean exchange(const CroftMcpHost *host, const CroftMcpRequest *inner, CroftMcpSink sink,
                         gpointer data, GError **error)
{
    CroftHttpRequest *request = host->data;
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

/* Plain HTTP is open to DNS rebinding, so there only loopback's names are accepted. */
static gboolean is_own_origin(CroftHttpRequest *request, const char *origin)
{
    static const char *const loopback[] = {"localhost", "127.0.0.1", "::1", NULL};
    g_autofree char *own = croft_http_request_origin(request);
    g_autoptr(GUri) uri = g_uri_parse(origin, G_URI_FLAGS_NONE, NULL);

    return uri != NULL && g_uri_get_host(uri) != NULL && g_ascii_strcasecmp(origin, own) == 0 &&
           (g_str_equal(g_uri_get_scheme(uri), "https") ||
            g_strv_contains(loopback, g_uri_get_host(uri)));
}

static gboolean check_headers(CroftHttpRequest *request, GError **error)
{
    SoupMessageHeaders *headers = soup_server_message_get_request_headers(request->message);
    const char *origin = croft_http_request_header(request, "Origin");
    const char *version = croft_http_request_header(request, "MCP-Protocol-Version");

    if (origin != NULL && !is_own_origin(request, origin))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("Pages of other origins may not use this server"));
    if (version != NULL && !croft_mcp_knows_version(version))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("MCP-Protocol-Version must be the one that initialize gave"));
    /* The inner REST routes would act on these. */
    soup_message_headers_remove(headers, "Idempotency-Key");
    soup_message_headers_remove(headers, "Last-Event-ID");
    soup_message_headers_remove(headers, "Transfer-Encoding");
    return TRUE;
}

static gboolean post(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (!check_headers(request, error))
        return FALSE;

    g_autoptr(GVariant) message = croft_mcp_parse(request->body->str, request->body->len, &failure);
    GVariant *answer = message != NULL
                           ? croft_mcp_answer(&(CroftMcpHost){exchange, request}, message)
                           : croft_mcp_error(NULL, CROFT_MCP_PARSE_ERROR, failure->message);
    if (answer == NULL) {
        soup_server_message_set_status(request->message, SOUP_STATUS_ACCEPTED, NULL);
        return TRUE;
    }

    /* An error without a JSON-RPC id is reported by the HTTP status. */
    g_autoptr(GVariant) no_id = g_variant_is_of_type(answer, G_VARIANT_TYPE_VARDICT)
                                    ? g_variant_lookup_value(answer, "id", G_VARIANT_TYPE_MAYBE)
                                    : NULL;
    croft_http_request_reply(request, no_id != NULL ? SOUP_STATUS_BAD_REQUEST : SOUP_STATUS_OK,
                             answer);
    return TRUE;
}

/* Runs after authentication, so that any method gives a new client the 401 that starts OAuth. */
static gboolean refuse_method(CroftHttpRequest *request, GError **error)
{
    croft_http_request_set_header(request, "Allow", "POST");
    return croft_fail(error, CROFT_ERROR_METHOD_NOT_ALLOWED,
                      _("This server has no sessions and no stream of its own: send a POST"));
}

static gboolean matches(CroftHttpRequest *request, const char *path)
{
    return g_str_equal(path, PATH) || g_str_equal(path, PATH "/");
}

static GVariant *describe_error(CroftHttpRequest *request, const GError *error, guint *status,
                                SoupMessageHeaders *headers)
{
    if (*status == SOUP_STATUS_UNAUTHORIZED) {
        g_autofree char *origin = croft_http_request_origin(request);
        g_autofree char *challenge =
            g_strdup_printf("Bearer resource_metadata=\"%s" DISCOVERY "\"", origin);

        soup_message_headers_replace(headers, "WWW-Authenticate", challenge);
    }
    return croft_mcp_error(NULL, CROFT_MCP_SERVER_ERROR, error->message);
}

static const CroftHttpRoute routes[] = {
    {"POST", PATH, NULL, post},
    {"*", PATH, NULL, refuse_method},
    {NULL},
};

const CroftSite croft_mcp_site = {matches, routes, .audience = "mcp",
                                  .describe_error = describe_error};
