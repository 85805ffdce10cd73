/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/doctor.h"

#include <glib/gi18n.h>

#include "network/blockers.h"
#include "network/firewalls.h"
#include "network/forwarding.h"
#include "network/links.h"
#include "network/lookup-server.h"
#include "network/namespace.h"
#include "network/reconciler.h"
#include "network/wireguard.h"

/* VPNs replace the default route by a few as short as this. */
#define CATCH_ALL_LENGTH_MAX 7

/* Takes @message. */
static void report(GVariantBuilder *findings, const char *check, const char *level, char *message,
                   const char *fix)
{
    g_autofree char *valid = g_utf8_make_valid(message, -1);

    g_free(message);
    g_variant_builder_open(findings, G_VARIANT_TYPE_VARDICT);
    g_variant_builder_add_parsed(findings, "{'check', <%s>}", check);
    g_variant_builder_add_parsed(findings, "{'level', <%s>}", level);
    g_variant_builder_add_parsed(findings, "{'message', <%s>}", valid);
    if (fix != NULL)
        g_variant_builder_add_parsed(findings, "{'fix', <%s>}", fix);
    g_variant_builder_close(findings);
}

/* The widest foreign route within @ours, or else one that contains it. */
static const CroftHostRoute *find_clash(const GArray *routes, const CroftRange *ours)
{
    const CroftHostRoute *within = NULL, *around = NULL;

    for (guint i = 0; i < routes->len; i++) {
        const CroftHostRoute *route = &g_array_index(routes, CroftHostRoute, i);

        if (g_str_equal(route->device, CROFT_HOST_LINK))
            continue;
        if (croft_range_contains(ours, &route->range) &&
            (within == NULL || route->range.length < within->range.length))
            within = route;
        if (croft_range_contains(&route->range, ours) && route->range.length > CATCH_ALL_LENGTH_MAX)
            around = route;
    }
    /* An IPv6 prefix is usually cut out of the host's own. */
    return within != NULL || ours->family == AF_INET6 ? within : around;
}

static void check_subnet(GVariantBuilder *findings, const char *setting, const CroftRange *ours)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) routes = croft_links_list_host_routes(&error);
    g_autofree char *text = croft_range_format(ours);
    const CroftHostRoute *clash = routes != NULL ? find_clash(routes, ours) : NULL;

    if (routes == NULL) {
        report(findings, "subnet", "warning", g_strdup(error->message), _("Run doctor again"));
    } else if (clash == NULL) {
        report(findings, "subnet", "ok", g_strdup_printf(_("Nothing else uses %s"), text), NULL);
    } else {
        g_autofree char *theirs = croft_range_format(&clash->range);
        g_autofree char *fix = g_strdup_printf(
            _("Stop the sandboxes, set %s in croft.conf to a free range, and restart "
              "croft-networkd and croft-machined"),
            setting);

        report(findings, "subnet", clash->range.length < ours->length ? "warning" : "error",
               g_strdup_printf(_("The sandboxes' range %s clashes with %s on %s"), text, theirs,
                               clash->device),
               fix);
    }
}

static gboolean file_matches(const char *path, const char *pattern)
{
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) &&
           g_regex_match_simple(pattern, text, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

static gboolean check_forwarding(GVariantBuilder *findings, const CroftSettings *settings)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftForwarding) forwarding = croft_forwarding_read(settings, &error);

    if (forwarding == NULL) {
        report(findings, "firewall", "warning", g_strdup(error->message), _("Run doctor again"));
        return FALSE;
    }

    g_auto(GStrv) names = croft_forwarding_list_off(forwarding);
    for (char **name = names; *name != NULL; name++) {
        g_autofree char *fix = g_strdup_printf("sysctl net/%s=1", *name);

        report(findings, "firewall", "warning",
               g_strdup_printf(_("Sandboxes get no answers that way, since net/%s is off"), *name),
               fix);
    }
    return names[0] == NULL;
}

/* Applies the rules again, so that it reports neither a change under way nor an old failure. */
static gboolean check_opening(GVariantBuilder *findings, const CroftSettings *settings)
{
    g_autoptr(GError) error = NULL;

    if (!croft_firewalls_open(settings, &error)) {
        report(findings, "firewall", "warning",
               g_strdup_printf(_("Cannot let sandboxes through the host's firewall: %s"),
                               error->message),
               _("Fix that, or let the interface croft0 through by hand"));
        return FALSE;
    }

    g_autofree char *zone = croft_firewalls_get_zone();
    if (zone == NULL || g_str_equal(zone, CROFT_FIREWALLD_ZONE))
        return TRUE;
    report(findings, "firewall", "warning",
           g_strdup_printf(_("Sandboxes reach only what firewalld forwards for the zone \"%s\""),
                           zone),
           "firewall-cmd --permanent --zone=" CROFT_FIREWALLD_ZONE
           " --change-interface=" CROFT_HOST_LINK "; firewall-cmd --reload");
    return FALSE;
}

