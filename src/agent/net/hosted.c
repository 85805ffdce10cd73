/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Connections to hosted ports come over the NIC, from the gateway's address. In a fork, or after a
 * resume, their other ends are gone and nothing would say so: a server that takes one connection
 * at a time would wait for ever. So they are reset when this stream ends, as a dialled one is.
 */
#include "agent/net/hosted.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include "agent/base/io.h"
#include "agent/net/network.h"

#define DNS_PORT 53
#define CONNECTED (~(1U << TCP_LISTEN | 1U << TCP_CLOSE | 1U << TCP_TIME_WAIT))

typedef struct {
    struct nlmsghdr header;
    struct inet_diag_req_v2 body;
} DiagRequest;

static DiagRequest request_of(int type, int flags, int family, uint32_t states)
{
    return (DiagRequest){{sizeof(DiagRequest), type, NLM_F_REQUEST | flags},
                         {family, IPPROTO_TCP, .idiag_states = states}};
}

static int open_diag(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
}

/* The kernel has done the work when the write returns. Returns its errno. */
static int destroy(int fd, int family, const struct inet_diag_sockid *id)
{
    DiagRequest request = request_of(SOCK_DESTROY, NLM_F_ACK, family, CONNECTED);
    struct {
        struct nlmsghdr header;
        struct nlmsgerr body;
    } answer;

    request.body.id = *id;
    if (send(fd, &request, sizeof request, 0) < 0 || recv(fd, &answer, sizeof answer, 0) < 0)
        return errno;
    return -answer.body.error;
}

static bool is_hosted(const struct inet_diag_msg *connection)
{
    struct in_addr gateway = network_get_gateway();
    uint32_t mapped[] = {0, 0, htonl(0xffff), gateway.s_addr};
    const uint32_t *peer = connection->id.idiag_dst;

    return connection->id.idiag_dport != htons(DNS_PORT) &&
           (connection->idiag_family == AF_INET ? peer[0] == gateway.s_addr
                                                : memcmp(peer, mapped, sizeof mapped) == 0);
}

static void reset_hosted(int family)
{
    DiagRequest request = request_of(SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, family, CONNECTED);
    AUTO_FD lister = open_diag(), destroyer = open_diag();
    union {
        struct nlmsghdr header;
        char bytes[8192];
    } answers;
    ssize_t left = send(lister, &request, sizeof request, 0);

    while (left >= 0 && (left = recv(lister, &answers, sizeof answers, 0)) > 0) {
        for (struct nlmsghdr *each = &answers.header; NLMSG_OK(each, left);
             each = NLMSG_NEXT(each, left)) {
            const struct inet_diag_msg *connection = NLMSG_DATA(each);

            if (each->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return;
            if (is_hosted(connection))
                destroy(destroyer, family, &connection->id);
        }
    }
}

static void release(Stream *stream)
{
    reset_hosted(AF_INET);
    reset_hosted(AF_INET6);
}

/* A kernel may lack SOCK_DESTROY or its modules, which only a try on a real socket shows. */
static bool can_destroy(void)
{
    AUTO_FD diag = open_diag(), trial = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {AF_INET};
    struct inet_diag_sockid id = {0};

    if (listen(trial, 1) < 0 ||
        getsockname(trial, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0 ||
        getsockopt(trial, SOL_SOCKET, SO_COOKIE, id.idiag_cookie,
                   &(socklen_t){sizeof id.idiag_cookie}) < 0)
        return false;
    id.idiag_sport = address.sin_port;
    return destroy(diag, AF_INET, &id) == 0;
}

bool hosted_connections_track(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {.release = release};

    if (network_get_gateway().s_addr == 0 || !can_destroy())
        return fail(failure, "unavailable",
                    "This sandbox takes hosted connections only over the channel");
    stream->handler = &handler;
    stream_send(stream, CROFT_RECORD_INFO, NULL, 0);
    return true;
}
