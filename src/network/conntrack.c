/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/conntrack.h"

#include <linux/netfilter/nf_conntrack_tcp.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

typedef struct {
    CroftConntrackFunc func;
    gpointer data;
} Listing;

typedef struct {
    guint count, max;
} Size;

gboolean croft_conntrack_open(CroftConntrack *table, int netns, GError **error)
{
    table->lister = croft_netlink_open(netns, NETLINK_NETFILTER, 0, error);
    table->deleter =
        table->lister >= 0 ? croft_netlink_open(netns, NETLINK_NETFILTER, 0, error) : -1;
    return table->deleter >= 0;
}

static guint get_number(const struct nlmsghdr *message, guint16 type)
{
    const struct nlattr *number = croft_netlink_find(message, sizeof(struct nfgenmsg), type);

    return number != NULL ? g_ntohl(mnl_attr_get_u32(number)) : 0;
}

static void on_size(const struct nlmsghdr *message, gpointer size)
{
    *(Size *)size = (Size){get_number(message, CTA_STATS_GLOBAL_ENTRIES),
                           get_number(message, CTA_STATS_GLOBAL_MAX_ENTRIES)};
}

gboolean croft_conntrack_measure(const CroftConntrack *table, guint *count, guint *max,
                                 GError **error)
{
    CroftNetlinkRequest request;
    Size size = {0};

    croft_netlink_begin_netfilter(&request, NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_GET_STATS, 0,
                                  AF_UNSPEC, 0);

    gboolean answered = croft_netlink_call(table->lister, &request, on_size, &size);
    *count = size.count;
    *max = size.max;
    return answered || croft_fail_errno(error, "Cannot count connections");
}

static gboolean read_ends(const struct nlattr *tuple, int family, CroftConntrackEndpoint ends[2])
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

static void on_connection(const struct nlmsghdr *message, gpointer data)
{
    const struct nfgenmsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *info = croft_netlink_find(message, sizeof *header, CTA_PROTOINFO);
    const struct nlattr *tcp = croft_netlink_find_nested(
        croft_netlink_find_nested(info, CTA_PROTOINFO_TCP), CTA_PROTOINFO_TCP_STATE);
    int state = tcp != NULL ? mnl_attr_get_u8(tcp) : TCP_CONNTRACK_NONE;
    CroftConntrackEntry connection = {
        .is_open_tcp = state >= TCP_CONNTRACK_ESTABLISHED && state <= TCP_CONNTRACK_CLOSE_WAIT,
        .is_closed_tcp = state == TCP_CONNTRACK_TIME_WAIT || state == TCP_CONNTRACK_CLOSE,
        .tuple = croft_netlink_find(message, sizeof *header, CTA_TUPLE_ORIG),
    };
    const Listing *listing = data;

    if (read_ends(connection.tuple, header->nfgen_family, connection.ends))
        listing->func(&connection, listing->data);
}

gboolean croft_conntrack_list(const CroftConntrack *table, CroftConntrackFunc func, gpointer data,
                              GError **error)
{
    CroftNetlinkRequest request;
    guint count, max;

    /* A listing walks the kernel's whole hash table, however few entries are ours. */
    if (croft_conntrack_measure(table, &count, &max, NULL) && count == 0)
        return TRUE;
    croft_netlink_begin_netfilter(&request, NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_GET, NLM_F_DUMP,
                                  AF_UNSPEC, 0);
    return croft_netlink_call(table->lister, &request, on_connection, &(Listing){func, data}) ||
           croft_fail_errno(error, "Cannot list connections");
}

void croft_conntrack_delete(const CroftConntrack *table, const CroftConntrackEntry *connection)
{
    const struct nlattr *tuple = connection->tuple;
    CroftNetlinkRequest request;

    croft_netlink_begin_netfilter(&request, NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_DELETE, 0,
                                  connection->ends[0].address.family, 0);
    /* Without its tuple, the request would empty the table. */
    if (mnl_attr_put_check(&request.header, sizeof request, tuple->nla_type,
                           mnl_attr_get_payload_len(tuple), mnl_attr_get_payload(tuple)) &&
        !croft_netlink_call(table->deleter, &request, NULL, NULL) && errno != ENOENT)
        g_debug("Cannot forget a connection: %s", g_strerror(errno));
}
