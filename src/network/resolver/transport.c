/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/resolver/transport.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

static gboolean wait_until(int fd, short event, gint64 deadline)
{
    gint64 left = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;

    return left > 0 && poll(&(struct pollfd){fd, event}, 1, (int)left) > 0;
}

gboolean croft_dns_send(int fd, gboolean over_tcp, GBytes *message, gint64 deadline)
{
    g_autoptr(GByteArray) whole = g_byte_array_new();
    guint16 length = g_htons(g_bytes_get_size(message));

    if (over_tcp)
        g_byte_array_append(whole, (const guint8 *)&length, sizeof length);
    g_byte_array_append(whole, g_bytes_get_data(message, NULL), g_bytes_get_size(message));
    for (gsize done = 0; done < whole->len;) {
        if (!wait_until(fd, POLLOUT, deadline))
            return FALSE;

        gssize sent = send(fd, whole->data + done, whole->len - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN)
            return FALSE;
        done += MAX(sent, 0);
    }
    return TRUE;
}

/* Returns how much came, or 0. */
static gsize receive_some(int fd, void *bytes, gsize size, gint64 deadline)
{
    while (wait_until(fd, POLLIN, deadline)) {
        gssize got = recv(fd, bytes, size, 0);

        if (got >= 0 || errno != EAGAIN)
            return MAX(got, 0);
    }
    return 0;
}

static gboolean receive_all(int fd, void *bytes, gsize size, gint64 deadline)
{
    for (gsize done = 0, got; done < size; done += got) {
        got = receive_some(fd, (char *)bytes + done, size - done, deadline);
        if (got == 0)
            return FALSE;
    }
    return TRUE;
}

GBytes *croft_dns_receive(int fd, gboolean over_tcp, gsize size_max, gint64 deadline)
{
    g_autofree guint8 *bytes = g_malloc(size_max + 1);
    guint16 length;
    gsize size = 0;

    if (!over_tcp)
        size = receive_some(fd, bytes, size_max + 1, deadline);
    else if (receive_all(fd, &length, sizeof length, deadline) && g_ntohs(length) <= size_max &&
             receive_all(fd, bytes, g_ntohs(length), deadline))
        size = g_ntohs(length);
    return size > 0 && size <= size_max ? g_bytes_new_take(g_steal_pointer(&bytes), size) : NULL;
}
