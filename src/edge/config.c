/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The configuration is haproxy.cfg.in, with its @VARIABLES@ filled in. Their values are only
 * addresses, numbers and a validated domain, so no setting can inject a directive.
 */
#include "edge/config.h"

#include <glib/gi18n.h>
#include <sys/socket.h>

#include "common/network.h"
#include "common/page.h"
#include "common/paths.h"

/* Over HTTP/2, a large push from Debian 12's git to its HAProxy often stalls for good. */
#define TLS_OPTIONS " ssl crt " CROFT_EDGE_CERTIFICATE_NAME " alpn http/1.1"
/* Bytes that a client leaves unacknowledged for this long end its connection. */
#define UNACKNOWLEDGED_MAX "5m"

static const char *const template[] = {
#include "edge/haproxy.cfg.h"
};

/* The errors that HAProxy itself may respond with. */
static const CroftPage failures[] = {
    {400, "invalid_request", N_("This request cannot be read"),
     N_("It is not valid HTTP, or its address and headers take more than 60 KiB.")},
    {403, "forbidden", N_("This needs HTTPS"),
     N_("The API is not served in the clear beyond its host: use an https address.")},
    {404, "not_found", N_("Nothing is hosted here"),
     N_("This is not the name of a hosted port. `croft host SANDBOX PORT` prints one.")},
    {408, "invalid_request", N_("The request took too long"),
     N_("It did not arrive in time: send it again.")},
    {500, "internal", N_("Something went wrong"),
     N_("The edge could not pass this on. If its headers are very large, send fewer.")},
    {502, "interrupted", N_("The answer was cut off"),
     N_("The connection ended before a valid answer came: see whether the request took effect.")},
    {503, "unavailable", N_("Croft is not available"),
     N_("Try again shortly. If it lasts, the administrator can run `croftctl doctor`.")},
    {504, "unavailable", N_("No answer came"),
     N_("The wait for an answer ran out: see whether the request took effect.")},
};

static gboolean are_loopback(const CroftDestinations *listeners)
{
    for (guint i = 0; i < listeners->count; i++) {
        if (!croft_network_is_loopback(&listeners->list[i].range))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_edge_check_settings(const CroftSettings *settings, GError **error)
{
    gboolean has_certificate = settings->tls_certificate[0] != '\0';

    if (!has_certificate && settings->tls_key[0] != '\0')
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("TLSKey is set without TLSCertificate: set both, or neither"));
    if (!has_certificate && !are_loopback(&settings->api_listen))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("APIListen names an address beyond loopback, where the API needs TLS: "
                            "set TLSCertificate, or widen HostedListen and use https://api.%s"),
                          settings->hosted_domain);
    if (!are_loopback(&settings->hosted_plain_listen))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("HostedPlainListen takes only loopback addresses: have a proxy on "
                            "another host connect to HostedListen, over TLS"));
    if (settings->api_listen.count + settings->hosted_listen.count +
            settings->hosted_plain_listen.count ==
        0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Every listener is off: set APIListen or HostedListen, or disable "
                            "croft-edge.service"));
    return TRUE;
}

/* "localhost" and "*" stand for these too, and must work on a host without IPv6. */
static gboolean is_implied_ipv6(const CroftRange *address)
{
    static const guint8 any[16];

    return address->family == AF_INET6 &&
           (croft_network_is_loopback(address) || memcmp(address->bytes, any, sizeof any) == 0);
}

static void add_binds(GString *binds, const CroftDestinations *listeners, gboolean plain_loopback,
                      gboolean ipv6)
{
    for (guint i = 0; i < listeners->count; i++) {
        const CroftRange *address = &listeners->list[i].range;
        g_autofree char *text = croft_range_format(address);

        if (ipv6 || !is_implied_ipv6(address))
            g_string_append_printf(
                binds, "    bind %s:%u tcp-ut " UNACKNOWLEDGED_MAX "%s%s\n", text,
                listeners->list[i].port, address->family == AF_INET6 ? " v6only" : "",
                plain_loopback && croft_network_is_loopback(address) ? "" : TLS_OPTIONS);
    }
}

