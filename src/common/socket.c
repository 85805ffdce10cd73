/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/socket.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#define READ_SIZE (256 * 1024)

static gboolean may_retry(void)
{
    return errno == EAGAIN || errno == EINTR;
}

gboolean croft_socket_fill(int fd, GByteArray *buffer)
{
    guint held = buffer->len;

    g_byte_array_set_size(buffer, held + READ_SIZE);
    gssize n = recv(fd, buffer->data + held, READ_SIZE, MSG_DONTWAIT);
    gboolean open = n > 0 || (n < 0 && may_retry());
    g_byte_array_set_size(buffer, held + MAX(n, 0));
    return open;
}

gboolean croft_socket_drain(int fd, GByteArray *buffer)
{
    if (buffer->len == 0)
        return TRUE;

    gssize n = send(fd, buffer->data, buffer->len, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (n < 0 && may_retry())
        return TRUE;
    g_byte_array_remove_range(buffer, 0, n < 0 ? buffer->len : n);
    return n >= 0;
}

gboolean croft_socket_send_all(int fd, const void *bytes, gsize size, int timeout_ms)
{
    for (gsize done = 0; done < size;) {
        gssize n = send(fd, (const char *)bytes + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);

        if (n >= 0)
            done += n;
        else if (!may_retry() || poll(&(struct pollfd){fd, POLLOUT}, 1, timeout_ms) == 0)
            return FALSE;
    }
    return TRUE;
}
