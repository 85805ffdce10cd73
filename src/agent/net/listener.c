/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/net/address.h"
#include "agent/net/connection.h"
#include "agent/net/launcher.h"
#include "agent/transport/request.h"

/* Past that many, connections wait in the kernel's backlog. */
#define WAITING_MAX 64
#define WAITING_TIMEOUT_MS 30000
#define BACKLOG 1024
#define RETRY_MS 1000
#define PORT_TRIES 8

typedef struct {
    int64_t id, deadline;
    int fd;
} Waiting;

typedef struct Listener {
    struct Listener *next;
    Stream *stream;
    Watch sockets[2];
    const CroftHostService *service; /* NULL for a listen */
    int64_t retry_at;
    Waiting waiting[WAITING_MAX]; /* oldest first */
    size_t n_waiting;
} Listener;

static Listener *listeners;

/* Fills in the port if it was 0. Sets errno. */
static bool listen_on(Watch *watch, Address *address)
{
    AUTO_FD fd = address_socket(address);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address->any, address_size(address)) < 0 || listen(fd, BACKLOG) < 0 ||
        (address_port(address) == 0 &&
         getsockname(fd, &address->any, &(socklen_t){sizeof *address}) < 0))
        return false;
    watch_open_socket(watch, fd);
    fd = -1;
    return true;
}

static int take_waiting(Listener *listener, size_t index)
{
    int fd = listener->waiting[index].fd;

    listener->n_waiting--;
    memmove(&listener->waiting[index], &listener->waiting[index + 1],
            (listener->n_waiting - index) * sizeof(Waiting));
    return fd;
}

static void announce(Listener *listener, int fd)
{
    static int64_t last_id;
    CROFT_AUTO_BUFFER(info);

    listener->waiting[listener->n_waiting++] =
        (Waiting){++last_id, loop_now() + WAITING_TIMEOUT_MS, fd};
    croft_buffer_add_number(&info, "connection", last_id);
    stream_send(listener->stream, CROFT_RECORD_INFO, info.data, info.size);
}

static void take_connections(Stream *stream, Listener *listener, Watch *socket)
{
    while (socket->readable && listener->n_waiting < WAITING_MAX && stream_can_send(stream)) {
        int fd = accept4(socket->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd >= 0) {
            announce(listener, fd);
        } else if (errno == EAGAIN) {
            socket->readable = false;
        } else if (errno != ECONNABORTED) {
            loop_wake_at(loop_now() + RETRY_MS);
            return;
        }
    }
}

/* A program of the user's may hold the port for now. */
static void open_service(Listener *listener)
{
    Address address = address_v4(CROFT_HOST_SERVICE_ADDRESS, listener->service->port);

    if (listener->service->port == 0)
        return;
    if (loop_now() >= listener->retry_at && !listen_on(&listener->sockets[0], &address))
        listener->retry_at = loop_now() + RETRY_MS;
    if (!listener->sockets[0].open)
        loop_wake_at(listener->retry_at);
}

static void pump(Stream *stream)
{
    Listener *listener = stream->data;

    if (listener->service != NULL && !listener->sockets[0].open)
        open_service(listener);
    while (listener->n_waiting > 0 && loop_now() >= listener->waiting[0].deadline)
        connection_refuse(take_waiting(listener, 0));
    for (size_t i = 0; i < CROFT_COUNT(listener->sockets); i++)
        take_connections(stream, listener, &listener->sockets[i]);
    if (listener->n_waiting > 0)
        loop_wake_at(listener->waiting[0].deadline);
}

static void release(Stream *stream)
{
    Listener *listener = stream->data;
    Listener **link = &listeners;

    while (*link != listener)
        link = &(*link)->next;
    *link = listener->next;
    while (listener->n_waiting > 0)
        connection_refuse(take_waiting(listener, 0));
    watch_close(&listener->sockets[0]);
    watch_close(&listener->sockets[1]);
    free(listener);
}

static void keep(Stream *stream, Listener *listener)
{
    static const StreamHandler handler = {.pump = pump, .release = release};

    listener->next = listeners;
    listener->stream = stream;
    listeners = listener;
    stream->handler = &handler;
    stream->data = listener;
}

/* Returns the port, or 0 with errno set. A guest without IPv6 does without ::1. */
static uint16_t listen_on_loopback(Listener *listener, uint16_t port)
{
    for (int i = 0; i < (port == 0 ? PORT_TRIES : 1); i++) {
        Address v4 = address_v4(INADDR_LOOPBACK, port);

        if (!listen_on(&listener->sockets[0], &v4))
            return 0;
        Address v6 = address_v6(in6addr_loopback, address_port(&v4));
        if (listen_on(&listener->sockets[1], &v6) || errno != EADDRINUSE)
            return address_port(&v4);
        watch_close(&listener->sockets[0]);
    }
    errno = EADDRINUSE;
    return 0;
}

bool listener_listen(Stream *stream, CroftFields request, Failure *failure)
{
    CROFT_AUTO_BUFFER(info);
    int64_t port = -1;

    if (!request_get_number(request, "port", 0, UINT16_MAX, &port, failure))
        return false;
    if (port < 0)
        return fail(failure, "invalid_request", "The port is missing");

    Listener *listener = croft_allocate(sizeof *listener);
    uint16_t bound = listen_on_loopback(listener, port);
    if (bound == 0) {
        if (errno == EADDRINUSE)
            fail(failure, "wrong_state", "Port %d is in use in the sandbox: choose another",
                 (int)port);
        else
            fail_errno(failure, "listen on", "127.0.0.1");
        free(listener);
        return false;
    }
    keep(stream, listener);
    croft_buffer_add_number(&info, "port", bound);
    stream_send(stream, CROFT_RECORD_INFO, info.data, info.size);
    return true;
}

/* It sends nothing until somebody connects: a write to the port would slow every create. */
bool listener_serve(Stream *stream, CroftFields request, Failure *failure)
{
    const CroftHostService *service = croft_host_service_find(croft_fields_get(request, "service"));

    if (service == NULL)
        return fail(failure, "invalid_request", "This sandbox's agent does not know the service");

    Listener *listener = croft_allocate(sizeof *listener);
    listener->service = service;
    keep(stream, listener);
    /* Now, since the next frame may start a command that calls it. */
    open_service(listener);
    if (service == &croft_host_services[CROFT_HOST_SERVICE_COMMAND])
        launcher_enable();
    return true;
}

int listener_call(const CroftHostService *service)
{
    Listener *listener = listeners;
    int ends[2];

    while (listener != NULL && listener->service != service)
        listener = listener->next;
    if (listener == NULL || listener->n_waiting == WAITING_MAX) {
        errno = ECONNREFUSED;
        return -1;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    announce(listener, ends[0]);
    return ends[1];
}

void listener_warm_up(void)
{
    Address address = address_v4(CROFT_HOST_SERVICE_ADDRESS, 0);
    Watch watch = {0};

    listen_on(&watch, &address);
    watch_close(&watch);
}

bool listener_accept(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {.pump = connection_pump, .release = connection_release};
    int64_t id = croft_fields_get_number(request, "connection", 0);

    for (Listener *listener = listeners; listener != NULL; listener = listener->next) {
        for (size_t i = 0; i < listener->n_waiting; i++) {
            if (listener->waiting[i].id != id)
                continue;
            stream->handler = &handler;
            stream->data = croft_allocate(sizeof(Connection));
            connection_begin(stream, take_waiting(listener, i));
            return true;
        }
    }
    return fail(failure, "not_found", "Connection %" PRId64 " is no longer waiting in the sandbox",
                id);
}
