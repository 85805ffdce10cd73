/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "link/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "link/caller.h"
#include "link/channel.h"
#include "link/deferred.h"
#include "link/services.h"
#include "link/stream.h"

#define ACCEPT_RETRY_MS 100

enum {
    POLL_LISTENER,
    POLL_CHANNEL,
    POLL_CALLERS,
};

static int64_t monotonic_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

/* True if that made room for a guest's connection. */
static bool drop_gone_callers(Link *link)
{
    size_t kept = 0;
    bool made_room = false;

    for (size_t i = 0; i < link->n_callers; i++) {
        Caller *caller = link->callers[i];

        if (caller->state != CALLER_GONE) {
            link->callers[kept++] = caller;
            continue;
        }
        if (caller->kind == KIND_COMMAND || caller->kind == KIND_TUNNEL)
            link->busy_at = link->now;
        made_room |= caller->kind == KIND_RAW;
        croft_caller_free(caller);
    }
    link->n_callers = kept;
    return made_room;
}

/* Whoever filled the channel's queue goes last next time, so that an upload starves nobody. */
static void send_to_back(Link *link, size_t index)
{
    Caller *caller = link->callers[index];

    memmove(&link->callers[index], &link->callers[index + 1],
            (link->n_callers - index - 1) * sizeof caller);
    link->callers[link->n_callers - 1] = caller;
}

/* Returns when to call again at the latest. */
static int64_t advance(Link *link)
{
    int64_t again = LINK_NEVER;
    size_t filler = SIZE_MAX;

    croft_services_listen(link);
    croft_deferred_drain(link);
    for (size_t i = 0; i < link->n_callers; i++) {
        bool had_room = croft_channel_has_room(&link->channel);
        int64_t wanted = croft_caller_advance(link, link->callers[i]);

        again = CROFT_MIN(again, wanted);
        if (had_room && !croft_channel_has_room(&link->channel))
            filler = i;
    }
    if (filler != SIZE_MAX)
        send_to_back(link, filler);
    int64_t wanted = croft_channel_check_waiting(link);
    again = CROFT_MIN(again, wanted);

    bool was_full = !croft_channel_has_room(&link->channel);
    croft_channel_write(link);
    bool made_room = drop_gone_callers(link);
    return made_room || (was_full && croft_channel_has_room(&link->channel)) ? link->now : again;
}

static bool accept_caller(Link *link, int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    if (fd < 0)
        return errno == EAGAIN || errno == EINTR;
    Caller *caller = croft_caller_new(fd, link->now);
    link->callers[link->n_callers++] = caller;
    croft_caller_read(link, caller);
    return true;
}

static void fill_poll_set(const Link *link, struct pollfd *fds)
{
    fds[POLL_CHANNEL] =
        (struct pollfd){link->channel.fd, POLLIN | (link->channel.out.size > 0 ? POLLOUT : 0)};
    for (size_t i = 0; i < link->n_callers; i++) {
        const Caller *caller = link->callers[i];
        short events =
            (croft_caller_wants_input(caller) ? POLLIN : 0) | (caller->out.size > 0 ? POLLOUT : 0);

        /* A hang-up is reported for as long as a service's last bytes wait for window. */
        fds[POLL_CALLERS + i] =
            (struct pollfd){caller->hung_up && events == 0 ? -1 : caller->fd, events};
    }
}

static void handle_events(Link *link, const struct pollfd *fds)
{
    if (link->jobs > 0)
        link->busy_at = link->now;
    if (fds[POLL_CHANNEL].revents & ~POLLOUT)
        croft_channel_read(link);
    for (size_t i = 0; i < link->n_callers; i++) {
        short events = fds[POLL_CALLERS + i].revents;
        Caller *caller = link->callers[i];

        if (caller->kind == KIND_RAW) {
            caller->hung_up |= (events & (POLLHUP | POLLERR)) != 0;
            if ((events & ~POLLOUT) && croft_caller_wants_input(caller))
                croft_raw_read(caller);
        } else if (events & (POLLHUP | POLLERR)) {
            croft_caller_leave(link, caller);
        } else if (events & POLLIN) {
            croft_caller_read(link, caller);
        }
    }
}

void croft_link_serve(int listener)
{
    static struct pollfd fds[POLL_CALLERS + LINK_CALLERS_MAX];
    static Link link = {.channel.fd = -1};
    int64_t accept_at = 0;

    fcntl(listener, F_SETFL, O_NONBLOCK);
    link.now = link.busy_at = monotonic_ms();
    for (;;) {
        int64_t again = advance(&link);
        bool accepting = link.n_callers < LINK_CALLERS_MAX && link.now >= accept_at;

        if (link.now < accept_at)
            again = CROFT_MIN(again, accept_at);
        fds[POLL_LISTENER] = (struct pollfd){accepting ? listener : -1, POLLIN};
        fill_poll_set(&link, fds);
        int timeout = again == LINK_NEVER ? -1 : (int)CROFT_MAX(again - link.now, 0);
        if (poll(fds, POLL_CALLERS + link.n_callers, timeout) < 0 && errno != EINTR)
            return;

        link.now = monotonic_ms();
        handle_events(&link, fds);
        if (fds[POLL_LISTENER].revents != 0 && !accept_caller(&link, listener))
            accept_at = link.now + ACCEPT_RETRY_MS;
    }
}
