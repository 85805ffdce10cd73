/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/base/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "channel/buffer.h"

#define NEVER INT64_MAX

static int epoll_fd;
static int64_t now, wake_at;

static void read_clock(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    now = time.tv_sec * INT64_C(1000) + time.tv_nsec / 1000000;
}

void loop_init(void)
{
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0)
        abort();
    read_clock();
}

void loop_wait(void)
{
    struct epoll_event events[64];
    int timeout = wake_at == NEVER ? -1 : (int)CROFT_MIN(CROFT_MAX(wake_at - now, 0), INT_MAX);
    int count = epoll_wait(epoll_fd, events, CROFT_COUNT(events), timeout);

    for (int i = 0; i < count; i++) {
        Watch *watch = events[i].data.ptr;

        watch->readable |= (events[i].events & ~EPOLLOUT) != 0;
        watch->writable |= (events[i].events & ~EPOLLIN) != 0;
        watch->hung_up |= (events[i].events & (EPOLLRDHUP | EPOLLHUP)) != 0;
        watch->failed |= (events[i].events & EPOLLERR) != 0;
    }
    wake_at = NEVER;
    read_clock();
}

int64_t loop_now(void)
{
    return now;
}

void loop_wake_at(int64_t time)
{
    wake_at = CROFT_MIN(wake_at, time);
}

void loop_again(void)
{
    wake_at = 0;
}

static void add(Watch *watch, int fd, uint32_t events)
{
    struct epoll_event event = {events | EPOLLET, {.ptr = watch}};

    *watch = (Watch){fd, .open = true, .writable = true};
    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
        abort();
}

void watch_open(Watch *watch, int fd, uint32_t events)
{
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        abort();
    add(watch, fd, events);
}

void watch_open_socket(Watch *watch, int fd)
{
    add(watch, fd, EPOLLIN | EPOLLOUT | EPOLLRDHUP);
}

void watch_close(Watch *watch)
{
    if (!watch->open)
        return;
    /* Closing is not enough while a child that has yet to exec holds a copy. */
    epoll_ctl(epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
    close(watch->fd);
    *watch = (Watch){0};
}

ssize_t watch_read(Watch *watch, void *data, size_t size)
{
    return watch_read_parts(watch, &(struct iovec){data, size}, 1);
}

ssize_t watch_read_parts(Watch *watch, const struct iovec *parts, int count)
{
    if (!watch->readable)
        return -1;

    ssize_t n = readv(watch->fd, parts, count);
    if (n > 0) {
        loop_again();
        return n;
    }
    watch->readable = false;
    return n < 0 && errno == EAGAIN ? -1 : 0;
}

ssize_t watch_write(Watch *watch, const void *data, size_t size)
{
    if (!watch->writable)
        return 0;

    ssize_t n = write(watch->fd, data, size);
    if (n > 0 || (n < 0 && errno != EAGAIN))
        return n;
    watch->writable = false;
    return 0;
}
