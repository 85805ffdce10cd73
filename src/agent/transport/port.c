/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/transport/port.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/base/io.h"

#define QUEUE_HIGH (2 * CROFT_FRAME_MAX)
#define READ_PAGES 32
#define READ_PER_PUMP (8 * CROFT_FRAME_MAX)
#define PAGE 4096
#define RETRY_MS 10

static struct {
    Watch watch;
    const PortHandler *handler;
    CroftBuffer in, out;
    uint64_t epoch;
    bool in_sync;
    bool has_room;
    uint32_t jobs;
    /* Pipes. A spliced payload is measured in one, and waits as a frame in the other. */
    int measure[2], stage[2];
    size_t staged; /* goes before @out */
    bool can_splice;
} port;

static bool make_pipe(int ends[2], int size)
{
    return pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0 && fcntl(ends[0], F_SETPIPE_SZ, size) == size;
}

static void announce_start(void)
{
    croft_greeting_append(&port.out,
                          (CroftGreeting){CROFT_GREETING_STARTED, CROFT_CHANNEL_VERSION});
}

void port_open(int fd, const PortHandler *handler)
{
    port.handler = handler;
    watch_open(&port.watch, fd, EPOLLIN | EPOLLOUT);
    port.can_splice = make_pipe(port.measure, CROFT_FRAME_BULK_PAYLOAD_MAX) &&
                      make_pipe(port.stage, 2 * CROFT_FRAME_BULK_PAYLOAD_MAX);
    announce_start();
}

static bool join_epoch(void)
{
    CroftGreeting greeting;

    while (croft_greeting_take(&port.in, &greeting)) {
        if (greeting.kind != CROFT_GREETING_HELLO)
            continue;
        port.handler->begin_epoch();
        /* The host judges whether it can speak our version. */
        port.epoch = greeting.epoch;
        port.in_sync = true;
        croft_buffer_consume(&port.out, port.out.size);
        croft_greeting_append(
            &port.out,
            (CroftGreeting){CROFT_GREETING_WELCOME, CROFT_CHANNEL_VERSION, port.epoch, port.jobs});
        return true;
    }
    return false;
}

static void take_frames(void)
{
    while (port.in_sync || join_epoch()) {
        const char *problem;
        CroftFrame frame;

        if (croft_frame_take(&port.in, port.epoch, CROFT_FRAME_PAYLOAD_MAX, &frame, &problem)) {
            port.handler->receive(&frame);
        } else if (problem != NULL) {
            port.in_sync = false;
        } else {
            return;
        }
    }
}

static bool has_room_now(void)
{
    return port.staged == 0 && port.out.size < QUEUE_HIGH;
}

/* The driver gives at most a page for each buffer that it is offered. */
static ssize_t read_pages(void)
{
    struct iovec pages[READ_PAGES];
    uint8_t *room = croft_buffer_reserve(&port.in, READ_PAGES * PAGE);

    for (size_t i = 0; i < READ_PAGES; i++)
        pages[i] = (struct iovec){room + i * PAGE, PAGE};
    return watch_read_parts(&port.watch, pages, READ_PAGES);
}

bool port_receive(void)
{
    ssize_t n = -1;

    for (size_t total = 0; total < READ_PER_PUMP; total += n) {
        n = read_pages();
        if (n <= 0)
            break;
        port.in.size += n;
        take_frames();
    }
    port.has_room = has_room_now();
    return n != 0;
}

/* The driver wants all that the pipe holds in one call. */
static void flush_stage(void)
{
    while (port.staged > 0 && port.watch.writable) {
        ssize_t n =
            splice(port.stage[0], NULL, port.watch.fd, NULL, port.staged, SPLICE_F_NONBLOCK);

        if (n > 0) {
            port.staged -= n;
        } else if (n < 0 && errno == EAGAIN) {
            port.watch.writable = false;
        } else {
            /* The driver drops a frame that it has no memory for. No caller may miss that. */
            port.staged = 0;
            port.can_splice = port.in_sync = false;
            croft_buffer_consume(&port.out, port.out.size);
            announce_start();
        }
    }
}

void port_flush(void)
{
    flush_stage();
    while (port.staged == 0 && port.out.size > 0) {
        ssize_t n = watch_write(&port.watch, port.out.data, port.out.size);

        /* The driver wants contiguous memory for each write, which a full guest may not have. */
        if (n < 0 && errno == ENOMEM)
            n = watch_write(&port.watch, port.out.data, CROFT_MIN(port.out.size, PAGE));
        if (n < 0)
            loop_wake_at(loop_now() + RETRY_MS);
        if (n <= 0)
            break;
        croft_buffer_consume(&port.out, n);
    }
    if (!port.has_room && has_room_now())
        loop_again();
}

bool port_is_flushed(void)
{
    return port.staged == 0 && port.out.size == 0;
}

bool port_has_room(void)
{
    return port.has_room;
}

uint8_t *port_begin(void)
{
    return croft_frame_begin(&port.out);
}

void port_finish(unsigned type, uint32_t stream, size_t size)
{
    croft_frame_finish(&port.out, port.epoch, type, stream, size);
}

void port_send(CroftFrame frame)
{
    croft_frame_append(&port.out, port.epoch, frame);
}

void port_send_number(unsigned type, uint32_t stream, uint32_t number)
{
    croft_frame_append_number(&port.out, port.epoch, type, stream, number);
}

size_t port_splice(unsigned type, uint32_t stream, const Watch *source, size_t limit)
{
    uint8_t header[CROFT_FRAME_HEADER_SIZE], trailer[CROFT_FRAME_OVERHEAD - sizeof header];

    port_flush();
    if (!port.can_splice || !port_is_flushed())
        return 0;
    ssize_t n = splice(source->fd, NULL, port.measure[1], NULL,
                       CROFT_MIN(limit, CROFT_FRAME_BULK_PAYLOAD_MAX), SPLICE_F_NONBLOCK);
    if (n <= 0)
        return 0;

    /* The stage is empty, and has room for twice as many pages. */
    croft_frame_write_ends(header, trailer, port.epoch, (CroftFrame){type, stream, .size = n});
    if (!io_write_all(port.stage[1], header, sizeof header) ||
        splice(port.measure[0], NULL, port.stage[1], NULL, n, SPLICE_F_NONBLOCK) != n ||
        !io_write_all(port.stage[1], trailer, sizeof trailer))
        abort();
    port.staged = CROFT_FRAME_OVERHEAD + n;
    flush_stage();
    loop_again();
    return n;
}

void port_set_jobs(uint32_t running)
{
    port.jobs = running;
    if (port.in_sync)
        port_send_number(CROFT_FRAME_JOBS, 0, running);
}
