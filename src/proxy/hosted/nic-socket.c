/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/hosted/nic-socket.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "channel/stream.h"
#include "common/file.h"

CroftNicOutcome croft_nic_socket_await_link(int stream, int client)
{
    struct pollfd both[] = {{stream, POLLIN}, {client, POLLRDHUP}};
    guint8 header[CROFT_RECORD_HEADER_SIZE];
    CroftRecordType type;
    size_t size;

    if (poll(both, G_N_ELEMENTS(both), -1) <= 0 || both[0].revents == 0)
        return CROFT_NIC_REFUSED;
    /* Any other record belongs to a dial that has begun, and is left for the relay. */
    if (recv(stream, header, sizeof header, MSG_PEEK | MSG_DONTWAIT) != sizeof header ||
        croft_record_header_read(header, &type, &size) != NULL || type != CROFT_RECORD_INFO)
        return CROFT_NIC_UNUSABLE;

    g_autoptr(CroftRecord) info = croft_record_receive(
        stream, g_get_monotonic_time() + CROFT_NIC_TIMEOUT_MS * G_TIME_SPAN_MILLISECOND, NULL);
    return info != NULL && croft_fields_get_flag(info->fields, "deferred") ? CROFT_NIC_READY
                                                                           : CROFT_NIC_UNUSABLE;
}

CroftNicOutcome croft_nic_socket_connect(const CroftNicSocket *nic, int stream, int client)
{
    struct pollfd all[] = {{nic->socket, POLLOUT}, {stream, POLLIN}, {client, POLLRDHUP}};

    /* Connecting to AF_UNSPEC resets a used socket. */
    if (connect(nic->socket, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr)) < 0 ||
        setsockopt(nic->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        (connect(nic->socket, (const struct sockaddr *)&nic->address, sizeof nic->address) < 0 &&
         errno != EINPROGRESS) ||
        poll(all, G_N_ELEMENTS(all), CROFT_NIC_TIMEOUT_MS) <= 0)
        return CROFT_NIC_UNUSABLE;
    return all[0].revents == POLLOUT && all[1].revents == 0 ? CROFT_NIC_READY : CROFT_NIC_REFUSED;
}

gboolean croft_nic_socket_has_closed(const CroftNicSocket *nic)
{
    struct tcp_info info;

    return getsockopt(nic->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           info.tcpi_state == TCP_CLOSE;
}

gboolean croft_nic_socket_has_unacknowledged(const CroftNicSocket *nic)
{
    int bytes = 0;

    return ioctl(nic->socket, SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

void croft_nic_socket_close(CroftNicSocket *nic, gboolean gracefully)
{
    if (nic->socket >= 0 && !gracefully)
        setsockopt(nic->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    croft_fd_clear(&nic->socket);
}
