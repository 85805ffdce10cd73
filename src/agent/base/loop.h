/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The event loop. An event only sets a flag on its Watch; then every part of the agent is pumped,
 * and does what its flags allow. So a descriptor is registered once, and nothing is called back
 * after it was freed. Events are edge-triggered because the port reports a hang-up for as long as
 * the host is away.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/uio.h>

/* All zeros is a closed watch. */
typedef struct {
    int fd;
    bool open, readable, writable;
    bool hung_up, failed; /* of a socket: its peer sends no more; it has had an error */
    bool is_busy_pipe;
} Watch;

void loop_init(void);
void loop_wait(void);

/* Monotonic milliseconds, as of the last wait. */
int64_t loop_now(void);

/* Both apply to the next wait only. */
void loop_wake_at(int64_t time);
void loop_again(void);

/* Takes @fd, and makes it non-blocking. */
void watch_open(Watch *watch, int fd, uint32_t events);
/* The same for a socket that already does not block. */
void watch_open_socket(Watch *watch, int fd);
void watch_close(Watch *watch);

/* -1 if there is nothing now; 0 at the end and on any error. */
ssize_t watch_read(Watch *watch, void *data, size_t size);
ssize_t watch_read_parts(Watch *watch, const struct iovec *parts, int count);

/* 0 if there is no room now; -1 on error. */
ssize_t watch_write(Watch *watch, const void *data, size_t size);
