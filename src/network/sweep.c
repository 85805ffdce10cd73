/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/sweep.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>

#include <linux/netfilter/nf_conntrack_tcp.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

#include "common/file.h"
#include "network/namespace.h"
#include "network/netlink.h"

typedef struct {
    CroftRange address;
    guint16 port; /* in network order */
} End;

typedef struct {
    CroftFleet *fleet;
    GHashTable *addresses;
    int raw4, raw6;
    int deleter;
} Sweep;

static guint32 add_words(guint32 sum, const void *data, gsize size)
{
    const guint8 *bytes = data;

    for (gsize i = 0; i < size; i += 2)
        sum += bytes[i] << 8 | bytes[i + 1];
    return sum;
}

static struct tcphdr empty_segment(const End *from, const End *to)
{
    struct tcphdr segment = {
        .th_sport = from->port, .th_dport = to->port, .th_off = 5, .th_flags = TH_ACK};
    guint32 sum = add_words(IPPROTO_TCP + sizeof segment, &segment, sizeof segment);

    sum = add_words(sum, from->address.bytes, sizeof from->address.bytes);
    sum = add_words(sum, to->address.bytes, sizeof to->address.bytes);
    while (sum > 0xffff)
        sum = (sum & 0xffff) + (sum >> 16);
    segment.th_sum = g_htons((guint16)~sum);
    return segment;
}

static void prompt4(int raw, const End *from, const End *to)
{
    struct sockaddr_in target = {AF_INET};
    struct {
        struct iphdr ip;
        struct tcphdr tcp;
    } packet = {{.version = 4, .ihl = 5, .ttl = 1, .protocol = IPPROTO_TCP},
                empty_segment(from, to)};

    memcpy(&packet.ip.saddr, from->address.bytes, 4);
    memcpy(&packet.ip.daddr, to->address.bytes, 4);
    target.sin_addr.s_addr = packet.ip.daddr;
    sendto(raw, &packet, sizeof packet, MSG_DONTWAIT, (struct sockaddr *)&target, sizeof target);
}

static void prompt6(int raw, const End *from, const End *to)
{
    struct sockaddr_in6 target = {AF_INET6};
    struct {
        struct ip6_hdr ip;
        struct tcphdr tcp;
    } packet = {.tcp = empty_segment(from, to)};

    packet.ip.ip6_vfc = 6 << 4;
    packet.ip.ip6_plen = g_htons(sizeof packet.tcp);
    packet.ip.ip6_nxt = IPPROTO_TCP;
    packet.ip.ip6_hlim = 1;
    memcpy(&packet.ip.ip6_src, from->address.bytes, 16);
    memcpy(&packet.ip.ip6_dst, to->address.bytes, 16);
    target.sin6_addr = packet.ip.ip6_dst;
    sendto(raw, &packet, sizeof packet, MSG_DONTWAIT, (struct sockaddr *)&target, sizeof target);
}

static gboolean is_guest(const Sweep *sweep, const End *end)
{
    g_autofree char *sandbox = croft_fleet_find_sandbox(sweep->fleet, &end->address);

    return sandbox != NULL;
}

static gboolean read_ends(const struct nlattr *tuple, int family, End ends[2])
{
    static const guint16 addresses4[] = {CTA_IP_V4_SRC, CTA_IP_V4_DST};
    static const guint16 addresses6[] = {CTA_IP_V6_SRC, CTA_IP_V6_DST};
    static const guint16 ports[] = {CTA_PROTO_SRC_PORT, CTA_PROTO_DST_PORT};
    const struct nlattr *ip = croft_netlink_find_nested(tuple, CTA_TUPLE_IP);
    const struct nlattr *protocol = croft_netlink_find_nested(tuple, CTA_TUPLE_PROTO);

    for (int i = 0; i < 2; i++) {
        const struct nlattr *port = croft_netlink_find_nested(protocol, ports[i]);

        ends[i].address = croft_netlink_get_address(
            croft_netlink_find_nested(ip, (family == AF_INET ? addresses4 : addresses6)[i]),
            family);
        ends[i].port = port != NULL ? mnl_attr_get_u16(port) : 0;
    }
    return ends[0].address.family != 0 && ends[1].address.family != 0;
}

static gboolean is_open_tcp(const struct nlmsghdr *message)
{
    const struct nlattr *info = croft_netlink_find(message, sizeof(struct nfgenmsg), CTA_PROTOINFO);
    const struct nlattr *state = croft_netlink_find_nested(
        croft_netlink_find_nested(info, CTA_PROTOINFO_TCP), CTA_PROTOINFO_TCP_STATE);

    return state != NULL && mnl_attr_get_u8(state) >= TCP_CONNTRACK_ESTABLISHED &&
           mnl_attr_get_u8(state) <= TCP_CONNTRACK_CLOSE_WAIT;
}

static gboolean forget(const Sweep *sweep, int family, const struct nlattr *tuple)
{
    CroftRequest request;

    croft_netlink_begin_netfilter(&request, NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_DELETE, 0, family,
                                  0);
    return mnl_attr_put_check(&request.header, sizeof request, tuple->nla_type,
                              mnl_attr_get_payload_len(tuple), mnl_attr_get_payload(tuple)) &&
           croft_netlink_ask(sweep->deleter, &request, NULL, NULL);
}

static void on_connection(const struct nlmsghdr *message, gpointer data)
{
    const struct nfgenmsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *tuple = croft_netlink_find(message, sizeof *header, CTA_TUPLE_ORIG);
    const Sweep *sweep = data;
    gboolean concerned = FALSE, orphaned = FALSE;
    End ends[2];

    if (!read_ends(tuple, header->nfgen_family, ends))
        return;
    for (int i = 0; i < 2; i++) {
        if (g_hash_table_contains(sweep->addresses, &ends[i].address)) {
            concerned = TRUE;
            orphaned |= !is_guest(sweep, &ends[i]);
        }
    }
    for (int i = 0; i < 2 && concerned && is_open_tcp(message); i++) {
        if (!is_guest(sweep, &ends[i]))
            continue;
        if (header->nfgen_family == AF_INET)
            prompt4(sweep->raw4, &ends[1 - i], &ends[i]);
        else
            prompt6(sweep->raw6, &ends[1 - i], &ends[i]);
    }
    if (orphaned)
        forget(sweep, header->nfgen_family, tuple);
}

gboolean croft_sweep(CroftFleet *fleet, GError **error)
{
    g_autoptr(GHashTable) addresses = croft_fleet_take_unswept(fleet);
    CroftRequest request;

    if (g_hash_table_size(addresses) == 0)
        return TRUE;

    croft_autofd int raw4 =
        croft_namespace_socket(fleet->space, AF_INET, SOCK_RAW, IPPROTO_RAW, error);
    if (raw4 < 0)
        return FALSE;

    /* The kernel may have no IPv6, and then has no such connections. */
    croft_autofd int raw6 =
        croft_namespace_socket(fleet->space, AF_INET6, SOCK_RAW, IPPROTO_RAW, NULL);
    croft_autofd int deleter = croft_netlink_open(fleet->space, NETLINK_NETFILTER, 0, error);
    croft_autofd int lister =
        deleter >= 0 ? croft_netlink_open(fleet->space, NETLINK_NETFILTER, 0, error) : -1;
    Sweep sweep = {fleet, addresses, raw4, raw6, deleter};

    croft_netlink_begin_netfilter(&request, NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_GET, NLM_F_DUMP,
                                  AF_UNSPEC, 0);
    return lister >= 0 && (croft_netlink_ask(lister, &request, on_connection, &sweep) ||
                           croft_fail_errno(error, "Cannot list connections"));
}
