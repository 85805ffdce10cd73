/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/endpoint.h"

#include <arpa/inet.h>
#include <glib/gi18n.h>

#include "client/input.h"
#include "common/text.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443
#define API_PATH "/api/v1"

static gboolean is_printable(const char *text)
{
    while (g_ascii_isgraph(*text))
        text++;
    return *text == '\0';
}

static gboolean host_is_valid(const char *host)
{
    struct in6_addr address;

    if (strchr(host, ':') != NULL)
        return inet_pton(AF_INET6, host, &address) == 1;
    return g_ascii_isalnum(*host) && host[strspn(host, G_CSET_a_2_z G_CSET_DIGITS ".-_")] == '\0';
}

static char *normalize_prefix(const char *path)
{
    char *prefix = g_strdup(path);

    while (g_str_has_suffix(prefix, "/") || g_str_has_suffix(prefix, API_PATH))
        prefix[strlen(prefix) - (g_str_has_suffix(prefix, "/") ? 1 : strlen(API_PATH))] = '\0';
    return prefix;
}

static gboolean split_url(CroftEndpoint *endpoint, const char *url)
{
    g_autofree char *scheme = NULL, *user = NULL, *host = NULL, *path = NULL;
    g_autofree char *query = NULL, *fragment = NULL;
    int port;

    if (strlen(url) > CROFT_URL_BYTES_MAX || !is_printable(url) ||
        !g_uri_split(url, G_URI_FLAGS_ENCODED, &scheme, &user, &host, &port, &path, &query,
                     &fragment, NULL) ||
        scheme == NULL || host == NULL || user != NULL || query != NULL || fragment != NULL ||
        port == 0)
        return FALSE;
    endpoint->is_tls = g_str_equal(scheme, "https");
    endpoint->host = g_ascii_strdown(host, -1);
    if ((!endpoint->is_tls && !g_str_equal(scheme, "http")) || !host_is_valid(endpoint->host))
        return FALSE;

    int usual = endpoint->is_tls ? HTTPS_PORT : HTTP_PORT;
    GString *authority = g_string_new(endpoint->host);
    endpoint->port = port > 0 ? port : usual;
    if (strchr(host, ':') != NULL)
        g_string_append_c(g_string_prepend_c(authority, '['), ']');
    if (endpoint->port != usual)
        g_string_append_printf(authority, ":%u", endpoint->port);
    endpoint->authority = g_string_free(authority, FALSE);
    endpoint->prefix = normalize_prefix(path);
    endpoint->url = g_strconcat(scheme, "://", endpoint->authority, endpoint->prefix, NULL);
    return TRUE;
}

CroftEndpoint *croft_endpoint_new(const char *url, GError **error)
{
    g_autoptr(CroftEndpoint) endpoint = g_new0(CroftEndpoint, 1);
    g_autofree char *bare = g_strstrip(g_strdup(url));
    g_autofree char *whole = g_strconcat(strstr(bare, "://") != NULL ? "" : "https://", bare, NULL);

    if (split_url(endpoint, whole))
        return g_steal_pointer(&endpoint);
    /* Not quoted: it may hold a password, or be the key by mistake. */
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("That is not a URL of Croft's API: write https://HOST[:PORT][/PATH], with no user "
                 "and no query"));
    return NULL;
}

void croft_endpoint_free(CroftEndpoint *endpoint)
{
    g_free(endpoint->url);
    g_free(endpoint->profile);
    g_free(endpoint->key);
    g_free(endpoint->ca);
    g_free(endpoint->host);
    g_free(endpoint->authority);
    g_free(endpoint->prefix);
    g_free(endpoint);
}

gboolean croft_endpoint_set_key(CroftEndpoint *endpoint, const char *text, GError **error)
{
    g_autofree char *key = g_strstrip(g_strdup(croft_text_skip_bom(text, strlen(text))));

    if (*key == '\0' || strlen(key) > CROFT_KEY_BYTES_MAX || !is_printable(key))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("That is not a key: give the one word that croft key create printed"));
    g_free(endpoint->key);
    endpoint->key = g_steal_pointer(&key);
    return TRUE;
}

gboolean croft_endpoint_read_ca(CroftEndpoint *endpoint, const char *path, GError **error)
{
    g_autofree char *text = croft_input_read_file(path, CROFT_CA_BYTES_MAX, error);

    if (text == NULL)
        return FALSE;
    if (strstr(text, "-----BEGIN CERTIFICATE-----") == NULL || strstr(text, "PRIVATE KEY-----")) {
        g_autofree char *quoted = croft_quote(path);
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s must hold certificates in PEM form, and no private key"), quoted);
    }
    g_free(endpoint->ca);
    endpoint->ca = g_steal_pointer(&text);
    return TRUE;
}

gboolean croft_endpoint_is_loopback(const CroftEndpoint *endpoint)
{
    struct in6_addr six;
    struct in_addr four;

    if (inet_pton(AF_INET, endpoint->host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, endpoint->host, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six);
    return g_str_equal(endpoint->host, "localhost") ||
           g_str_has_suffix(endpoint->host, ".localhost");
}

gboolean croft_endpoint_check_cleartext(const CroftEndpoint *endpoint, GError **error)
{
    return endpoint->is_tls || endpoint->allows_cleartext || croft_endpoint_is_loopback(endpoint) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("Your key would travel to %s in the clear: use https, or insist with croft "
                        "login --insecure-http or CROFT_INSECURE_HTTP=1"),
                      endpoint->url);
}
