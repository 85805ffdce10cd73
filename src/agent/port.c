/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/port.h"

#include <errno.h>

#include "agent/loop.h"
#include "agent/stream.h"

#define QUEUE_HIGH (2 * CROFT_FRAME_MAX)
#define READ_PER_TURN (4 * CROFT_FRAME_MAX)
#define PAGE 4096
#define RETRY_MS 10

static struct {
    Watch watch;
    CroftBuffer in, out;
    uint64_t epoch;
    bool in_step;
    bool has_room;
    uint32_t jobs;
} port;

void port_open(int fd)
{
    watch_open(&port.watch, fd, EPOLLIN | EPOLLOUT);
    croft_greeting_append(&port.out,
                          (CroftGreeting){CROFT_GREETING_STARTED, CROFT_CHANNEL_VERSION});
}

static bool join_epoch(void)
{
    CroftGreeting greeting;

    while (croft_greeting_take(&port.in, &greeting)) {
        if (greeting.kind != CROFT_GREETING_HELLO)
            continue;
        /* The host judges whether it can speak our version. */
        port.epoch = greeting.epoch;
        port.in_step = true;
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
    while (port.in_step || join_epoch()) {
        const char *problem;
        CroftFrame frame;

        if (croft_frame_take(&port.in, port.epoch, &frame, &problem)) {
            streams_receive(&frame);
        } else if (problem != NULL) {
            port.in_step = false;
            streams_abandon();
        } else {
            return;
        }
    }
}

bool port_receive(void)
{
    ssize_t n = -1;

    for (size_t total = 0; total < READ_PER_TURN; total += n) {
        n = watch_read(&port.watch, croft_buffer_reserve(&port.in, CROFT_FRAME_MAX),
                       CROFT_FRAME_MAX);
        if (n <= 0)
            break;
        port.in.size += n;
        take_frames();
    }
    port.has_room = port.out.size < QUEUE_HIGH;
    return n != 0;
}

void port_flush(void)
{
    while (port.out.size > 0) {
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
    if (!port.has_room && port.out.size < QUEUE_HIGH)
        loop_again();
}

bool port_is_flushed(void)
{
    return port.out.size == 0;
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

void port_set_jobs(uint32_t running)
{
    port.jobs = running;
    if (port.in_step)
        port_send_number(CROFT_FRAME_JOBS, 0, running);
}
