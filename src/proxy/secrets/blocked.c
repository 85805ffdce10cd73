/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/secrets/blocked.h"

#include <glib/gi18n.h>
#include <ifaddrs.h>
#include <netinet/in.h>

#include "common/network.h"

/* These lead to the host whatever its interfaces have; the last may be any IPv4 address. */
static const char *const inward_ranges[] = {"0.0.0.0/8", "127.0.0.0/8", "::/127", "::ffff:0:0/96",
                                            NULL};

GArray *croft_host_addresses(GError **error)
{
    struct ifaddrs *list;

    if (getifaddrs(&list) < 0) {
        croft_fail_errno(error, _("Cannot list the host's addresses"));
        return NULL;
    }

    GArray *addresses = g_array_new(FALSE, FALSE, sizeof(CroftRange));
    for (const struct ifaddrs *each = list; each != NULL; each = each->ifa_next) {
        int family = each->ifa_addr != NULL ? each->ifa_addr->sa_family : AF_UNSPEC;
        CroftRange address;

        if (family == AF_INET)
            address =
                croft_range_of_address(family, &((struct sockaddr_in *)each->ifa_addr)->sin_addr);
        else if (family == AF_INET6)
            address =
                croft_range_of_address(family, &((struct sockaddr_in6 *)each->ifa_addr)->sin6_addr);
        else
            continue;
        g_array_append_val(addresses, address);
    }
    freeifaddrs(list);
    return addresses;
}

static gboolean is_among(const char *const *ranges, const CroftRange *address)
{
    for (; *ranges != NULL; ranges++) {
        CroftRange range;

        if (!croft_range_parse(*ranges, &range, NULL))
            g_assert_not_reached();
        if (croft_range_contains(&range, address))
            return TRUE;
    }
    return FALSE;
}

gboolean croft_is_blocked(const CroftSettings *settings, const GArray *host,
                          const CroftRange *address, guint16 port)
{
    gboolean is_host = is_among(inward_ranges, address);
    gboolean excepted = FALSE, named = FALSE, mail_excepted = FALSE;

    if (croft_range_contains(&settings->subnet, address) ||
        (settings->prefix6.family != 0 && croft_range_contains(&settings->prefix6, address)))
        return TRUE;
    for (guint i = 0; i < host->len; i++)
        is_host |= croft_range_equal(&g_array_index(host, CroftRange, i), address);
    for (guint i = 0; i < settings->exceptions.count; i++) {
        const CroftDestination *each = &settings->exceptions.list[i];

        if (!croft_range_contains(&each->range, address) || (each->port != 0 && each->port != port))
            continue;
        excepted = TRUE;
        named |= croft_range_equal(&each->range, address);
        mail_excepted |= each->port == CROFT_MAIL_PORT;
    }
    return (port == CROFT_MAIL_PORT && !mail_excepted) || (is_host && !named) ||
           (!excepted && is_among(croft_private_ranges, address));
}
