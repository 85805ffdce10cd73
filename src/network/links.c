/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/links.h"

#include <linux/fib_rules.h>
#include <linux/ip.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <netinet/ether.h>
#include <sys/ioctl.h>

#include "common/file.h"
#include "common/paths.h"
#include "network/namespace.h"
#include "network/netlink.h"

/* Fixed, or udev would change it and invalidate the namespace's neighbour entry. */
#define HOST_LINK_MAC "02:63:72:00:00:02"
#define RULE_PRIORITY 100
#define TABLE_DIVERTED 100
#define DUMP_TRIES 8
#define LAYOUT_FILE CROFT_RUN_DIR "/network/layout"

#define CREATE (NLM_F_CREATE | NLM_F_EXCL)
#define REPLACE (NLM_F_CREATE | NLM_F_REPLACE)

static const CroftRange link_local = {AF_INET6, 64, {0xfe, 0x80}};

static gboolean ask(int netns, CroftNetlinkRequest *request, const char *what, GError **error)
{
    croft_autofd int fd = croft_netlink_open(netns, NETLINK_ROUTE, 0, error);

    return fd >= 0 && (croft_netlink_call(fd, request, NULL, NULL) ||
                       (errno == EEXIST && (request->header.nlmsg_flags & NLM_F_EXCL) != 0) ||
                       croft_fail_errno(error, "Cannot %s", what));
}

static void put_address(CroftNetlinkRequest *request, guint16 type, const CroftRange *address)
{
    mnl_attr_put(&request->header, type, croft_range_size(address), address->bytes);
}

static void put_name_and_mac(CroftNetlinkRequest *request, const char *name, const char *mac)
{
    struct ether_addr bytes;

    mnl_attr_put_strz(&request->header, IFLA_IFNAME, name);
    if (mac != NULL)
        mnl_attr_put(&request->header, IFLA_ADDRESS, ETH_ALEN, ether_aton_r(mac, &bytes));
}

guint croft_links_find(int netns, const char *name)
{
    croft_autofd int fd = croft_namespace_socket(netns, AF_INET, SOCK_DGRAM, 0, NULL);
    struct ifreq request = {0};

    g_strlcpy(request.ifr_name, name, sizeof request.ifr_name);
    return ioctl(fd, SIOCGIFINDEX, &request) == 0 ? request.ifr_ifindex : 0;
}

gboolean croft_links_is_gone(int netns, const char *name)
{
    return croft_links_find(netns, name) == 0 && errno == ENODEV;
}

static void begin_link_up(CroftNetlinkRequest *request, const char *name, const char *mac)
{
    struct ifinfomsg *link = croft_netlink_begin(request, RTM_SETLINK, 0, sizeof *link);

    link->ifi_flags = link->ifi_change = IFF_UP;
    put_name_and_mac(request, name, mac);
}

static gboolean set_link_up(int netns, const char *name, GError **error)
{
    CroftNetlinkRequest request;

    begin_link_up(&request, name, NULL);
    return ask(netns, &request, "bring an interface up", error);
}

static gboolean add_address(int netns, guint index, const CroftRange *range, guint32 address_index,
                            GError **error)
{
    CroftRange address = croft_range_at(range, address_index);
    CroftNetlinkRequest request;
    struct ifaddrmsg *header = croft_netlink_begin(&request, RTM_NEWADDR, CREATE, sizeof *header);

    header->ifa_family = address.family;
    header->ifa_prefixlen = range == &link_local ? link_local.length : address.length;
    header->ifa_flags = address.family == AF_INET6 ? IFA_F_NODAD : 0;
    header->ifa_index = index;
    put_address(&request, IFA_LOCAL, &address);
    return ask(netns, &request, "add an address", error);
}

