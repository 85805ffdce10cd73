/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/connection.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/base/priority.h"
#include "agent/transport/port.h"

#define FRAMES_PER_PUMP 4
#define SEGMENT_MAX (64 * 1024)

void connection_begin(Stream *stream, int fd)
{
    Connection *connection = stream->data;

    if (!connection->watch.open)
        watch_open_socket(&connection->watch, fd);
    stream->input_wanted = true;
    stream_send(stream, CROFT_RECORD_INFO, NULL, 0);
}

static void reset_on_close(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}

void connection_refuse(int fd)
{
    reset_on_close(fd);
    close(fd);
}

/* Otherwise the kernel switches to the reader and back after every segment. */
static ssize_t write_without_preemption(Watch *watch, const CroftBuffer *input)
{
    bool is_bulk = input->size > SEGMENT_MAX && watch->writable;

    if (is_bulk)
        priority_set_realtime(true);
    ssize_t n = watch_write(watch, input->data, input->size);
    if (is_bulk)
        priority_set_realtime(false);
    return n;
}

static void pump_input(Stream *stream, Connection *connection)
{
    Watch *watch = &connection->watch;

    while (stream->input.size > 0 && !connection->broken) {
        /* Nagle's rule never delays a first write, and most connections make only one. */
        if (connection->writes < 2 && ++connection->writes == 2)
            setsockopt(watch->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

        ssize_t n = write_without_preemption(watch, &stream->input);
        if (n == 0)
            return;
        connection->broken = n < 0;
        croft_buffer_consume(&stream->input, CROFT_MAX(n, 0));
    }
    if (stream->input_ended && !connection->write_ended && !connection->broken) {
        connection->write_ended = true;
        /* The close that follows does as much. */
        if (!connection->read_ended)
            shutdown(watch->fd, SHUT_WR);
    }
}

/* What the peer sent before it reset the connection is still delivered. */
static void pump_output(Stream *stream, Connection *connection)
{
    Watch *watch = &connection->watch;

    for (int i = 0; i < FRAMES_PER_PUMP; i++) {
        if (connection->read_ended || !(watch->readable || connection->broken) ||
            !stream_can_send(stream))
            return;

        ssize_t n = read(watch->fd, port_begin(), CROFT_FRAME_PAYLOAD_MAX);
        if (n > 0) {
            stream_finish_frame(stream, CROFT_RECORD_DATA, n);
            /* A short read took all, and more would be a new event. A hang-up would not. */
            watch->readable = n == CROFT_FRAME_PAYLOAD_MAX || watch->hung_up;
        } else if (n < 0 && errno == EAGAIN && !connection->broken) {
            watch->readable = false;
        } else {
            connection->read_ended = true;
            connection->broken |= n < 0;
            if (!connection->broken)
                stream_send(stream, CROFT_RECORD_EOF, NULL, 0);
        }
    }
    loop_again();
}

void connection_pump(Stream *stream)
{
    Connection *connection = stream->data;

    pump_input(stream, connection);
    pump_output(stream, connection);
    if (!connection->read_ended)
        return;
    if (connection->broken || connection->watch.failed) {
        connection->broken = true;
        stream_fail(stream, &(Failure){"interrupted", "The connection was reset in the sandbox"});
    } else if (connection->write_ended || connection->ends_with_peer) {
        stream_end(stream, NULL);
    }
}

void connection_release(Stream *stream)
{
    Connection *connection = stream->data;

    if (connection->watch.open && !(connection->read_ended && connection->write_ended))
        reset_on_close(connection->watch.fd);
    watch_close(&connection->watch);
    free(connection);
}
