/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* OAuth 2.1 for /mcp: its routes, discovery (RFC 8414, RFC 9728) and registration (RFC 7591). */
#include "gateway/oauth/site.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "gateway/http/assets.h"
#include "gateway/oauth/client.h"
#include "gateway/oauth/oauth.h"

#define WELL_KNOWN "/.well-known/oauth-"
#define REGISTRATION_VALUES_MAX 512

static const char *const scopes[] = {CROFT_OAUTH_SCOPES, NULL};

static void keep_nothing(gpointer constant)
{
}

gboolean croft_oauth_fail(CroftHttpRequest *request, GError **error, const char *code,
                          const char *message)
{
    croft_http_request_set_state(request, (gpointer)code, keep_nothing);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s", message);
}

GHashTable *croft_oauth_read_form(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GHashTable) form = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const char *text = g_str_equal(request->route->method, "POST")
                           ? request->body->str
                           : g_uri_get_query(soup_server_message_get_uri(request->message));
    g_auto(GStrv) pairs = g_strsplit(text != NULL ? text : "", "&", -1);

    for (char **pair = pairs; *pair != NULL; pair++) {
        const char *equals = strchrnul(g_strdelimit(*pair, "+", ' '), '=');
        g_autofree char *name = g_uri_unescape_segment(*pair, equals, NULL);
        g_autofree char *value = g_uri_unescape_string(equals + (*equals == '='), NULL);

        if (name == NULL || value == NULL || !g_utf8_validate(value, -1, NULL) ||
            g_hash_table_contains(form, name)) {
            croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                       _("Parameters must be form-encoded UTF-8, and each given once"));
            return NULL;
        }
        if (*value != '\0')
            g_hash_table_insert(form, g_steal_pointer(&name), g_steal_pointer(&value));
    }
    return g_steal_pointer(&form);
}

const char *croft_oauth_get(GHashTable *form, const char *name)
{
    const char *value = g_hash_table_lookup(form, name);

    return value != NULL ? value : "";
}

gboolean croft_oauth_check_resource(CroftHttpRequest *request, GHashTable *form, GError **error)
{
    static const char *const paths[] = {CROFT_OAUTH_RESOURCE_PATH, (CROFT_OAUTH_RESOURCE_PATH "/"),
                                        "", "/", NULL};
    const char *given = croft_oauth_get(form, "resource");
    /* Its query may choose tools. */
    g_autofree char *resource = g_strndup(given, strcspn(given, "?"));
    g_autofree char *origin = croft_http_request_origin(request);

    if (*given == '\0' || (g_ascii_strncasecmp(resource, origin, strlen(origin)) == 0 &&
                           g_strv_contains(paths, resource + strlen(origin))))
        return TRUE;

    g_autofree char *message =
        g_strdup_printf(_("The only resource here is %s%s"), origin, CROFT_OAUTH_RESOURCE_PATH);
    return croft_oauth_fail(request, error, "invalid_target", message);
}

/* Nothing here depends on a cookie or on a request's origin, so CORS allows any origin. */
static void allow_any_origin(SoupMessageHeaders *headers)
{
    soup_message_headers_replace(headers, "Access-Control-Allow-Origin", "*");
}

static gboolean reply(CroftHttpRequest *request, guint status, GVariant *body)
{
    allow_any_origin(soup_server_message_get_response_headers(request->message));
    croft_http_request_reply(request, status, body);
    return TRUE;
}

static gboolean preflight(CroftHttpRequest *request, GError **error)
{
    croft_http_request_set_header(request, "Access-Control-Allow-Headers", "*");
    return reply(request, SOUP_STATUS_OK, g_variant_new("a{sv}", NULL));
}

static GVariant *url_of(CroftHttpRequest *request, const char *path)
{
    g_autofree char *origin = croft_http_request_origin(request);

    return g_variant_new_take_string(g_strconcat(origin, path, NULL));
}

static gboolean describe_resource(CroftHttpRequest *request, GError **error)
{
    return reply(request, SOUP_STATUS_OK,
                 g_variant_new_parsed("{'resource': %v, 'resource_name': <'Croft'>,"
                                      " 'authorization_servers': <[%@s]>,"
                                      " 'scopes_supported': <%^as>,"
                                      " 'bearer_methods_supported': <['header']>}",
                                      url_of(request, CROFT_OAUTH_RESOURCE_PATH),
                                      url_of(request, ""), scopes));
}

static gboolean describe_server(CroftHttpRequest *request, GError **error)
{
    return reply(request, SOUP_STATUS_OK,
                 g_variant_new_parsed(
                     "{'issuer': %v, 'authorization_endpoint': %v, 'token_endpoint': %v,"
                     " 'registration_endpoint': %v, 'scopes_supported': <%^as>,"
                     " 'response_types_supported': <['code']>,"
                     " 'response_modes_supported': <['query']>,"
                     " 'grant_types_supported': <['authorization_code', 'refresh_token']>,"
                     " 'code_challenge_methods_supported': <['S256']>,"
                     " 'token_endpoint_auth_methods_supported': <['none']>,"
                     " 'authorization_response_iss_parameter_supported': <true>}",
                     url_of(request, ""), url_of(request, "/oauth/authorize"),
                     url_of(request, "/oauth/token"), url_of(request, "/oauth/register"), scopes));
}