/* @via may be NULL. */
static gboolean add_route(int netns, guint16 flags, guint index, const CroftRange *to,
                          const CroftRange *via, GError **error)
{
    CroftNetlinkRequest request;
    struct rtmsg *route = croft_netlink_begin(&request, RTM_NEWROUTE, flags, sizeof *route);

    route->rtm_family = to->family;
    route->rtm_dst_len = to->length;
    route->rtm_table = RT_TABLE_MAIN;
    route->rtm_protocol = RTPROT_STATIC;
    route->rtm_type = RTN_UNICAST;
    route->rtm_scope = via != NULL ? RT_SCOPE_UNIVERSE : RT_SCOPE_LINK;
    route->rtm_flags = via != NULL && to->family == AF_INET ? RTNH_F_ONLINK : 0;
    put_address(&request, RTA_DST, to);
    mnl_attr_put_u32(&request.header, RTA_OIF, index);
    if (via != NULL)
        put_address(&request, RTA_GATEWAY, via);
    return ask(netns, &request, "add a route", error);
}

/* Our own packets, checked ones and diverted ones are routed; the rest are not. */
static gboolean add_rules(int netns, int family, GError **error)
{
    static const struct {
        guint32 priority;
        guint8 table;
        guint32 mark;
        const char *device;
    } rules[] = {
        {RULE_PRIORITY + 2, RT_TABLE_UNSPEC},
        {RULE_PRIORITY + 1, RT_TABLE_MAIN, CROFT_MARK_CHECKED},
        {RULE_PRIORITY + 1, TABLE_DIVERTED, CROFT_MARK_DIVERTED},
        {RULE_PRIORITY, RT_TABLE_MAIN, 0, "lo"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(rules); i++) {
        CroftNetlinkRequest request;
        struct fib_rule_hdr *rule =
            croft_netlink_begin(&request, RTM_NEWRULE, CREATE, sizeof *rule);

        rule->family = family;
        rule->action = rules[i].table == RT_TABLE_UNSPEC ? FR_ACT_BLACKHOLE : FR_ACT_TO_TBL;
        rule->table = rules[i].table;
        mnl_attr_put_u32(&request.header, FRA_PRIORITY, rules[i].priority);
        if (rules[i].device != NULL)
            mnl_attr_put_strz(&request.header, FRA_IIFNAME, rules[i].device);
        if (rules[i].mark != 0)
            mnl_attr_put_u32(&request.header, FRA_FWMARK, rules[i].mark);
        if (!ask(netns, &request, "add a routing rule", error))
            return FALSE;
    }
    return TRUE;
}

static gboolean route_diverted(int netns, int family, GError **error)
{
    CroftNetlinkRequest request;
    struct rtmsg *route = croft_netlink_begin(&request, RTM_NEWROUTE, CREATE, sizeof *route);

    route->rtm_family = family;
    route->rtm_table = TABLE_DIVERTED;
    route->rtm_protocol = RTPROT_STATIC;
    route->rtm_type = RTN_LOCAL;
    route->rtm_scope = RT_SCOPE_HOST;
    mnl_attr_put_u32(&request.header, RTA_OIF, croft_links_find(netns, "lo"));
    return ask(netns, &request, "add a route", error);
}

gboolean croft_links_prepare(int netns, const CroftSettings *settings, GError **error)
{
    /* A new namespace inherits some of the host's, so those that matter are all set. */
    static const char *const sysctls[][2] = {
        {"ipv4/ip_forward", "1"},
        {"ipv4/conf/all/rp_filter", "1"},
        {"ipv4/conf/default/rp_filter", "1"},
        {"ipv4/conf/all/src_valid_mark", "1"},
        {"ipv4/conf/all/arp_ignore", "0"},
        {"ipv4/conf/default/arp_ignore", "0"},
        {"ipv4/conf/all/proxy_arp", "0"},
        {"ipv4/conf/default/proxy_arp", "0"},
        {"ipv4/conf/all/send_redirects", "0"},
        {"ipv4/conf/default/send_redirects", "0"},
        /* For hosted ports: many short connections, and a bound on what a stalled one buffers. */
        {"ipv4/tcp_tw_reuse", "1"},
        {"ipv4/tcp_rmem", "4096 131072 1048576"},
        {"ipv4/tcp_wmem", "4096 16384 1048576"},
        /* Without rate limits on ICMP, or a refused packet would often get no error. */
        {"ipv4/icmp_ratemask", "0"},
        {"ipv6/icmp/ratelimit", "0"},
        {"ipv6/conf/default/disable_ipv6", "0"},
        {"ipv6/conf/default/addr_gen_mode", "1"},
        {"ipv6/conf/default/accept_ra", "0"},
        {"ipv6/conf/all/forwarding", "1"},
    };
    gboolean has_ipv6 = settings->prefix6.family != 0;

    if (!add_rules(netns, AF_INET, error) || (has_ipv6 && !add_rules(netns, AF_INET6, error)))
        return FALSE;
    for (gsize i = 0; i < G_N_ELEMENTS(sysctls); i++) {
        if ((has_ipv6 || g_str_has_prefix(sysctls[i][0], "ipv4")) &&
            !croft_namespace_set(netns, sysctls[i][0], sysctls[i][1], error))
            return FALSE;
    }
    return set_link_up(netns, "lo", error) && route_diverted(netns, AF_INET, error) &&
           (!has_ipv6 || route_diverted(netns, AF_INET6, error));
}

gboolean croft_links_remove(int netns, const char *name, GError **error)
{
    g_autofree char *what = g_strconcat("remove ", name, NULL);
    CroftNetlinkRequest request;

    croft_netlink_begin(&request, RTM_DELLINK, 0, sizeof(struct ifinfomsg));
    put_name_and_mac(&request, name, NULL);
    return croft_links_find(netns, name) == 0 || ask(netns, &request, what, error);
}

static gboolean remake_veth(int netns, GError **error)
{
    CroftNetlinkRequest request;
    struct nlmsghdr *message = &request.header;

    if (!croft_links_remove(CROFT_NAMESPACE_HOST, CROFT_HOST_LINK, error))
        return FALSE;

    croft_netlink_begin(&request, RTM_NEWLINK, NLM_F_CREATE, sizeof(struct ifinfomsg));
    put_name_and_mac(&request, CROFT_HOST_LINK, HOST_LINK_MAC);

    struct nlattr *info = mnl_attr_nest_start(message, IFLA_LINKINFO);
    mnl_attr_put_strz(message, IFLA_INFO_KIND, "veth");
    struct nlattr *data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
    struct nlattr *peer = mnl_attr_nest_start(message, VETH_INFO_PEER);
    mnl_nlmsg_put_extra_header(message, sizeof(struct ifinfomsg));
    put_name_and_mac(&request, CROFT_UPLINK, CROFT_GATEWAY_MAC);
    mnl_attr_put_u32(message, IFLA_NET_NS_FD, netns);
    mnl_attr_nest_end(message, peer);
    mnl_attr_nest_end(message, data);
    mnl_attr_nest_end(message, info);
    return ask(CROFT_NAMESPACE_HOST, &request, "make the veth " CROFT_HOST_LINK, error);
}

static gboolean have_veth(int netns, const CroftSettings *settings, GError **error)
{
    g_autofree char *path = croft_path(LAYOUT_FILE);
    g_autofree char *subnet = croft_range_format(&settings->subnet);
    g_autofree char *prefix = croft_range_format(&settings->prefix6);
    g_autofree char *layout = g_strdup_printf("1 %s %s\n", subnet, prefix);
    g_autofree char *made_for = NULL;

    if (g_file_get_contents(path, &made_for, NULL, NULL) && g_str_equal(made_for, layout) &&
        croft_links_find(netns, CROFT_UPLINK) != 0)
        return TRUE;
    return remake_veth(netns, error) && g_file_set_contents(path, layout, -1, error);
}

/* @hops has the addresses by which the two ends know each other. */
static gboolean route_veth(int netns, const CroftRange *guests, const CroftRange *hops,
                           GError **error)
{
    guint inner = croft_links_find(netns, CROFT_UPLINK);
    guint outer = croft_links_find(CROFT_NAMESPACE_HOST, CROFT_HOST_LINK);
    CroftRange gateway = croft_range_at(hops, CROFT_INDEX_GATEWAY);
    CroftRange host = croft_range_at(hops, CROFT_INDEX_HOST);
    CroftRange everything = {guests->family};

    return add_address(netns, inner, guests, CROFT_INDEX_GATEWAY, error) &&
           add_address(netns, inner, hops, CROFT_INDEX_GATEWAY, error) &&
           add_address(CROFT_NAMESPACE_HOST, outer, hops, CROFT_INDEX_HOST, error) &&
           add_route(netns, CREATE, inner, &everything, &host, error) &&
           add_route(CROFT_NAMESPACE_HOST, CREATE, outer, guests, &gateway, error);
}

gboolean croft_links_join_host(int netns, const CroftSettings *settings, GError **error)
{
    return have_veth(netns, settings, error) && set_link_up(netns, CROFT_UPLINK, error) &&
           set_link_up(CROFT_NAMESPACE_HOST, CROFT_HOST_LINK, error) &&
           route_veth(netns, &settings->subnet, &settings->subnet, error) &&
           (settings->prefix6.family == 0 ||
            route_veth(netns, &settings->prefix6, &link_local, error));
}

gboolean croft_links_make_wireguard(gboolean *is_supported, GError **error)
{
    croft_autofd int fd = croft_netlink_open(CROFT_NAMESPACE_HOST, NETLINK_ROUTE, 0, error);
    CroftNetlinkRequest request;

    if (fd < 0)
        return FALSE;
    croft_netlink_begin(&request, RTM_NEWLINK, CREATE, sizeof(struct ifinfomsg));
    put_name_and_mac(&request, CROFT_WIREGUARD_LINK, NULL);

    struct nlattr *info = mnl_attr_nest_start(&request.header, IFLA_LINKINFO);
    mnl_attr_put_strz(&request.header, IFLA_INFO_KIND, "wireguard");
    mnl_attr_nest_end(&request.header, info);
    *is_supported = croft_netlink_call(fd, &request, NULL, NULL);
    return *is_supported || errno == EOPNOTSUPP ||
           croft_fail_errno(error, "Cannot make " CROFT_WIREGUARD_LINK);
}

gboolean croft_links_adopt_wireguard(int netns, GError **error)
{
    CroftNetlinkRequest request;

    begin_link_up(&request, CROFT_WIREGUARD_LINK, NULL);
    /* That of the guests, which their saved memory fixes. */
    mnl_attr_put_u32(&request.header, IFLA_MTU, ETH_DATA_LEN);
    mnl_attr_put_u32(&request.header, IFLA_NET_NS_FD, netns);
    return ask(CROFT_NAMESPACE_HOST, &request, "move " CROFT_WIREGUARD_LINK, error);
}

gboolean croft_links_route_wireguard(int netns, const CroftSettings *settings, GError **error)
{
    CroftRange host = croft_range_at(&settings->subnet, CROFT_INDEX_HOST);

    return add_route(netns, CREATE, croft_links_find(netns, CROFT_UPLINK), &host, NULL, error) &&
           set_link_up(netns, CROFT_WIREGUARD_LINK, error) &&
           add_route(netns, CREATE, croft_links_find(netns, CROFT_WIREGUARD_LINK),
                     &settings->subnet, NULL, error);
}

static gboolean move_tap(int netns, int from, const char *tap, GError **error)
{
    CroftNetlinkRequest request;

    /* The kernel moves it first, so it is never up in the wrong place. */
    begin_link_up(&request, tap, CROFT_GATEWAY_MAC);
    mnl_attr_put_u32(&request.header, IFLA_NET_NS_FD, netns);
    return ask(from, &request, "move a tap", error);
}

gboolean croft_links_adopt(int netns, const char *tap, GError **error)
{
    if (croft_links_find(netns, tap) != 0)
        return TRUE;
    if (croft_links_find(CROFT_NAMESPACE_HOST, tap) == 0)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND, "There is no tap %s", tap);
    return move_tap(netns, CROFT_NAMESPACE_HOST, tap, error);
}

