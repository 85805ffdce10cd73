/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/network.h"

#include <glib/gi18n.h>
#include <sys/socket.h>

#define LABEL_MAX 63
/* Room for a longest domain in any script. */
#define ENTRY_BYTES_MAX 1024
#define DIGITS "0123456789"

const char *const croft_private_ranges[] = {
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "168.63.129.16", /* where Azure answers its virtual machines */
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/3",
    /* All but global unicast, and within that Teredo and 6to4, which wrap IPv4 addresses. */
    "::/3",
    "2001::/32",
    "2002::/16",
    "4000::/2",
    "8000::/1",
    NULL,
};

gboolean croft_network_is_loopback(const CroftRange *address)
{
    static const CroftRange loopback4 = {AF_INET, 8, {127}};
    static const CroftRange loopback6 = {AF_INET6, 128, {[15] = 1}};

    return croft_range_contains(&loopback4, address) || croft_range_contains(&loopback6, address);
}

gint64 croft_network_last_index(const CroftSettings *settings)
{
    return (G_GINT64_CONSTANT(1) << (32 - settings->subnet.length)) - 2;
}

static char *format_address(const CroftRange *range, gint64 index)
{
    CroftRange address = croft_range_at(range, index);

    return croft_range_format(&address);
}

char *croft_network_address(const CroftSettings *settings, gint64 index)
{
    return format_address(&settings->subnet, index);
}

char *croft_network_address6(const CroftSettings *settings, gint64 index)
{
    return settings->prefix6.family != 0 ? format_address(&settings->prefix6, index) : NULL;
}

char *croft_network_gateway(const CroftSettings *settings)
{
    return croft_network_address(settings, CROFT_INDEX_GATEWAY);
}

char *croft_network_tap_name(const char *machine)
{
    return g_strdup_printf(CROFT_TAP_PREFIX "%.13s", machine);
}

static gboolean is_domain(const char *text)
{
    for (const char *label = text;; label++) {
        gsize length = strspn(label, "abcdefghijklmnopqrstuvwxyz-_" DIGITS);

        if (length == 0 || length > LABEL_MAX)
            return FALSE;
        /* One that ends in a number is a mistyped address. */
        if (label[length] != '.')
            return label[length] == '\0' && strspn(label, DIGITS) < length;
        label += length;
    }
}

static char *normalize_domain(const char *entry)
{
    const char *wildcard = g_str_has_prefix(entry, "*.") ? "*." : "";
    g_autofree char *ascii = g_hostname_to_ascii(entry + strlen(wildcard));

    if (ascii == NULL)
        return NULL;
    if (g_str_has_suffix(ascii, "."))
        ascii[strlen(ascii) - 1] = '\0';
    if (!is_domain(ascii) || strlen(wildcard) + strlen(ascii) > CROFT_DOMAIN_MAX)
        return NULL;
    return g_strconcat(wildcard, ascii, NULL);
}

static gboolean looks_like_range(const char *entry)
{
    const char *colon = strchr(entry, ':');

    if (colon == NULL)
        return entry[0] != '\0' && entry[strspn(entry, DIGITS "./")] == '\0';
    return strchr(colon + 1, ':') != NULL && entry[strspn(entry, DIGITS "abcdefABCDEF:./")] == '\0';
}

static char *normalize_exception(const char *entry, GError **error)
{
    CroftRange range;

    if (!croft_range_parse(entry + 1, &range, error))
        return NULL;

    g_autofree char *text = croft_range_format(&range);
    return g_strdup_printf("%c%s", CROFT_EGRESS_EXCEPT, text);
}

char *croft_egress_entry_normalize(const char *entry, GError **error)
{
    g_autofree char *bare = g_strstrip(g_strdup(entry));
    g_autofree char *quoted = croft_quote(entry);
    g_autofree char *domain = NULL;
    CroftRange range;

    if (g_str_equal(bare, CROFT_EGRESS_ALL))
        return g_steal_pointer(&bare);
    if (bare[0] == CROFT_EGRESS_EXCEPT)
        return normalize_exception(bare, error);
    if (looks_like_range(bare))
        return croft_range_parse(bare, &range, error) ? croft_range_format(&range) : NULL;
    if (strlen(bare) <= ENTRY_BYTES_MAX && g_utf8_validate(bare, -1, NULL))
        domain = normalize_domain(bare);

    if (domain == NULL)
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("%s cannot be allowed: write a domain (example.org or *.example.org), an "
                     "address or a range (192.0.2.0/24), without a scheme, port or path"),
                   quoted);
    else if (g_str_has_suffix(domain, "." CROFT_SANDBOX_DOMAIN))
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("%s names a sandbox: to reach one, share a network with it"), quoted);
    else
        return g_steal_pointer(&domain);
    return NULL;
}
