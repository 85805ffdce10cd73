/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/netlink.h"

#include <linux/netfilter/nfnetlink.h>

#include "common/file.h"
#include "network/namespace.h"

#define DRAIN_READS_MAX 1024

typedef union {
    struct nlmsghdr header;
    char bytes[32768];
} Replies;

int croft_netlink_open(int netns, int protocol, guint32 groups, GError **error)
{
    croft_autofd int fd = croft_namespace_socket(netns, AF_NETLINK, SOCK_RAW, protocol, error);
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = groups};

    if (fd < 0)
        return -1;
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0) {
        croft_fail_errno(error, "Cannot bind a netlink socket");
        return -1;
    }
    return g_steal_fd(&fd);
}

void *croft_netlink_begin(CroftNetlinkRequest *request, guint16 type, guint16 flags, gsize size)
{
    memset(request, 0, sizeof *request);
    mnl_nlmsg_put_header(request);
    request->header.nlmsg_type = type;
    request->header.nlmsg_flags = NLM_F_REQUEST | flags;
    return mnl_nlmsg_put_extra_header(&request->header, size);
}

void croft_netlink_begin_netfilter(CroftNetlinkRequest *request, guint8 subsystem, guint8 type,
                                   guint16 flags, guint8 family, guint16 resource)
{
    struct nfgenmsg *header =
        croft_netlink_begin(request, subsystem << 8 | type, flags, sizeof *header);

    header->nfgen_family = family;
    header->res_id = g_htons(resource);
}

gboolean croft_netlink_call(int fd, CroftNetlinkRequest *request, CroftNetlinkFunc func,
                            gpointer data)
{
    static int sequence;
    gboolean interrupted = FALSE;
    Replies replies;

    request->header.nlmsg_seq = g_atomic_int_add(&sequence, 1) + 1;
    request->header.nlmsg_flags |= NLM_F_ACK;
    if (send(fd, request, request->header.nlmsg_len, 0) < 0)
        return FALSE;

    for (;;) {
        int left = TEMP_FAILURE_RETRY(recv(fd, &replies, sizeof replies, 0));

        if (left < 0)
            return FALSE;
        for (const struct nlmsghdr *reply = &replies.header; mnl_nlmsg_ok(reply, left);
             reply = mnl_nlmsg_next(reply, &left)) {
            if (reply->nlmsg_seq != request->header.nlmsg_seq)
                continue;
            interrupted |= (reply->nlmsg_flags & NLM_F_DUMP_INTR) != 0;
            if (reply->nlmsg_type == NLMSG_ERROR || reply->nlmsg_type == NLMSG_DONE) {
                errno = interrupted ? EAGAIN : -*(const int *)mnl_nlmsg_get_payload(reply);
                return errno == 0;
            }
            if (func != NULL)
                func(reply, data);
        }
    }
}

gboolean croft_netlink_drain(int fd, CroftNetlinkFunc func, gpointer data)
{
    gboolean whole = TRUE;
    Replies replies;

    for (int i = 0; i < DRAIN_READS_MAX; i++) {
        int left = (int)recv(fd, &replies, sizeof replies, MSG_DONTWAIT);

        if (left < 0 && errno == EAGAIN)
            break;
        whole &= left >= 0;
        for (const struct nlmsghdr *message = &replies.header;
             func != NULL && mnl_nlmsg_ok(message, left); message = mnl_nlmsg_next(message, &left))
            func(message, data);
    }
    return whole;
}

static const struct nlattr *find_between(const void *start, const char *end, guint16 type)
{
    for (const struct nlattr *each = start; mnl_attr_ok(each, (int)(end - (const char *)each));
         each = mnl_attr_next(each)) {
        if (mnl_attr_get_type(each) == type)
            return each;
    }
    return NULL;
}

const struct nlattr *croft_netlink_find(const struct nlmsghdr *message, gsize offset, guint16 type)
{
    return find_between(mnl_nlmsg_get_payload_offset(message, offset),
                        mnl_nlmsg_get_payload_tail(message), type);
}

const struct nlattr *croft_netlink_find_nested(const struct nlattr *nest, guint16 type)
{
    if (nest == NULL)
        return NULL;

    const char *start = mnl_attr_get_payload(nest);
    return find_between(start, start + mnl_attr_get_payload_len(nest), type);
}

CroftRange croft_netlink_get_address(const struct nlattr *attribute, int family)
{
    if (attribute == NULL || (family != AF_INET && family != AF_INET6) ||
        mnl_attr_get_payload_len(attribute) != (family == AF_INET ? 4 : 16))
        return (CroftRange){0};
    return croft_range_of_address(family, mnl_attr_get_payload(attribute));
}
