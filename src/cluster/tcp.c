/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/tcp.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#define PROBES 5

void croft_tcp_prepare(GSocket *socket)
{
    g_socket_set_keepalive(socket, TRUE);
    g_socket_set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1, NULL);
    g_socket_set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, CROFT_TCP_SILENCE_SECONDS - PROBES,
                        NULL);
    g_socket_set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1, NULL);
    g_socket_set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, PROBES, NULL);
}

gboolean croft_tcp_is_dead(GSocket *socket)
{
    struct tcp_info info;
    socklen_t size = sizeof info;

    return getsockopt(g_socket_get_fd(socket), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           info.tcpi_last_ack_recv > CROFT_TCP_SILENCE_SECONDS * 1000 &&
           (info.tcpi_retransmits > 1 || info.tcpi_probes > 1);
}
