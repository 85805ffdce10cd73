/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/hosted.h"

#define HTTPS_PORT 443

static guint public_port(const CroftSettings *settings)
{
    if (settings->hosted_url_port != 0)
        return settings->hosted_url_port;
    if (settings->trusted_proxies.count > 0 || settings->hosted_listen.count == 0)
        return HTTPS_PORT;
    return settings->hosted_listen.list[0].port;
}

char *croft_hosted_domain(const CroftSettings *settings)
{
    guint port = public_port(settings);

    return port == HTTPS_PORT ? g_strdup(settings->hosted_domain)
                              : g_strdup_printf("%s:%u", settings->hosted_domain, port);
}

char *croft_hosted_url(const CroftSettings *settings, const char *subdomain, guint port)
{
    g_autofree char *domain = croft_hosted_domain(settings);

    return g_strdup_printf("https://%s-%u.%s", subdomain, port, domain);
}
