/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Each watcher is a process that its worker left behind, and listens on an abstract socket named
 * after its id. A later worker connects, and sends READ or REMOVE. It gets packets of a record type
 * and a payload: an INFO for each change, and an END with the result.
 */
#include "agent/files/polled-watcher.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/files/watcher.h"
#include "agent/process/worker.h"

#define KEPT_BYTES_MAX (4 * 1024 * 1024)
#define ID_LENGTH 16
#define BACKLOG 16
#define READ 'r'
#define REMOVE 'x'

static struct {
    int changes;      /* -1 once the watch has failed */
    CroftBuffer kept; /* packets, each after its size */
    Failure *failure;
} watcher;

static socklen_t make_address(const char *id, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){AF_UNIX};
    return offsetof(struct sockaddr_un, sun_path) + 1 +
           snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "croft-watcher-%.32s", id);
}

/* Any user of the guest can connect to an abstract socket. */
static bool is_same_user(int socket)
{
    struct ucred peer;

    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

static bool keep(const CroftBuffer *fields)
{
    uint8_t head[5] = {[4] = CROFT_RECORD_INFO};

    if (watcher.kept.size + fields->size > KEPT_BYTES_MAX)
        return fail(watcher.failure, "limit_reached",
                    "Too many changes were left unread, and some are lost: watch again");
    croft_put_u32(head, 1 + fields->size);
    croft_buffer_append(&watcher.kept, head, sizeof head);
    croft_buffer_append(&watcher.kept, fields->data, fields->size);
    return true;
}

static bool has_changes(void)
{
    return poll(&(struct pollfd){watcher.changes, POLLIN}, 1, 0) > 0;
}

static void take_changes(void)
{
    if (!watcher_take_events())
        io_close(&watcher.changes);
}

/* A failure is told only to a read that has nothing else, so that no change is lost with it. */
static bool send_kept(int client, CroftBuffer *end)
{
    int waiting = 0;

    /* All that happened before the call, and yet a bounded amount: each read takes an event. */
    ioctl(watcher.changes, FIONREAD, &waiting);
    for (; waiting > 0 && has_changes(); waiting -= (int)sizeof(struct inotify_event))
        take_changes();
    if (watcher.kept.size == 0 && watcher.changes < 0)
        failure_add_fields(watcher.failure, end);
    while (watcher.kept.size > 0) {
        size_t size = croft_get_u32(watcher.kept.data);

        if (!io_write_all(client, watcher.kept.data + 4, size))
            return false;
        croft_buffer_consume(&watcher.kept, 4 + size);
    }
    return true;
}

/* False once the watcher has been removed. */
static bool answer(int *listener)
{
    AUTO_FD client = accept4(*listener, NULL, NULL, SOCK_CLOEXEC);
    CROFT_AUTO_BUFFER(end);
    char wish;

    if (client < 0 || !is_same_user(client) || read(client, &wish, 1) != 1)
        return true;
    croft_buffer_append(&end, &(uint8_t){CROFT_RECORD_END}, 1);
    if (wish == REMOVE)
        io_close(listener);
    if (wish == REMOVE || send_kept(client, &end))
        io_write_all(client, end.data, end.size);
    return wish != REMOVE;
}

static _Noreturn void serve(int listener)
{
    for (bool is_wanted = worker_detach(); is_wanted;) {
        struct pollfd both[] = {{watcher.changes, POLLIN}, {listener, POLLIN}};

        if (poll(both, CROFT_COUNT(both), -1) < 0)
            continue;
        if (both[0].revents != 0)
            take_changes();
        if (both[1].revents != 0)
            is_wanted = answer(&listener);
    }
    _exit(0);
}

static bool create(CroftFields request, CroftBuffer *result, Failure *failure)
{
    AUTO_FD listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    char id[ID_LENGTH + 1];
    uint64_t random = 0;
    pid_t pid = -1;

    watcher.failure = failure;
    watcher.changes = watcher_open(request, keep, failure);
    if (watcher.changes < 0)
        return false;
    if (listener >= 0 && getrandom(&random, sizeof random, 0) == sizeof random) {
        snprintf(id, sizeof id, "%016" PRIx64, random);
        if (bind(listener, (struct sockaddr *)&address, make_address(id, &address)) == 0 &&
            listen(listener, BACKLOG) == 0)
            pid = fork();
    }
    if (pid < 0)
        return fail_errno(failure, "watch", croft_fields_get(request, "path"));
    if (pid == 0)
        serve(listener);
    croft_buffer_add_field(result, "watcher", id);
    return true;
}

static bool ask(CroftFields request, char wish, CroftBuffer *result, Failure *failure)
{
    static uint8_t packet[WORKER_INFO_MAX + 1];
    const char *id = croft_fields_get(request, "watcher");
    AUTO_FD server = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;

    if (server < 0)
        return fail_errno(failure, "reach", "the watcher");
    if (id == NULL ||
        connect(server, (struct sockaddr *)&address, make_address(id, &address)) < 0 ||
        !is_same_user(server) || !io_write_all(server, &wish, 1))
        return fail(failure, "not_found", "This user has no watcher with that id");
    for (ssize_t n; (n = TEMP_FAILURE_RETRY(read(server, packet, sizeof packet))) > 0;) {
        if (packet[0] == CROFT_RECORD_END) {
            croft_buffer_append(result, packet + 1, n - 1);
            return true;
        }
        if (!worker_send_info(&(CroftBuffer){packet + 1, n - 1}))
            return false;
    }
    return fail(failure, "not_found", "The watcher has ended");
}

static bool read_changes(CroftFields request, CroftBuffer *result, Failure *failure)
{
    return ask(request, READ, result, failure);
}

static bool remove_watcher(CroftFields request, CroftBuffer *result, Failure *failure)
{
    return ask(request, REMOVE, result, failure);
}

bool polled_watcher_create(Stream *stream, CroftFields request, Failure *failure)
{
    return worker_start_on_path(stream, request, create, WORKER_READS, failure);
}

bool polled_watcher_read(Stream *stream, CroftFields request, Failure *failure)
{
    return worker_start(stream, request, read_changes, WORKER_READS, failure);
}

bool polled_watcher_remove(Stream *stream, CroftFields request, Failure *failure)
{
    return worker_start(stream, request, remove_watcher, WORKER_READS, failure);
}