/* A file, since a line of the configuration has room for fewer words than the setting. */
static char *list_ranges(const CroftDestinations *ranges)
{
    GString *lines = g_string_new(NULL);

    for (guint i = 0; i < ranges->count; i++) {
        g_autofree char *range = croft_range_format(&ranges->list[i].range);

        g_string_append_printf(lines, "%s\n", range);
    }
    return g_string_free(lines, FALSE);
}

/* Takes @value. */
static void fill(GString *text, const char *word, char *value)
{
    g_string_replace(text, word, value, 0);
    g_free(value);
}

static char *render_config(const CroftSettings *settings, gboolean ipv6)
{
    GString *text = g_string_new(NULL);
    g_autoptr(GString) api = g_string_new(NULL), hosted = g_string_new(NULL);

    for (gsize i = 0; i < G_N_ELEMENTS(template); i++)
        g_string_append_printf(text, "%s\n", template[i]);
    add_binds(api, &settings->api_listen, TRUE, ipv6);
    add_binds(hosted, &settings->hosted_listen, FALSE, ipv6);
    add_binds(hosted, &settings->hosted_plain_listen, TRUE, ipv6);

    g_string_replace(text, "@API_BINDS@", api->str, 0);
    g_string_replace(text, "@HOSTED_BINDS@", hosted->str, 0);
    g_string_replace(text, "@HAS_API@", api->len > 0 ? "1" : "0", 0);
    g_string_replace(text, "@HAS_HOSTED@", hosted->len > 0 ? "1" : "0", 0);
    g_string_replace(text, "@HOSTED_API@", settings->hosted_api ? "1" : "0", 0);
    g_string_replace(text, "@ACCESS_LOG@", settings->edge_access_log ? "1" : "0", 0);
    g_string_replace(text, "@DOMAIN@", settings->hosted_domain, 0);
    fill(text, "@CONNECTIONS@", g_strdup_printf("%d", (int)settings->edge_connections));
    fill(text, "@CLIENT_CONNECTIONS@", g_strdup_printf("%d", (int)settings->edge_connections / 4));
    fill(text, "@RUN@", croft_path(CROFT_RUN_DIR));
    return g_string_free(text, FALSE);
}

static char *render_api_error(const CroftPage *page)
{
    g_autofree char *message = g_strconcat(page->title, ". ", page->advice, NULL);
    g_autofree char *body = g_strdup_printf(
        "{\"ok\":false,\"status\":%u,\"code\":\"%s\",\"message\":\"%s\",\"requestId\":\"edge\","
        "\"retryable\":%s}\n",
        page->status, page->code, g_strdelimit(message, "`\"\\", '\''),
        page->status == 408 || page->status == 503 ? "true" : "false");

    return g_strdup_printf("HTTP/1.1 %u %s\r\nContent-Type: application/json\r\n"
                           "Content-Length: %zu\r\nCache-Control: no-store\r\n\r\n%s",
                           page->status, croft_status_phrase(page->status), strlen(body), body);
}

GHashTable *croft_edge_files(const CroftSettings *settings, gboolean ipv6)
{
    GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    g_hash_table_insert(files, g_strdup(CROFT_EDGE_CONFIG_NAME), render_config(settings, ipv6));
    g_hash_table_insert(files, g_strdup("trusted.list"), list_ranges(&settings->trusted_proxies));
    for (gsize i = 0; i < G_N_ELEMENTS(failures); i++) {
        const CroftPage *each = &failures[i];
        CroftPage page = {each->status, each->code, _(each->title), _(each->advice)};

        g_hash_table_insert(files, g_strdup_printf("page-%u.http", page.status),
                            croft_page_render(&page, TRUE));
        g_hash_table_insert(files, g_strdup_printf("api-%u.http", page.status),
                            render_api_error(&page));
    }
    return files;
}