/* A list that changes while it is read is read again. */
static GArray *list(int netns, guint16 type, gsize item_size, CroftNetlinkFunc func, GError **error)
{
    croft_autofd int fd = croft_netlink_open(netns, NETLINK_ROUTE, 0, error);

    if (fd < 0)
        return NULL;
    for (int tries = 1;; tries++) {
        g_autoptr(GArray) items = g_array_new(FALSE, FALSE, item_size);
        CroftNetlinkRequest request;

        croft_netlink_begin(&request, type, NLM_F_DUMP, sizeof(struct rtgenmsg));
        if (croft_netlink_call(fd, &request, func, items))
            return g_steal_pointer(&items);
        if (errno != EAGAIN || tries == DUMP_TRIES) {
            croft_fail_errno(error, "Cannot list interfaces, addresses or routes");
            return NULL;
        }
    }
}

static void on_link(const struct nlmsghdr *message, gpointer taps)
{
    const struct nlattr *name = croft_netlink_find(message, sizeof(struct ifinfomsg), IFLA_IFNAME);
    char tap[IFNAMSIZ] = "";

    if (name != NULL && g_str_has_prefix(mnl_attr_get_str(name), CROFT_TAP_PREFIX)) {
        g_strlcpy(tap, mnl_attr_get_str(name), sizeof tap);
        g_array_append_vals(taps, tap, 1);
    }
}

