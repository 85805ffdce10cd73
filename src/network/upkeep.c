/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/upkeep.h"

#include <linux/netconf.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "common/notice.h"
#include "network/filter.h"
#include "network/forwarding.h"
#include "network/links.h"
#include "network/namespace.h"
#include "network/netlink.h"
#include "network/ruleset.h"
#include "network/sweep.h"

/* Most damage is announced, and mended at once. This is for the rest. */
#define ROUND_MS 2000
#define PAUSE (50 * G_TIME_SPAN_MILLISECOND)
#define PROXY_REFRESH G_TIME_SPAN_MINUTE
#define PROXY_ADDRESSES_MAX 32

enum {
    ADDRESSES,
    FORWARDING,
    HOST_RULES,
    POLICIES,
    N_WATCHED
};

typedef struct {
    CroftFleet *fleet;
    struct pollfd watched[N_WATCHED];
    CroftNft host;
    CroftSweeper sweeper;
    char *host_rules;
    guint host_rule_count;
    GArray *proxies;
    gint64 proxies_due;
    gint64 round_due;
    char *complaint;
} Upkeep;

GArray *croft_proxy_resolve(const CroftSettings *settings, GError **error)
{
    g_autoptr(GArray) proxies = g_array_new(FALSE, FALSE, sizeof(CroftDestination));
    g_autofree char *scheme = NULL;
    g_autofree char *host = NULL;
    int port;

    if (!g_uri_split_network(settings->guest_proxy, G_URI_FLAGS_NONE, &scheme, &host, &port, NULL))
        return g_steal_pointer(&proxies);
    if (port < 0)
        port = g_str_equal(scheme, "https") ? 443 : 80;

    g_autoptr(GResolver) resolver = g_resolver_get_default();
    g_autolist(GInetAddress) addresses = g_resolver_lookup_by_name(resolver, host, NULL, error);
    for (const GList *each = addresses; each != NULL; each = each->next) {
        CroftDestination proxy = {croft_range_of_address(g_inet_address_get_family(each->data),
                                                         g_inet_address_to_bytes(each->data)),
                                  port};

        g_array_append_val(proxies, proxy);
    }
    return addresses != NULL ? g_steal_pointer(&proxies) : NULL;
}

static gboolean has_proxy(const GArray *proxies, const CroftDestination *proxy)
{
    for (guint i = 0; i < proxies->len; i++) {
        if (croft_range_equal(&g_array_index(proxies, CroftDestination, i).range, &proxy->range))
            return TRUE;
    }
    return FALSE;
}

/* Addresses are kept, since a guest may have been told other ones than we were. */
static void refresh_proxies(Upkeep *upkeep)
{
    if (g_get_monotonic_time() < upkeep->proxies_due)
        return;

    /* Diagnose reports a failure. */
    g_autoptr(GArray) found = croft_proxy_resolve(&upkeep->fleet->settings, NULL);
    if (found != NULL || upkeep->proxies->len > 0)
        upkeep->proxies_due = g_get_monotonic_time() + PROXY_REFRESH;
    for (guint i = 0; found != NULL && i < MIN(found->len, PROXY_ADDRESSES_MAX); i++) {
        const CroftDestination *proxy = &g_array_index(found, CroftDestination, i);

        if (has_proxy(upkeep->proxies, proxy))
            continue;
        if (upkeep->proxies->len == PROXY_ADDRESSES_MAX)
            g_array_remove_index(upkeep->proxies, 0);
        g_array_append_vals(upkeep->proxies, proxy, 1);
    }
}

/* Others change the host's ruleset all the time, so only our own table is looked at. */
static gboolean repair_host_table(Upkeep *upkeep, const CroftForwarding *forwarding, GError **error)
{
    g_autofree char *fixed = croft_ruleset_of_host(&upkeep->fleet->settings, upkeep->proxies);
    g_autofree char *guard = croft_forwarding_get_guard(forwarding);
    g_autofree char *rules = g_strconcat(fixed, guard, NULL);

    if (g_strcmp0(rules, upkeep->host_rules) == 0) {
        if (upkeep->host_rule_count > 0 &&
            croft_nft_count_rules(&upkeep->host) == upkeep->host_rule_count)
            return TRUE;
        croft_notice(CROFT_NOTICE_RULES_RESTORED,
                     "Loading the host's table again: something else has changed it");
    }
    if (!croft_nft_load(&upkeep->host, rules, error))
        return FALSE;
    upkeep->host_rule_count = croft_nft_count_rules(&upkeep->host);
    g_free(upkeep->host_rules);
    upkeep->host_rules = g_steal_pointer(&rules);
    return TRUE;
}

static gboolean repair_host(Upkeep *upkeep, GError **error)
{
    const CroftFleet *fleet = upkeep->fleet;
    g_autoptr(CroftForwarding) forwarding = croft_forwarding_read(&fleet->settings, error);

    return forwarding != NULL && repair_host_table(upkeep, forwarding, error) &&
           croft_links_join_host(fleet->space, &fleet->settings, error) &&
           croft_forwarding_turn_on(forwarding, error);
}

