/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/packet-log.h"

#include <glib-unix.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include "common/file.h"
#include "network/netlink.h"
#include "network/ruleset.h"

/* A transport header starts with the source port and the target's. */
static void read_port(CroftPacket *packet, int protocol, const guint8 *bytes, gsize size,
                      gsize offset)
{
    if (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP)
        return;
    packet->kind = protocol == IPPROTO_TCP ? "tcp" : "udp";
    if (offset + 4 <= size)
        packet->port = bytes[offset + 2] << 8 | bytes[offset + 3];
}

gboolean croft_packet_parse(const guint8 *bytes, gsize size, CroftPacket *packet)
{
    struct iphdr v4;
    struct ip6_hdr v6;

    *packet = (CroftPacket){.kind = "other"};
    if (size >= sizeof v4 && bytes[0] >> 4 == 4) {
        memcpy(&v4, bytes, sizeof v4);
        packet->source = croft_range_of_address(AF_INET, &v4.saddr);
        packet->target = croft_range_of_address(AF_INET, &v4.daddr);
        read_port(packet, v4.protocol, bytes, size, v4.ihl * 4);
    } else if (size >= sizeof v6 && bytes[0] >> 4 == 6) {
        memcpy(&v6, bytes, sizeof v6);
        packet->source = croft_range_of_address(AF_INET6, &v6.ip6_src);
        packet->target = croft_range_of_address(AF_INET6, &v6.ip6_dst);
        read_port(packet, v6.ip6_nxt, bytes, size, sizeof v6);
    }
    return packet->source.family != 0;
}

static void note_refusal(CroftEnforcer *enforcer, const CroftPacket *packet, const char *reason)
{
    g_autofree char *sandbox = croft_enforcer_find_sandbox(enforcer, &packet->source);
    g_autofree char *target = croft_range_format(&packet->target);

    if (sandbox != NULL)
        croft_refusals_add(enforcer->refusals, sandbox, packet->kind, target, packet->port, reason);
}

static void on_message(const struct nlmsghdr *message, gpointer data)
{
    const struct nlattr *prefix =
        croft_netlink_find(message, sizeof(struct nfgenmsg), NFULA_PREFIX);
    const struct nlattr *payload =
        croft_netlink_find(message, sizeof(struct nfgenmsg), NFULA_PAYLOAD);
    CroftEnforcer *enforcer = data;
    CroftPacket packet;

    if (message->nlmsg_type != (NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET) || prefix == NULL ||
        payload == NULL ||
        !croft_packet_parse(mnl_attr_get_payload(payload), mnl_attr_get_payload_len(payload),
                            &packet))
        return;

    if (g_str_equal(mnl_attr_get_str(prefix), CROFT_LOG_USE_OF_TARGET))
        croft_enforcer_note_use(enforcer, &packet.target);
    else if (g_str_equal(mnl_attr_get_str(prefix), CROFT_LOG_USE_OF_SOURCE))
        croft_enforcer_note_use(enforcer, &packet.source);
    else
        note_refusal(enforcer, &packet, mnl_attr_get_str(prefix));
}

static gboolean on_readable(int fd, GIOCondition condition, gpointer enforcer)
{
    croft_netlink_drain(fd, on_message, enforcer);
    return G_SOURCE_CONTINUE;
}

gboolean croft_packet_log_start(CroftEnforcer *enforcer, GError **error)
{
    croft_autofd int fd = croft_netlink_open(enforcer->netns, NETLINK_NETFILTER, 0, error);
    struct nfulnl_msg_config_cmd command = {NFULNL_CFG_CMD_BIND};
    CroftNetlinkRequest request;

    if (fd < 0)
        return FALSE;
    croft_netlink_begin_netfilter(&request, NFNL_SUBSYS_ULOG, NFULNL_MSG_CONFIG, 0, AF_UNSPEC,
                                  CROFT_LOG_GROUP);
    mnl_attr_put(&request.header, NFULA_CFG_CMD, sizeof command, &command);
    /* Otherwise the kernel batches packets for a second. */
    mnl_attr_put_u32(&request.header, NFULA_CFG_QTHRESH, g_htonl(1));
    if (!croft_netlink_call(fd, &request, NULL, NULL))
        return croft_fail_errno(error, "Cannot listen for refused packets");
    g_unix_fd_add(g_steal_fd(&fd), G_IO_IN, on_readable, enforcer);
    return TRUE;
}