gboolean croft_links_adopt_all(int netns, int from, GError **error)
{
    g_autoptr(GArray) taps = list(from, RTM_GETLINK, IFNAMSIZ, on_link, error);

    for (guint i = 0; taps != NULL && i < taps->len; i++) {
        const char *tap = taps->data + i * IFNAMSIZ;

        /* Its QEMU may have ended meanwhile. */
        if (!move_tap(netns, from, tap, error) && croft_links_find(from, tap) != 0)
            return FALSE;
        g_clear_error(error);
    }
    return taps != NULL;
}

/* A permanent neighbour entry, so that no guest can spoof ARP or NDP. */
static gboolean route_address(int netns, guint index, const CroftRange *address,
                              const struct ether_addr *mac, GError **error)
{
    CroftNetlinkRequest request;
    struct ndmsg *header = croft_netlink_begin(&request, RTM_NEWNEIGH, REPLACE, sizeof *header);

    header->ndm_family = address->family;
    header->ndm_ifindex = (int)index;
    header->ndm_state = NUD_PERMANENT;
    put_address(&request, NDA_DST, address);
    mnl_attr_put(&request.header, NDA_LLADDR, ETH_ALEN, mac);
    return ask(netns, &request, "add a neighbour", error) &&
           add_route(netns, REPLACE, index, address, NULL, error);
}

