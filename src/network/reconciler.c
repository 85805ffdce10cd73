/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/reconciler.h"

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
#include "network/wireguard.h"

/* Most changes are notified, and repaired at once. This interval is for the rest. */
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
    CroftEnforcer *enforcer;
    struct pollfd watched[N_WATCHED];
    CroftNft host;
    CroftSweeper sweeper;
    char *host_rules;
    guint host_rule_count;
    GArray *proxies;
    gint64 proxies_due;
    gint64 round_due;
    char *last_error;
} Reconciler;

GArray *croft_guest_proxy_resolve(const CroftSettings *settings, GError **error)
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

/* Old addresses are kept, since DNS may have given a guest other ones than it gives us. */
static void refresh_proxies(Reconciler *reconciler)
{
    if (g_get_monotonic_time() < reconciler->proxies_due)
        return;

    /* Diagnose reports a failure. */
    g_autoptr(GArray) found = croft_guest_proxy_resolve(&reconciler->enforcer->settings, NULL);
    if (found != NULL || reconciler->proxies->len > 0)
        reconciler->proxies_due = g_get_monotonic_time() + PROXY_REFRESH;
    for (guint i = 0; found != NULL && i < MIN(found->len, PROXY_ADDRESSES_MAX); i++) {
        const CroftDestination *proxy = &g_array_index(found, CroftDestination, i);

        if (has_proxy(reconciler->proxies, proxy))
            continue;
        if (reconciler->proxies->len == PROXY_ADDRESSES_MAX)
            g_array_remove_index(reconciler->proxies, 0);
        g_array_append_vals(reconciler->proxies, proxy, 1);
    }
}

/* Others change the host's ruleset all the time, so only our own table is looked at. */
static gboolean repair_host_table(Reconciler *reconciler, const CroftForwarding *forwarding,
                                  GError **error)
{
    g_autofree char *fixed =
        croft_ruleset_of_host(&reconciler->enforcer->settings, reconciler->proxies);
    g_autofree char *guard = croft_forwarding_get_guard(forwarding);
    g_autofree char *rules = g_strconcat(fixed, guard, NULL);

    if (g_strcmp0(rules, reconciler->host_rules) == 0) {
        if (reconciler->host_rule_count > 0 &&
            croft_nft_count_rules(&reconciler->host) == reconciler->host_rule_count)
            return TRUE;
        croft_notice(CROFT_NOTICE_RULES_RESTORED,
                     "Loading the host's table again: something else has changed it");
    }
    if (!croft_nft_load(&reconciler->host, rules, error))
        return FALSE;
    reconciler->host_rule_count = croft_nft_count_rules(&reconciler->host);
    g_free(reconciler->host_rules);
    reconciler->host_rules = g_steal_pointer(&rules);
    return TRUE;
}

static gboolean repair_host(Reconciler *reconciler, GError **error)
{
    const CroftEnforcer *enforcer = reconciler->enforcer;
    g_autoptr(CroftForwarding) forwarding = croft_forwarding_read(&enforcer->settings, error);

    return forwarding != NULL && repair_host_table(reconciler, forwarding, error) &&
           croft_links_join_host(enforcer->netns, &enforcer->settings, error) &&
           croft_forwarding_turn_on(forwarding, error);
}

/* The route to the outside comes last, once the policy is in force. */
static gboolean repair(Reconciler *reconciler, GError **error)
{
    CroftEnforcer *enforcer = reconciler->enforcer;

    refresh_proxies(reconciler);

    g_autofree char *rules = croft_ruleset_of_namespace(&enforcer->settings, reconciler->proxies);
    g_autoptr(GArray) addresses = croft_links_list_host_addresses(error);

    if (addresses == NULL)
        return FALSE;
    croft_wireguard_add_addresses(addresses);
    return croft_enforcer_repair(enforcer, rules, addresses, error) &&
           repair_host(reconciler, error);
}

/* Each new tap notifies its own settings; only the global ones matter. */
static void on_netconf(const struct nlmsghdr *message, gpointer is_global)
{
    const struct nlattr *index =
        croft_netlink_find(message, sizeof(struct netconfmsg), NETCONFA_IFINDEX);

    *(gboolean *)is_global |= index != NULL && (gint32)mnl_attr_get_u32(index) < 0;
}