static void check_firewall(GVariantBuilder *findings, const CroftSettings *settings)
{
    gboolean forwards = check_forwarding(findings, settings);
    gboolean is_open = check_opening(findings, settings);
    g_autoptr(GError) error = NULL;
    g_autofree char *listing = croft_nft_run(CROFT_NAMESPACE_HOST, "list ruleset\n", &error);
    g_autoptr(GPtrArray) blockers =
        croft_blockers_find(listing != NULL ? listing : "", settings->prefix6.family != 0);

    for (guint i = 0; i < blockers->len; i++) {
        const CroftBlocker *blocker = blockers->pdata[i];
        g_autofree char *fix = croft_blocker_fix(blocker);

        report(findings, "firewall", "error",
               g_strdup_printf(_("Sandboxes reach nothing outside, since the chain %s of the "
                                 "table %s %s has \"%s\""),
                               blocker->chain, blocker->family, blocker->table, blocker->rule),
               fix);
    }
    if (listing == NULL)
        report(findings, "firewall", "warning", g_strdup(error->message), "nft list ruleset");
    else if (forwards && is_open && blockers->len == 0)
        report(findings, "firewall", "ok", g_strdup(_("No firewall drops all that sandboxes send")),
               NULL);
}

/* Guests can pass their total by a quarter before they are counted. */
static void check_connections(GVariantBuilder *findings, const CroftSettings *settings)
{
    g_autofree char *text = NULL;
    gint64 total = settings->total_connections;
    gint64 max = g_file_get_contents("/proc/sys/net/netfilter/nf_conntrack_max", &text, NULL, NULL)
                     ? g_ascii_strtoll(text, NULL, 10)
                     : 0;

    if (max > 0 && total + total / 4 >= max)
        report(findings, "connections", "error",
               g_strdup_printf(_("Sandboxes may have %ld connections, which can fill the host's "
                                 "table of %ld"),
                               (long)total, (long)max),
               _("Lower TotalConnections in croft.conf or raise net.netfilter.nf_conntrack_max, "
                 "and restart croft-networkd"));
    else
        report(findings, "connections", "ok",
               g_strdup_printf(_("All sandboxes together may have %ld connections"), (long)total),
               NULL);
}

static void check_resolver(GVariantBuilder *findings)
{
    if (!croft_lookup_server_is_connected())
        report(findings, "dns", "error", g_strdup(_("croft-resolver is not running")),
               "systemctl restart croft-resolver.socket");
    else if (!file_matches("/etc/resolv.conf", "^nameserver\\s"))
        report(findings, "dns", "warning",
               g_strdup(_("The host names no name server, so lookups go to 127.0.0.1")),
               _("Put a nameserver line in /etc/resolv.conf"));
    else
        report(findings, "dns", "ok", g_strdup(_("Lookups go to the host's name servers")), NULL);
}

static void check_proxy(GVariantBuilder *findings, const CroftSettings *settings)
{
    const char *fix = _("Set GuestProxy in croft.conf to an address that other machines can reach");
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) proxies = croft_guest_proxy_resolve(settings, &error);

    if (proxies == NULL) {
        report(findings, "proxy", "error", g_strdup(error->message), fix);
        return;
    }

    const CroftRange *first = &g_array_index(proxies, CroftDestination, 0).range;
    g_autofree char *text = croft_range_format(first);
    if (croft_network_is_loopback(first))
        report(findings, "proxy", "error",
               g_strdup_printf(_("The proxy is at %s, which in a sandbox is the sandbox"), text),
               fix);
    else
        report(findings, "proxy", "ok",
               g_strdup_printf(_("Sandboxes with open egress may reach the proxy at %s"), text),
               NULL);
}

static void check_wireguard(GVariantBuilder *findings)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) silent = croft_wireguard_list_silent(&error);
    g_autofree char *names = silent != NULL ? g_strjoinv(", ", silent) : NULL;

    if (g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return;
    if (silent == NULL)
        report(
            findings, "wireguard", "error",
            g_strdup_printf(_("Sandboxes cannot reach those on other hosts: %s"), error->message),
            "apt install wireguard-tools wireguard-go");
    else if (silent[0] != NULL)
        report(findings, "wireguard", "warning",
               g_strdup_printf(_("Sandboxes cannot reach those on %s: WireGuard gets no answer"),
                               names),
               _("Check that those hosts are up, and allow UDP port 7471 between all hosts"));
    else
        report(findings, "wireguard", "ok", g_strdup(_("WireGuard reaches every other host")),
               NULL);
}

GVariant *croft_network_diagnose(const CroftSettings *settings)
{
    GVariantBuilder findings = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    check_subnet(&findings, "Subnet", &settings->subnet);
    if (settings->prefix6.family != 0)
        check_subnet(&findings, "IPv6Prefix", &settings->prefix6);
    check_firewall(&findings, settings);
    check_connections(&findings, settings);
    check_resolver(&findings);
    check_wireguard(&findings);
    if (settings->guest_proxy[0] != '\0')
        check_proxy(&findings, settings);
    return g_variant_builder_end(&findings);
}
