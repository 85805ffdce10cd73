/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/card.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "channel/stream.h"
#include "common/file.h"

CroftCardOutcome croft_card_await_link(int stream, int visitor)
{
    struct pollfd both[] = {{stream, POLLIN}, {visitor, POLLRDHUP}};
    guint8 header[CROFT_RECORD_HEADER_SIZE];
    CroftRecordType type;
    size_t size;

    if (poll(both, G_N_ELEMENTS(both), -1) <= 0 || both[0].revents == 0)
        return CROFT_CARD_REFUSED;
    /* Anything else belongs to a dial that has begun, and stays for its reader. */
    if (recv(stream, header, sizeof header, MSG_PEEK | MSG_DONTWAIT) != sizeof header ||
        croft_record_header_read(header, &type, &size) != NULL || type != CROFT_RECORD_INFO)
        return CROFT_CARD_UNUSABLE;

    g_autoptr(CroftRecord) info = croft_record_receive(
        stream, g_get_monotonic_time() + CROFT_CARD_PATIENCE_MS * G_TIME_SPAN_MILLISECOND, NULL);
    return info != NULL && croft_fields_get_flag(info->fields, "deferred") ? CROFT_CARD_READY
                                                                           : CROFT_CARD_UNUSABLE;
}

CroftCardOutcome croft_card_connect(const CroftCard *card, int stream, int visitor)
{
    struct pollfd all[] = {{card->socket, POLLOUT}, {stream, POLLIN}, {visitor, POLLRDHUP}};

    /* The first call makes a used socket as good as new. */
    if (connect(card->socket, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr)) < 0 ||
        setsockopt(card->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        (connect(card->socket, (const struct sockaddr *)&card->address, sizeof card->address) < 0 &&
         errno != EINPROGRESS) ||
        poll(all, G_N_ELEMENTS(all), CROFT_CARD_PATIENCE_MS) <= 0)
        return CROFT_CARD_UNUSABLE;
    return all[0].revents == POLLOUT && all[1].revents == 0 ? CROFT_CARD_READY : CROFT_CARD_REFUSED;
}

gboolean croft_card_has_closed(const CroftCard *card)
{
    struct tcp_info info;

    return getsockopt(card->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           info.tcpi_state == TCP_CLOSE;
}

gboolean croft_card_has_unacknowledged(const CroftCard *card)
{
    int bytes = 0;

    return ioctl(card->socket, SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

void croft_card_close(CroftCard *card, gboolean gently)
{
    if (card->socket >= 0 && !gently)
        setsockopt(card->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    croft_fd_clear(&card->socket);
}
