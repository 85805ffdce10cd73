/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-resolver: the guests' name server. It serves one connection of croft-networkd's. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "common/error.h"
#include "network/resolver/nameservers.h"
#include "network/resolver/server.h"

static int networkd = -1;

static gboolean check(CroftLookup *lookup)
{
    static GMutex lock;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    return send(networkd, lookup, sizeof *lookup, MSG_NOSIGNAL) >= 0 &&
           TEMP_FAILURE_RETRY(recv(networkd, lookup, sizeof *lookup, 0)) == sizeof *lookup;
}

static gboolean networkd_has_gone(void)
{
    char first;

    return recv(networkd, &first, 1, MSG_PEEK) == 0;
}

static gboolean receive_sockets(int sockets[2])
{
    guint32 version = 0;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(2 * sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&version, sizeof version},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};

    if (recvmsg(networkd, &message, MSG_CMSG_CLOEXEC) < 0 || version != CROFT_LOOKUP_VERSION ||
        control.header.cmsg_len != CMSG_LEN(2 * sizeof(int)))
        return FALSE;
    memcpy(sockets, CMSG_DATA(&control.header), 2 * sizeof(int));
    return fcntl(sockets[1], F_SETFL, O_NONBLOCK) == 0;
}

int main(int argc, char **argv)
{
    static const CroftResolver resolver = {check, croft_nameservers_query};
    int sockets[2];

    if (sd_listen_fds(TRUE) != 1) {
        croft_print_cause(LOG_ERR, "This is started by croft-resolver.socket");
        return EXIT_FAILURE;
    }
    networkd = accept4(SD_LISTEN_FDS_START, NULL, NULL, SOCK_CLOEXEC);
    if (networkd_has_gone())
        return EXIT_SUCCESS;
    if (!receive_sockets(sockets)) {
        croft_print_cause(LOG_ERR, "croft-networkd is of another version: restart it");
        return EXIT_FAILURE;
    }
    croft_dns_serve(&resolver, sockets[0], sockets[1], networkd);
    /* Threads may still be at work, in libraries that tidy up at exit(). */
    _exit(EXIT_SUCCESS);
}
