/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/lookup-server.h"

#include <netinet/in.h>
#include <sys/un.h>

#include "common/file.h"
#include "network/namespace.h"

#define BACKLOG 1024
#define QUEUE_BYTES (4 << 20)
#define RETRY_PAUSE (200 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    CroftEnforcer *enforcer;
    int sockets[2]; /* kept here too, so that queries wait while a resolver starts */
    int connected;
} LookupServer;

static LookupServer server;

static int listen_on_gateway(const CroftEnforcer *enforcer, int type, GError **error)
{
    croft_autofd int fd = croft_namespace_socket(enforcer->netns, AF_INET, type, 0, error);
    CroftRange gateway = croft_range_at(&enforcer->settings.subnet, CROFT_INDEX_GATEWAY);
    struct sockaddr_in address = {AF_INET, g_htons(CROFT_DNS_PORT)};

    if (fd < 0)
        return -1;
    memcpy(&address.sin_addr, gateway.bytes, sizeof address.sin_addr);
    /* The resolver of our last run may not have ended yet. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){QUEUE_BYTES}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        (type == SOCK_STREAM && listen(fd, BACKLOG) < 0)) {
        croft_fail_errno(error, "Cannot listen for DNS");
        return -1;
    }
    return g_steal_fd(&fd);
}

static gboolean send_sockets(int resolver)
{
    struct sockaddr_un address = {AF_UNIX, CROFT_LOOKUP_SOCKET};
    guint32 version = CROFT_LOOKUP_VERSION;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof server.sockets)];
    } control = {.header = {CMSG_LEN(sizeof server.sockets), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){&version, sizeof version},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};

    memcpy(CMSG_DATA(&control.header), server.sockets, sizeof server.sockets);
    return connect(resolver, (struct sockaddr *)&address, sizeof address) == 0 &&
           sendmsg(resolver, &message, MSG_NOSIGNAL) >= 0;
}

/* The resolver parses what guests send, so its messages are untrusted too. */
static gboolean is_valid(CroftLookup *lookup)
{
    if (lookup->count > CROFT_LOOKUP_ADDRESSES_MAX || lookup->name[CROFT_DOMAIN_MAX] != '\0')
        return FALSE;
    for (const char *letter = lookup->name; *letter != '\0'; letter++) {
        if (!g_ascii_isgraph(*letter))
            return FALSE;
    }
    for (CroftRange *each = lookup->addresses; each < lookup->addresses + lookup->count; each++) {
        if (each->family != AF_INET && each->family != AF_INET6)
            return FALSE;
        *each = croft_range_at(each, 0);
    }
    return TRUE;
}

static void serve(int resolver)
{
    CroftLookup lookup;

    while (TEMP_FAILURE_RETRY(recv(resolver, &lookup, sizeof lookup, 0)) == sizeof lookup &&
           is_valid(&lookup)) {
        croft_enforcer_check_lookup(server.enforcer, &lookup);
        if (send(resolver, &lookup, sizeof lookup, MSG_NOSIGNAL) < 0)
            return;
    }
}

static gpointer keep_resolver(gpointer unused)
{
    for (;; g_usleep(RETRY_PAUSE)) {
        croft_autofd int resolver = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

        if (!send_sockets(resolver))
            continue;
        g_atomic_int_set(&server.connected, TRUE);
        serve(resolver);
        g_atomic_int_set(&server.connected, FALSE);
    }
    return NULL;
}

gboolean croft_lookup_server_start(CroftEnforcer *enforcer, GError **error)
{
    croft_autofd int udp = listen_on_gateway(enforcer, SOCK_DGRAM, error);
    croft_autofd int tcp = udp >= 0 ? listen_on_gateway(enforcer, SOCK_STREAM, error) : -1;

    if (tcp < 0)
        return FALSE;
    server = (LookupServer){enforcer, {g_steal_fd(&udp), g_steal_fd(&tcp)}};
    g_thread_unref(g_thread_new("lookups", keep_resolver, NULL));
    return TRUE;
}

gboolean croft_lookup_server_is_connected(void)
{
    return g_atomic_int_get(&server.connected);
}
