/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/relay.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/wire.h"
#include "common/socket.h"

typedef struct {
    GIOStream *connection;
    int local;
    GCancellable *broken;
} Relay;

static gboolean send_frame(const Relay *relay, CroftWireFrame *frame, CroftWireType type,
                           gsize length)
{
    frame->type = type;
    frame->length = length;
    return croft_wire_write(relay->connection, frame, relay->broken, NULL);
}

static gboolean has_hung_up(int fd, short events, int timeout_ms)
{
    struct pollfd wait = {fd, events};

    while (poll(&wait, 1, timeout_ms) < 0 && errno == EINTR)
        continue;
    return (wait.revents & (POLLHUP | POLLERR)) != 0;
}

static gboolean send_all(const Relay *relay)
{
    g_autofree CroftWireFrame *frame = g_new(CroftWireFrame, 1);

    for (;;) {
        has_hung_up(relay->local, POLLIN, -1);

        gssize size = recv(relay->local, frame->bytes, sizeof frame->bytes, MSG_DONTWAIT);
        if (size > 0 && !send_frame(relay, frame, CROFT_WIRE_DATA, size))
            return FALSE;
        if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
            break;
    }
    if (!has_hung_up(relay->local, 0, 0)) {
        if (!send_frame(relay, frame, CROFT_WIRE_END, 0))
            return FALSE;
        has_hung_up(relay->local, 0, -1);
    }
    return send_frame(relay, frame, CROFT_WIRE_CLOSE, 0);
}

static gpointer run_sender(gpointer data)
{
    const Relay *relay = data;

    if (!send_all(relay))
        g_cancellable_cancel(relay->broken);
    return NULL;
}

static gboolean receive_all(const Relay *relay)
{
    g_autofree CroftWireFrame *frame = g_new(CroftWireFrame, 1);

    while (croft_wire_read(relay->connection, frame, relay->broken, NULL)) {
        /* What a closed socket does not take is dropped, until the other host has heard of it. */
        if (frame->type == CROFT_WIRE_DATA)
            croft_socket_send_all(relay->local, frame->bytes, frame->length, -1);
        else if (frame->type == CROFT_WIRE_END)
            shutdown(relay->local, SHUT_WR);
        else
            return frame->type == CROFT_WIRE_CLOSE;
    }
    return FALSE;
}

static void hang_up(GCancellable *broken, gpointer local)
{
    shutdown(GPOINTER_TO_INT(local), SHUT_RDWR);
}

gboolean croft_relay_stream(GIOStream *connection, int local, GCancellable *broken)
{
    Relay relay = {connection, local, broken};
    gulong handler =
        g_cancellable_connect(broken, G_CALLBACK(hang_up), GINT_TO_POINTER(local), NULL);
    GThread *sender = g_thread_try_new("relay", run_sender, &relay, NULL);

    if (sender == NULL || !receive_all(&relay))
        g_cancellable_cancel(broken);
    shutdown(local, SHUT_RDWR);
    if (sender != NULL)
        g_thread_join(sender);
    g_cancellable_disconnect(broken, handler);
    close(local);
    return !g_cancellable_is_cancelled(broken);
}
