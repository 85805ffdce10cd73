/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/connect.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib/gi18n.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/tls.h"
#include "common/file.h"
#include "common/paths.h"

#define ADDRESSES_MAX 8
/* The delay between parallel attempts on a host's addresses (Happy Eyeballs, RFC 8305). */
#define STAGGER_MS 250
/* A host that vanishes is noticed after a minute. */
#define KEEPALIVE_IDLE_SECONDS 30
#define KEEPALIVE_INTERVAL_SECONDS 10
#define KEEPALIVE_PROBES 3

typedef union {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} Address;

static int connect_locally(GError **error)
{
    g_autofree char *path = croft_path(CROFT_RUN_DIR "/api.sock");
    croft_autofd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {AF_UNIX};

    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return g_steal_fd(&fd);

    int cause = errno;
    if (cause == EACCES)
        croft_fail(error, CROFT_ERROR_FORBIDDEN,
                   _("You may not use %s: ask to be added to the group croft, and log in again"),
                   path);
    else
        croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                   _("Cannot reach Croft at %s (%s): start it with systemctl start croft.target, "
                     "or use another host with croft login URL"),
                   path, g_strerror(cause));
    return -1;
}

static gboolean parse_address(const char *text, Address *address)
{
    *address = (Address){.six = {AF_INET6}};
    if (inet_pton(AF_INET6, text, &address->six.sin6_addr) == 1)
        return TRUE;
    address->four.sin_family = AF_INET;
    return inet_pton(AF_INET, text, &address->four.sin_addr) == 1;
}

/* Returns the number of addresses. */
static int resolve_host(const char *host, Address *addresses, GError **error)
{
    struct addrinfo *found;
    int count = 0;

    if (parse_address(host, addresses))
        return 1;
    if (g_str_equal(host, "localhost") || g_str_has_suffix(host, ".localhost")) {
        parse_address("127.0.0.1", addresses);
        parse_address("::1", addresses + 1);
        return 2;
    }

    int failure = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure != 0 || found == NULL) {
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, "%s", gai_strerror(failure));
        return 0;
    }
    for (struct addrinfo *one = found; one != NULL && count < ADDRESSES_MAX; one = one->ai_next)
        memcpy(&addresses[count++], one->ai_addr, MIN(one->ai_addrlen, sizeof *addresses));
    freeaddrinfo(found);
    return count;
}

static int begin_attempt(Address *address, guint16 port, int *cause)
{
    croft_autofd int fd =
        socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* The port is at the same offset in both families. */
    address->four.sin_port = htons(port);
    if (fd >= 0 && (connect(fd, &address->any, sizeof *address) == 0 || errno == EINPROGRESS))
        return g_steal_fd(&fd);
    if (*cause == 0)
        *cause = errno;
    return -1;
}

/* Returns the first to connect, and closes the others. */
static int connect_first(Address *addresses, int count, guint16 port, int *cause)
{
    gint64 deadline = g_get_monotonic_time() + CROFT_CONNECT_SECONDS * G_TIME_SPAN_SECOND;
    struct pollfd attempts[ADDRESSES_MAX];
    int begun = 0, open = 0, winner = -1;

    while (winner < 0 && (begun < count || open > 0)) {
        int left = (int)((deadline - g_get_monotonic_time()) / 1000);

        if (left <= 0) {
            *cause = ETIMEDOUT;
            break;
        }
        if (begun < count) {
            attempts[begun] =
                (struct pollfd){begin_attempt(&addresses[begun], port, cause), POLLOUT};
            if (attempts[begun++].fd < 0)
                continue;
            open++;
        }
        if (poll(attempts, begun, begun < count ? STAGGER_MS : left) <= 0)
            continue;
        for (int i = 0; i < begun && winner < 0; i++) {
            if (attempts[i].revents == 0)
                continue;
            getsockopt(attempts[i].fd, SOL_SOCKET, SO_ERROR, cause, &(socklen_t){sizeof *cause});
            if (*cause == 0)
                winner = g_steal_fd(&attempts[i].fd);
            croft_fd_clear(&attempts[i].fd);
            open--;
        }
    }
    for (int i = 0; i < begun; i++)
        croft_fd_clear(&attempts[i].fd);
    return winner;
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

int croft_connect_tcp(const char *host, guint16 port, GError **error)
{
    Address addresses[ADDRESSES_MAX];
    int count = resolve_host(host, addresses, error), cause = 0;

    if (count == 0)
        return -1;

    int fd = connect_first(addresses, count, port, &cause);
    if (fd < 0) {
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, "%s", g_strerror(cause));
        return -1;
    }
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, TRUE);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, TRUE);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    return fd;
}

void croft_connect_set_abortive(int fd, gboolean is_abortive)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){is_abortive}, sizeof(struct linger));
}

int croft_connect(const CroftEndpoint *endpoint, gboolean is_stream, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (endpoint->url == NULL)
        return connect_locally(error);
    if (!croft_endpoint_check_cleartext(endpoint, error))
        return -1;

    int fd = croft_connect_tcp(endpoint->host, endpoint->port, &cause);
    if (fd < 0) {
        croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                   _("Cannot reach Croft at %s (%s): check the URL, and that croft-edge.service "
                     "runs there"),
                   endpoint->url, cause->message);
        return -1;
    }
    croft_connect_set_abortive(fd, is_stream);
    return endpoint->is_tls ? croft_tls_start(endpoint, fd, error) : fd;
}