gboolean croft_links_route(int netns, const char *tap, const CroftPolicy *policy, GError **error)
{
    guint index = croft_links_find(netns, tap);

    if (index == 0)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND, "There is no tap %s", tap);
    return route_address(netns, index, &policy->address, &policy->mac, error) &&
           (policy->address6.family == 0 ||
            (add_address(netns, index, &link_local, CROFT_INDEX_GATEWAY, error) &&
             route_address(netns, index, &policy->address6, &policy->mac, error)));
}

gboolean croft_links_unroute(int netns, const char *tap, const CroftRange *address, GError **error)
{
    croft_autofd int fd = croft_netlink_open(netns, NETLINK_ROUTE, 0, error);
    guint index = croft_links_find(netns, tap);
    CroftNetlinkRequest request;
    struct rtmsg *route = croft_netlink_begin(&request, RTM_DELROUTE, 0, sizeof *route);

    route->rtm_family = address->family;
    route->rtm_dst_len = address->length;
    route->rtm_table = RT_TABLE_MAIN;
    route->rtm_scope = RT_SCOPE_NOWHERE;
    put_address(&request, RTA_DST, address);
    mnl_attr_put_u32(&request.header, RTA_OIF, index);
    return fd >= 0 && (index == 0 || croft_netlink_call(fd, &request, NULL, NULL) ||
                       errno == ESRCH || croft_fail_errno(error, "Cannot remove a route"));
}