/* What is not a string becomes "", which is no URL. */
static char **get_strings(GVariant *metadata, const char *name)
{
    g_autoptr(GVariant) list = g_variant_lookup_value(metadata, name, G_VARIANT_TYPE("av"));
    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();

    for (gsize i = 0; list != NULL && i < g_variant_n_children(list); i++) {
        g_autoptr(GVariant) item = NULL;

        g_variant_get_child(list, i, "v", &item);
        g_strv_builder_add(strings, g_variant_is_of_type(item, G_VARIANT_TYPE_STRING)
                                        ? g_variant_get_string(item, NULL)
                                        : "");
    }
    return g_strv_builder_end(strings);
}

/* Other metadata is ignored, and the response says what was registered. */
static gboolean register_client(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GVariant) metadata =
        croft_json_parse(request->body->str, request->body->len, REGISTRATION_VALUES_MAX, NULL);
    g_autoptr(GError) cause = NULL;
    const char *name = "";

    if (metadata == NULL || !g_variant_is_of_type(metadata, G_VARIANT_TYPE_VARDICT))
        return croft_oauth_fail(request, error, "invalid_client_metadata",
                                _("The body must be a JSON object with redirect_uris"));
    g_variant_lookup(metadata, "client_name", "&s", &name);

    g_auto(GStrv) redirects = get_strings(metadata, "redirect_uris");
    g_auto(GStrv) grants = get_strings(metadata, "grant_types");
    gboolean refreshes = g_strv_contains((const char *const *)grants, "refresh_token");
    g_autoptr(CroftOauthClient) nameless =
        croft_oauth_client_new("", (const char *const *)redirects, refreshes, &cause);
    g_autoptr(CroftOauthClient) client =
        nameless != NULL
            ? croft_oauth_client_new(name, (const char *const *)redirects, refreshes, &cause)
            : NULL;
    if (client == NULL)
        return croft_oauth_fail(
            request, error, nameless == NULL ? "invalid_redirect_uri" : "invalid_client_metadata",
            cause->message);
    return reply(request, SOUP_STATUS_CREATED,
                 g_variant_new_parsed("{'client_id': <%s>, 'client_id_issued_at': <%x>,"
                                      " 'client_name': <%s>, 'redirect_uris': <%^as>,"
                                      " 'grant_types': <['authorization_code', 'refresh_token']>,"
                                      " 'response_types': <['code']>,"
                                      " 'token_endpoint_auth_method': <'none'>}",
                                      client->id, g_get_real_time() / G_USEC_PER_SEC, client->name,
                                      client->redirects));
}

static gboolean issue_tokens(CroftHttpRequest *request, GError **error)
{
    allow_any_origin(soup_server_message_get_response_headers(request->message));
    return croft_oauth_token(request, error);
}

static gboolean send_style(CroftHttpRequest *request, GError **error)
{
    croft_assets_reply(request, "oauth/consent.css", "text/css; charset=utf-8");
    return TRUE;
}

static GVariant *describe_error(CroftHttpRequest *request, const GError *error, guint *status,
                                SoupMessageHeaders *headers)
{
    const char *code = request->state;
    g_autofree char *description = g_str_to_ascii(error->message, "C");

    if (code == NULL && croft_error_info(error)->retryable)
        code = "temporarily_unavailable";
    else if (code == NULL)
        code = *status >= SOUP_STATUS_INTERNAL_SERVER_ERROR ? "server_error" : "invalid_request";
    allow_any_origin(headers);
    /* RFC 6749 allows neither character there. */
    return g_variant_new_parsed("{'error': <%s>, 'error_description': <%s>}", code,
                                g_strdelimit(description, "\"\\", '\''));
}

/* Consent needs a key, and only the edge takes keys. */
static gboolean matches(CroftHttpRequest *request, const char *path)
{
    return request->endpoint == CROFT_HTTP_ENDPOINT_EDGE &&
           (g_str_has_prefix(path, "/oauth/") || g_str_has_prefix(path, WELL_KNOWN));
}

static const CroftHttpRoute routes[] = {
    {"GET", WELL_KNOWN "protected-resource", NULL, describe_resource, .keyless = TRUE},
    {"GET", WELL_KNOWN "protected-resource" CROFT_OAUTH_RESOURCE_PATH, NULL, describe_resource,
     .keyless = TRUE},
    {"GET", WELL_KNOWN "authorization-server", NULL, describe_server, .keyless = TRUE},
    {"OPTIONS", WELL_KNOWN "protected-resource", NULL, preflight, .keyless = TRUE},
    {"OPTIONS", WELL_KNOWN "protected-resource" CROFT_OAUTH_RESOURCE_PATH, NULL, preflight,
     .keyless = TRUE},
    {"OPTIONS", WELL_KNOWN "authorization-server", NULL, preflight, .keyless = TRUE},
    {"POST", "/oauth/register", NULL, register_client, .keyless = TRUE},
    {"OPTIONS", "/oauth/register", NULL, preflight, .keyless = TRUE},
    {"GET", "/oauth/authorize", NULL, croft_oauth_authorize, .keyless = TRUE},
    {"POST", "/oauth/authorize", NULL, croft_oauth_authorize, .keyless = TRUE},
    {"GET", "/oauth/consent.css", NULL, send_style, .keyless = TRUE},
    {"POST", "/oauth/token", NULL, issue_tokens, .keyless = TRUE},
    {"OPTIONS", "/oauth/token", NULL, preflight, .keyless = TRUE},
    {NULL},
};

const CroftSite croft_oauth_site = {matches, routes, .describe_error = describe_error};