/* Returns whether to repair. A change of policy needs only a sweep. */
static gboolean wait_for_changes(Reconciler *reconciler)
{
    gboolean switched = FALSE;
    eventfd_t count;

    g_usleep(PAUSE);
    poll(reconciler->watched, N_WATCHED, ROUND_MS);
    croft_netlink_drain(reconciler->watched[ADDRESSES].fd, NULL, NULL);
    croft_netlink_drain(reconciler->watched[FORWARDING].fd, on_netconf, &switched);
    croft_netlink_drain(reconciler->watched[HOST_RULES].fd, NULL, NULL);
    eventfd_read(reconciler->watched[POLICIES].fd, &count);
    if (reconciler->watched[ADDRESSES].revents == 0 &&
        reconciler->watched[HOST_RULES].revents == 0 && !switched &&
        g_get_monotonic_time() < reconciler->round_due)
        return FALSE;
    reconciler->round_due = g_get_monotonic_time() + ROUND_MS * G_TIME_SPAN_MILLISECOND;
    return TRUE;
}

static gpointer watch(gpointer data)
{
    Reconciler *reconciler = data;

    while (croft_namespace_is_current(reconciler->enforcer->netns)) {
        g_autoptr(GError) error = NULL;
        gboolean whole = !wait_for_changes(reconciler) ||
                         (repair(reconciler, &error) && croft_wireguard_repair(&error));

        if (croft_sweep(&reconciler->sweeper, whole ? &error : NULL) && whole) {
            g_clear_pointer(&reconciler->last_error, g_free);
        } else if (g_strcmp0(reconciler->last_error, error->message) != 0) {
            croft_warning(CROFT_NOTICE_NETWORK_DOWN, "Cannot keep the network up: %s",
                          error->message);
            g_free(reconciler->last_error);
            reconciler->last_error = g_strdup(error->message);
        }
    }
    g_message("Starting again, since " CROFT_NAMESPACE_PATH " was removed or replaced");
    kill(getpid(), SIGTERM);
    return NULL;
}

static gboolean listen_to(Reconciler *reconciler, int what, int protocol, guint32 groups,
                          GError **error)
{
    reconciler->watched[what] =
        (struct pollfd){croft_netlink_open(CROFT_NAMESPACE_HOST, protocol, groups, error), POLLIN};
    return reconciler->watched[what].fd >= 0;
}

gboolean croft_reconciler_start(CroftEnforcer *enforcer, GError **error)
{
    static Reconciler reconciler;

    croft_wireguard_start(enforcer);
    reconciler.enforcer = enforcer;
    reconciler.proxies = g_array_new(FALSE, FALSE, sizeof(CroftDestination));
    reconciler.watched[POLICIES] = (struct pollfd){enforcer->changed, POLLIN};
    if (!listen_to(&reconciler, ADDRESSES, NETLINK_ROUTE, RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
                   error) ||
        !listen_to(&reconciler, HOST_RULES, NETLINK_NETFILTER, 1 << (NFNLGRP_NFTABLES - 1),
                   error) ||
        !listen_to(&reconciler, FORWARDING, NETLINK_ROUTE,
                   1 << (RTNLGRP_IPV4_NETCONF - 1) | 1 << (RTNLGRP_IPV6_NETCONF - 1), error) ||
        !croft_nft_open(&reconciler.host, CROFT_NAMESPACE_HOST, error) ||
        !croft_sweeper_open(&reconciler.sweeper, enforcer, error) || !repair(&reconciler, error))
        return FALSE;
    /* The first round may have made the veth, which forwards only after the second. */
    if (!repair_host(&reconciler, error))
        return FALSE;
    /* Otherwise a late segment could count as invalid. The sysctl exists once the table does. */
    if (!croft_namespace_set(enforcer->netns, "netfilter/nf_conntrack_tcp_be_liberal", "1",
                             error) ||
        !croft_filter_start(enforcer, error))
        return FALSE;
    g_thread_unref(g_thread_new("reconciler", watch, &reconciler));
    return TRUE;
}
