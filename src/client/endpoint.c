/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/endpoint.h"

#include <arpa/inet.h>
#include <glib/gi18n.h>

#include "client/input.h"
#include "client/profiles.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443
#define API_PATH "/api/v1"

static GMutex lock;
static CroftEndpoint *chosen;
static const char *chosen_profile;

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

static char *tidy_prefix(const char *path)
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
    endpoint->prefix = tidy_prefix(path);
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
    g_autofree char *key = g_strstrip(g_strdup(croft_input_skip_mark(text)));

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

static const char *variable(const char *name)
{
    const char *value = g_getenv(name);

    return value != NULL && *value != '\0' ? value : NULL;
}

static CroftEndpoint *from_profile(const char *name, GError **error)
{
    gboolean is_local = g_strcmp0(name, CROFT_PROFILE_LOCAL) == 0;
    g_autoptr(CroftProfiles) profiles = is_local ? NULL : croft_profiles_load(error);

    if (!is_local && profiles == NULL)
        return NULL;
    return croft_profiles_get(profiles, name != NULL ? name : croft_profiles_default(profiles),
                              error);
}

static CroftEndpoint *from_url(const char *url, GError **error)
{
    g_autoptr(CroftEndpoint) endpoint = croft_endpoint_new(url, error);
    const char *key = variable("CROFT_TOKEN");

    if (endpoint == NULL) {
        g_prefix_error(error, "CROFT_API_URL: ");
        return NULL;
    }
    if (key != NULL) {
        if (croft_endpoint_set_key(endpoint, key, error))
            return g_steal_pointer(&endpoint);
        g_prefix_error(error, "CROFT_TOKEN: ");
        return NULL;
    }

    g_autoptr(CroftProfiles) profiles = croft_profiles_load(error);
    g_autofree char *name = profiles != NULL ? croft_profiles_find(profiles, endpoint->url) : NULL;
    if (name != NULL)
        return croft_profiles_get(profiles, name, error);
    if (profiles != NULL)
        croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                   _("There is no key for %s: set CROFT_TOKEN, or use croft login"), endpoint->url);
    return NULL;
}

static CroftEndpoint *resolve(GError **error)
{
    const char *name = chosen_profile != NULL ? chosen_profile : variable("CROFT_PROFILE");
    const char *url = name == NULL ? variable("CROFT_API_URL") : NULL;
    const char *ca = variable("CROFT_CA_FILE");

    /* Ignoring the key would act with other rights than were meant; a guess could leak it. */
    if (name == NULL && url == NULL && variable("CROFT_TOKEN") != NULL) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("CROFT_TOKEN is set, but CROFT_API_URL is not: set both, or neither"));
        return NULL;
    }

    g_autoptr(CroftEndpoint) endpoint =
        url != NULL ? from_url(url, error) : from_profile(name, error);
    if (endpoint == NULL || (endpoint->is_tls && endpoint->ca == NULL && ca != NULL &&
                             !croft_endpoint_read_ca(endpoint, ca, error)))
        return NULL;
    if (g_strcmp0(variable("CROFT_INSECURE_HTTP"), "1") == 0)
        endpoint->allows_cleartext = TRUE;
    return g_steal_pointer(&endpoint);
}

const CroftEndpoint *croft_endpoint_get(GError **error)
{
    g_mutex_lock(&lock);
    if (chosen == NULL)
        chosen = resolve(error);

    const CroftEndpoint *endpoint = chosen;
    g_mutex_unlock(&lock);
    return endpoint;
}

void croft_endpoint_choose_profile(const char *name)
{
    chosen_profile = name;
}

void croft_endpoint_choose(CroftEndpoint *endpoint)
{
    g_clear_pointer(&chosen, croft_endpoint_free);
    chosen = endpoint;
}