static void on_address(const struct nlmsghdr *message, gpointer addresses)
{
    const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *local = croft_netlink_find(message, sizeof *header, IFA_LOCAL);
    CroftRange address = croft_netlink_get_address(
        local != NULL ? local : croft_netlink_find(message, sizeof *header, IFA_ADDRESS),
        header->ifa_family);

    /* These come and go with every tap, and are never routed. */
    if (address.family != 0 && !croft_range_contains(&link_local, &address))
        g_array_append_val((GArray *)addresses, address);
}

GArray *croft_links_list_host_addresses(GError **error)
{
    return list(CROFT_NAMESPACE_HOST, RTM_GETADDR, sizeof(CroftRange), on_address, error);
}

static gboolean says_bridge(const struct nlattr *info, guint16 type)
{
    const struct nlattr *kind = croft_netlink_find_nested(info, type);

    return kind != NULL && g_str_equal(mnl_attr_get_str(kind), "bridge");
}

static void on_interface(const struct nlmsghdr *message, gpointer interfaces)
{
    const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *name = croft_netlink_find(message, sizeof *header, IFLA_IFNAME);
    const struct nlattr *mac = croft_netlink_find(message, sizeof *header, IFLA_ADDRESS);
    const struct nlattr *info = croft_netlink_find(message, sizeof *header, IFLA_LINKINFO);
    const struct nlattr *families = croft_netlink_find(message, sizeof *header, IFLA_AF_SPEC);
    const struct nlattr *sysctls =
        croft_netlink_find_nested(croft_netlink_find_nested(families, AF_INET), IFLA_INET_CONF);
    CroftInterface interface = {.index = header->ifi_index};

    if (name == NULL || (header->ifi_flags & IFF_LOOPBACK) != 0)
        return;
    g_strlcpy(interface.name, mnl_attr_get_str(name), sizeof interface.name);
    if (sysctls != NULL)
        interface.forwarding =
            ((const int *)mnl_attr_get_payload(sysctls))[IPV4_DEVCONF_FORWARDING - 1];
    if (mac != NULL && mnl_attr_get_payload_len(mac) == ETH_ALEN &&
        (says_bridge(info, IFLA_INFO_KIND) || says_bridge(info, IFLA_INFO_SLAVE_KIND)))
        ether_ntoa_r(mnl_attr_get_payload(mac), interface.bridge_mac);
    g_array_append_val((GArray *)interfaces, interface);
}

static void on_address_holder(const struct nlmsghdr *message, gpointer indexes)
{
    const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);

    if (header->ifa_family == AF_INET)
        g_array_append_val((GArray *)indexes, header->ifa_index);
}

GArray *croft_links_list_host_interfaces(GError **error)
{
    g_autoptr(GArray) holders =
        list(CROFT_NAMESPACE_HOST, RTM_GETADDR, sizeof(guint32), on_address_holder, error);
    GArray *interfaces = holders != NULL ? list(CROFT_NAMESPACE_HOST, RTM_GETLINK,
                                                sizeof(CroftInterface), on_interface, error)
                                         : NULL;

    for (guint i = 0; interfaces != NULL && i < interfaces->len; i++) {
        CroftInterface *each = &g_array_index(interfaces, CroftInterface, i);

        for (guint j = 0; j < holders->len; j++)
            each->has_address |= g_array_index(holders, guint32, j) == each->index;
    }
    return interfaces;
}

static void on_route(const struct nlmsghdr *message, gpointer routes)
{
    const struct rtmsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *device = croft_netlink_find(message, sizeof *header, RTA_OIF);
    CroftHostRoute route = {croft_netlink_get_address(
        croft_netlink_find(message, sizeof *header, RTA_DST), header->rtm_family)};

    if (route.range.family == 0 || device == NULL ||
        if_indextoname(mnl_attr_get_u32(device), route.device) == NULL)
        return;
    route.range.length = header->rtm_dst_len;
    g_array_append_val((GArray *)routes, route);
}

GArray *croft_links_list_host_routes(GError **error)
{
    return list(CROFT_NAMESPACE_HOST, RTM_GETROUTE, sizeof(CroftHostRoute), on_route, error);
}
