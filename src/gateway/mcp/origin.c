/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * At the edge the only credential is a key that the page itself sends, so a page gains nothing from
 * its visitor, and may come from anywhere. At the other endpoints the connection is the credential,
 * and a relay could bring a browser to one: there a page must have the server's own origin.
 */
#include "gateway/mcp/origin.h"

#include <glib/gi18n.h>

#define PREFLIGHT_SECONDS "600"

static gboolean is_loopback(const char *host)
{
    static const char *const names[] = {"localhost", "127.0.0.1", "::1", NULL};

    return g_strv_contains(names, host) || g_str_has_suffix(host, ".localhost");
}

/* Plain HTTP is open to DNS rebinding, so there only loopback's names are accepted. */
static gboolean is_allowed(CroftHttpRequest *request, const char *origin)
{
    g_autofree char *own = croft_http_request_origin(request);
    g_autoptr(GUri) uri = g_uri_parse(origin, G_URI_FLAGS_NONE, NULL);

    return uri != NULL && g_uri_get_host(uri) != NULL &&
           (!g_str_equal(g_uri_get_scheme(uri), "http") || is_loopback(g_uri_get_host(uri))) &&
           (request->endpoint == CROFT_HTTP_ENDPOINT_EDGE || g_ascii_strcasecmp(origin, own) == 0);
}

gboolean croft_mcp_check_origin(CroftHttpRequest *request, GError **error)
{
    const char *origin = croft_http_request_header(request, "Origin");

    if (origin == NULL || is_allowed(request, origin))
        return TRUE;
    return croft_fail(
        error, CROFT_ERROR_FORBIDDEN, "%s",
        request->endpoint == CROFT_HTTP_ENDPOINT_EDGE
            ? _("A page that uses this server must come over HTTPS, or from localhost")
            : _("Pages of other origins may not use this socket: use the edge"));
}

void croft_mcp_add_cors_headers(CroftHttpRequest *request, SoupMessageHeaders *headers)
{
    const char *origin = croft_http_request_header(request, "Origin");

    if (origin == NULL || request->endpoint != CROFT_HTTP_ENDPOINT_EDGE ||
        !is_allowed(request, origin))
        return;
    /* With a star, a browser refuses to use cookies or a saved password. */
    soup_message_headers_replace(headers, "Access-Control-Allow-Origin", "*");
    soup_message_headers_replace(headers, "Access-Control-Expose-Headers",
                                 "WWW-Authenticate, Retry-After, X-Request-Id");
}

gboolean croft_mcp_preflight(CroftHttpRequest *request, GError **error)
{
    if (!croft_mcp_check_origin(request, error))
        return FALSE;
    croft_mcp_add_cors_headers(request, soup_server_message_get_response_headers(request->message));
    /* A client must be able to read the 405 that the others get. */
    croft_http_request_set_header(request, "Access-Control-Allow-Methods", "POST, GET, DELETE");
    /* The star does not cover Authorization. */
    croft_http_request_set_header(request, "Access-Control-Allow-Headers",
                                  "Authorization, Content-Type, MCP-Protocol-Version, Mcp-Method, "
                                  "Mcp-Name, *");
    croft_http_request_set_header(request, "Access-Control-Max-Age", PREFLIGHT_SECONDS);
    soup_server_message_set_status(request->message, SOUP_STATUS_NO_CONTENT, NULL);
    return TRUE;
}