/* The way out comes last. */
static gboolean repair(Upkeep *upkeep, GError **error)
{
    CroftFleet *fleet = upkeep->fleet;

    refresh_proxies(upkeep);

    g_autofree char *rules = croft_ruleset_of_namespace(&fleet->settings, upkeep->proxies);
    g_autoptr(GArray) addresses = croft_links_list_host_addresses(error);
    return addresses != NULL && croft_fleet_repair(fleet, rules, addresses, error) &&
           repair_host(upkeep, error);
}

/* Each new tap announces its own switches, which is no news. */
static void on_switch(const struct nlmsghdr *message, gpointer is_global)
{
    const struct nlattr *index =
        croft_netlink_find(message, sizeof(struct netconfmsg), NETCONFA_IFINDEX);

    *(gboolean *)is_global |= index != NULL && (gint32)mnl_attr_get_u32(index) < 0;
}

/* Returns whether to look for damage, which a change of policy is no reason to. */
static gboolean wait_for_news(Upkeep *upkeep)
{
    gboolean switched = FALSE;
    eventfd_t count;

    g_usleep(PAUSE);
    poll(upkeep->watched, N_WATCHED, ROUND_MS);
    croft_netlink_drain(upkeep->watched[ADDRESSES].fd, NULL, NULL);
    croft_netlink_drain(upkeep->watched[FORWARDING].fd, on_switch, &switched);
    croft_netlink_drain(upkeep->watched[HOST_RULES].fd, NULL, NULL);
    eventfd_read(upkeep->watched[POLICIES].fd, &count);
    if (upkeep->watched[ADDRESSES].revents == 0 && upkeep->watched[HOST_RULES].revents == 0 &&
        !switched && g_get_monotonic_time() < upkeep->round_due)
        return FALSE;
    upkeep->round_due = g_get_monotonic_time() + ROUND_MS * G_TIME_SPAN_MILLISECOND;
    return TRUE;
}

static gpointer watch(gpointer data)
{
    Upkeep *upkeep = data;

    while (croft_namespace_is_current(upkeep->fleet->space)) {
        g_autoptr(GError) error = NULL;
        gboolean whole = !wait_for_news(upkeep) || repair(upkeep, &error);

        if (croft_sweep(&upkeep->sweeper, whole ? &error : NULL) && whole) {
            g_clear_pointer(&upkeep->complaint, g_free);
        } else if (g_strcmp0(upkeep->complaint, error->message) != 0) {
            croft_warning(CROFT_NOTICE_NETWORK_DOWN, "Cannot keep the network up: %s",
                          error->message);
            g_free(upkeep->complaint);
            upkeep->complaint = g_strdup(error->message);
        }
    }
    g_message("Starting again, since " CROFT_NAMESPACE_PATH " was removed or replaced");
    kill(getpid(), SIGTERM);
    return NULL;
}

static gboolean listen_to(Upkeep *upkeep, int what, int protocol, guint32 groups, GError **error)
{
    upkeep->watched[what] =
        (struct pollfd){croft_netlink_open(CROFT_NAMESPACE_HOST, protocol, groups, error), POLLIN};
    return upkeep->watched[what].fd >= 0;
}

gboolean croft_upkeep_start(CroftFleet *fleet, GError **error)
{
    static Upkeep upkeep;

    upkeep.fleet = fleet;
    upkeep.proxies = g_array_new(FALSE, FALSE, sizeof(CroftDestination));
    upkeep.watched[POLICIES] = (struct pollfd){fleet->changed, POLLIN};
    if (!listen_to(&upkeep, ADDRESSES, NETLINK_ROUTE, RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
                   error) ||
        !listen_to(&upkeep, HOST_RULES, NETLINK_NETFILTER, 1 << (NFNLGRP_NFTABLES - 1), error) ||
        !listen_to(&upkeep, FORWARDING, NETLINK_ROUTE,
                   1 << (RTNLGRP_IPV4_NETCONF - 1) | 1 << (RTNLGRP_IPV6_NETCONF - 1), error) ||
        !croft_nft_open(&upkeep.host, CROFT_NAMESPACE_HOST, error) ||
        !croft_sweeper_open(&upkeep.sweeper, fleet, error) || !repair(&upkeep, error))
        return FALSE;
    /* The first round may have made the veth, which forwards only after the second. */
    if (!repair_host(&upkeep, error))
        return FALSE;
    /* Or a segment that is merely late could count as invalid. It exists once the table does. */
    if (!croft_namespace_set(fleet->space, "netfilter/nf_conntrack_tcp_be_liberal", "1", error) ||
        !croft_filter_start(fleet, error))
        return FALSE;
    g_thread_unref(g_thread_new("upkeep", watch, &upkeep));
    return TRUE;
}
