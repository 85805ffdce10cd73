/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The gateway's /mcp: Streamable HTTP without sessions, so each POST is answered independently. */
#include "gateway/mcp/site.h"

#include <glib/gi18n.h>

#include "gateway/mcp/exchange.h"
#include "gateway/mcp/headers.h"
#include "gateway/mcp/origin.h"
#include "gateway/mcp/stream.h"
#include "mcp/catalog.h"
#include "mcp/server.h"

#define PATH "/mcp"
#define DISCOVERY "/.well-known/oauth-protected-resource" PATH

static gboolean exchange(const CroftMcpHost *host, const CroftMcpRequest *inner, CroftMcpSink sink,
                         gpointer data, GError **error)
{
    return croft_mcp_run_route(((CroftMcpStream *)host->data)->request, inner, sink, data, error);
}

static void notify(const CroftMcpHost *host, GVariant *notification)
{
    croft_mcp_stream_send(host->data, notification);
}

/* The query's "tools". Clients add parameters of their own, so the rest is ignored. */
static char *read_choice(CroftHttpRequest *request)
{
    const char *query = g_uri_get_query(soup_server_message_get_uri(request->message));
    g_autoptr(GHashTable) form = soup_form_decode(query != NULL ? query : "");

    return g_strdup(g_hash_table_lookup(form, "tools"));
}

static gboolean post(CroftHttpRequest *request, GError **error)
{
    g_autofree char *choice = read_choice(request);
    g_auto(CroftMcpStream) stream = {NULL};
    CroftMcpHost host = {exchange, &stream, .choice = choice};
    g_autoptr(GError) failure = NULL;

    if (!croft_mcp_check_origin(request, error) || !croft_mcp_catalog_check(&host, error))
        return FALSE;
    croft_mcp_add_cors_headers(request, soup_server_message_get_response_headers(request->message));

    g_autoptr(GVariant) message = croft_mcp_parse(request->body->str, request->body->len, &failure);
    GVariant *refusal = message != NULL
                            ? croft_mcp_check_headers(request, message)
                            : croft_mcp_error(NULL, CROFT_MCP_PARSE_ERROR, failure->message);
    if (refusal != NULL) {
        croft_http_request_reply(request, SOUP_STATUS_BAD_REQUEST, refusal);
        return TRUE;
    }
    if (croft_mcp_stream_init(&stream, request))
        host.notify = notify;

    GVariant *answer = croft_mcp_answer(&host, message);
    if (answer == NULL)
        soup_server_message_set_status(request->message, SOUP_STATUS_ACCEPTED, NULL);
    else if (stream.has_begun)
        croft_mcp_stream_finish(&stream, answer);
    else
        croft_http_request_reply(request, croft_mcp_choose_status(request, answer), answer);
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
        gboolean has_token = croft_http_request_header(request, "Authorization") != NULL;
        g_autofree char *challenge =
            g_strdup_printf("Bearer %sresource_metadata=\"%s" DISCOVERY "\"",
                            has_token ? "error=\"invalid_token\", " : "", origin);

        soup_message_headers_replace(headers, "WWW-Authenticate", challenge);
    }
    croft_mcp_add_cors_headers(request, headers);
    return croft_mcp_error(NULL,
                           *status < SOUP_STATUS_INTERNAL_SERVER_ERROR ? CROFT_MCP_INVALID_REQUEST
                                                                       : CROFT_MCP_INTERNAL_ERROR,
                           error->message);
}

static const CroftHttpRoute routes[] = {
    {"POST", PATH, NULL, post},
    {"OPTIONS", PATH, NULL, croft_mcp_preflight, .keyless = TRUE},
    {"*", PATH, NULL, refuse_method},
    {NULL},
};

const CroftSite croft_mcp_site = {matches, routes, .audience = "mcp",
                                  .describe_error = describe_error};
