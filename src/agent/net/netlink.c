/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/netlink.h"

#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "agent/base/io.h"

/* Above the defaults of "ip route add", which are 0 for IPv4 and 1024 for IPv6. */
#define ROUTE_METRIC 2048

int netlink_open(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
}

static size_t size_of_address(int family)
{
    return family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

/* Returns where the message starts. Every part is a multiple of 4 bytes, so none needs padding. */
static size_t begin(CroftBuffer *batch, int type, const void *body, size_t size)
{
    bool adds = type == RTM_NEWADDR || type == RTM_NEWROUTE;
    struct nlmsghdr header = {NLMSG_LENGTH(size), type,
                              NLM_F_REQUEST | (adds ? NLM_F_CREATE | NLM_F_REPLACE : 0),
                              .nlmsg_seq = adds};
    size_t start = batch->size;

    croft_buffer_append(batch, &header, sizeof header);
    croft_buffer_append(batch, body, size);
    return start;
}

static void add_attribute(CroftBuffer *batch, size_t message, int type, const void *value,
                          size_t size)
{
    struct rtattr header = {RTA_LENGTH(size), type};

    croft_buffer_append(batch, &header, sizeof header);
    croft_buffer_append(batch, value, size);
    ((struct nlmsghdr *)(batch->data + message))->nlmsg_len = batch->size - message;
}

static void change_address(CroftBuffer *batch, int type, int nic, int family, const void *address,
                           int prefix)
{
    struct ifaddrmsg body = {family, prefix, family == AF_INET6 ? IFA_F_NODAD : 0,
                             .ifa_index = nic};

    add_attribute(batch, begin(batch, type, &body, sizeof body), IFA_LOCAL, address,
                  size_of_address(family));
}

void netlink_add_address(CroftBuffer *batch, int nic, int family, const void *address, int prefix)
{
    change_address(batch, RTM_NEWADDR, nic, family, address, prefix);
}

void netlink_remove_address(CroftBuffer *batch, int nic, int family, const void *address,
                            int prefix)
{
    change_address(batch, RTM_DELADDR, nic, family, address, prefix);
}

static size_t change_route(CroftBuffer *batch, int type, int nic, int family, const void *gateway)
{
    struct rtmsg body = {family, .rtm_table = RT_TABLE_MAIN, .rtm_protocol = RTPROT_STATIC,
                         .rtm_type = RTN_UNICAST,
                         .rtm_flags = family == AF_INET ? RTNH_F_ONLINK : 0};
    size_t message = begin(batch, type, &body, sizeof body);

    add_attribute(batch, message, RTA_GATEWAY, gateway, size_of_address(family));
    add_attribute(batch, message, RTA_OIF, &nic, sizeof nic);
    add_attribute(batch, message, RTA_PRIORITY, &(uint32_t){ROUTE_METRIC}, sizeof(uint32_t));
    return message;
}

void netlink_set_default_route(CroftBuffer *batch, int nic, int family, const void *gateway,
                               const void *source)
{
    size_t message = change_route(batch, RTM_NEWROUTE, nic, family, gateway);

    if (source != NULL)
        add_attribute(batch, message, RTA_PREFSRC, source, size_of_address(family));
}

void netlink_remove_default_route(CroftBuffer *batch, int nic, int family, const void *gateway)
{
    change_route(batch, RTM_DELROUTE, nic, family, gateway);
}

/* The kernel has done the work when the write returns, and answers only what failed. */
bool netlink_send(int fd, const CroftBuffer *batch)
{
    bool added = io_write_all(fd, batch->data, batch->size);

    for (struct nlmsghdr answer; recv(fd, &answer, sizeof answer, 0) == sizeof answer;)
        added &= answer.nlmsg_seq == 0;
    return added;
}
