/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The guest's way out. For each service the link is itself the caller of a stream that listens,
 * and of one for each connection, whose socket carries bare bytes in place of records.
 */
#include "link/link.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define READ_SIZE (2 * CROFT_FRAME_PAYLOAD_MAX)
/* How long a guest that goes on sending has to read the last answer before it is reset. */
#define LINGER_MS 2000

static void queue_record(Caller *caller, CroftRecordType type, const CroftBuffer *payload)
{
    croft_record_header_write(croft_buffer_reserve(&caller->in, CROFT_RECORD_HEADER_SIZE), type,
                              payload->size);
    caller->in.size += CROFT_RECORD_HEADER_SIZE;
    croft_buffer_append(&caller->in, payload->data, payload->size);
}

Caller *croft_own_caller_new(Link *link, CallerKind kind, const CroftDoor *door, int fd)
{
    Caller *caller = croft_caller_new(fd, link->now);

    caller->kind = kind;
    caller->door = door;
    link->callers[link->n_callers++] = caller;
    return caller;
}

/* At once, whatever is queued, so that it reaches the agent before any later command. */
void croft_own_caller_start(Link *link, Caller *caller)
{
    caller->stream = ++link->last_stream;
    caller->state = CALLER_OPEN;
    croft_frame_append(
        &link->channel.out, link->channel.epoch,
        (CroftFrame){CROFT_RECORD_REQUEST, caller->stream, caller->in.data, caller->in.size});
    croft_buffer_consume(&caller->in, caller->in.size);
}

static unsigned count(const Link *link, CallerKind kind, const CroftDoor *door)
{
    unsigned found = 0;

    for (size_t i = 0; i < link->n_callers; i++)
        found += link->callers[i]->kind == kind && link->callers[i]->door == door;
    return found;
}

void croft_services_listen(Link *link)
{
    for (size_t i = 0; i < CROFT_N_DOORS; i++) {
        Service *service = &link->services[i];

        /* Once an epoch: an old agent refuses, and would do so for ever. */
        if (!service->wanted || service->asked_in == link->channel.epoch ||
            link->channel.state != CHANNEL_READY || link->n_callers == LINK_CALLERS_MAX)
            continue;
        service->asked_in = link->channel.epoch;

        Caller *caller = croft_own_caller_new(link, KIND_LISTENER, &croft_doors[i], -1);
        croft_buffer_add_field(&caller->in, "op", "service");
        croft_buffer_add_field(&caller->in, "service", croft_doors[i].name);
        croft_own_caller_start(link, caller);
    }
}

const char *croft_services_set(Link *link, CroftFields request)
{
    const char *ticket = croft_fields_get(request, "ticket");
    bool wanted[CROFT_N_DOORS] = {0}, any = false;
    CroftField field;

    for (CroftFields rest = request; croft_fields_next_named(&rest, "service", &field);) {
        const CroftDoor *door = croft_door_find(field.value);

        if (door == NULL)
            return "a service that it does not know";
        any = wanted[door - croft_doors] = true;
    }
    wanted[CROFT_DOOR_COMMAND] = wanted[CROFT_DOOR_API];
    size_t length = ticket != NULL ? strlen(ticket) : 0;
    if (any && (length == 0 || length > CROFT_TICKET_MAX ||
                strspn(ticket, CROFT_TICKET_CHARACTERS) != length))
        return "services without a proper ticket";

    bool same_ticket = any && strcmp(ticket, link->ticket) == 0;
    for (size_t i = 0; i < link->n_callers; i++) {
        Caller *caller = link->callers[i];

        if (caller->door != NULL &&
            (!wanted[caller->door - croft_doors] || (caller->kind == KIND_BARE && !same_ticket)))
            croft_caller_leave(link, caller);
    }
    snprintf(link->ticket, sizeof link->ticket, "%s", any ? ticket : "");
    for (size_t i = 0; i < CROFT_N_DOORS; i++)
        link->services[i] = (Service){wanted[i], wanted[i] ? link->services[i].asked_in : 0};
    croft_services_listen(link);
    return NULL;
}

static int open_door(const CroftDoor *door, const char *ticket)
{
    const char *root = getenv("CROFT_ROOT");
    struct sockaddr_un address = {AF_UNIX};
    char line[sizeof CROFT_TICKET_PREFIX + CROFT_TICKET_MAX + 1], path[PATH_MAX];
    int length = snprintf(line, sizeof line, CROFT_TICKET_PREFIX "%s\n", ticket);

    snprintf(path, sizeof path, "%s%s", root != NULL ? root : "", door->path);
    if (door == &croft_doors[CROFT_DOOR_COMMAND])
        return open(path, O_RDONLY | O_CLOEXEC);

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    memcpy(address.sun_path, path, strnlen(path, sizeof address.sun_path - 1));
    if (fd >= 0 && (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
                    send(fd, line, length, MSG_NOSIGNAL) != length)) {
        close(fd);
        return -1;
    }
    return fd;
}

static void accept_connection(Link *link, const CroftDoor *door, int64_t id)
{
    Caller *caller = croft_own_caller_new(link, KIND_BARE, door, open_door(door, link->ticket));

    croft_buffer_add_field(&caller->in, "op", "accept");
    croft_buffer_add_number(&caller->in, "connection", id);
    croft_own_caller_start(link, caller);
    if (caller->fd < 0)
        croft_caller_leave(link, caller);
}

/* What is past the limit stays queued, and so waits in the guest. */
void croft_listener_drain(Link *link, Caller *listener)
{
    CroftBuffer *out = &listener->out;

    if (listener->state != CALLER_OPEN)
        croft_buffer_consume(out, out->size);
    while (out->size > 0 && croft_channel_has_room(&link->channel) &&
           link->n_callers < LINK_CALLERS_MAX &&
           count(link, KIND_BARE, listener->door) < LINK_SERVICE_CONNECTIONS_MAX) {
        CroftRecordType type;
        size_t size;

        if (croft_record_header_read(out->data, &type, &size) != NULL)
            abort();
        CroftFields fields = {out->data + CROFT_RECORD_HEADER_SIZE, size};
        if (type == CROFT_RECORD_INFO)
            accept_connection(link, listener->door,
                              croft_fields_get_number(fields, "connection", 0));
        croft_buffer_consume(out, CROFT_RECORD_HEADER_SIZE + size);
    }
}

void croft_bare_read(Caller *caller)
{
    uint8_t *header = croft_buffer_reserve(&caller->in, CROFT_RECORD_HEADER_SIZE + READ_SIZE);
    ssize_t n = read(caller->fd, header + CROFT_RECORD_HEADER_SIZE, READ_SIZE);

    if (n > 0) {
        croft_record_header_write(header, CROFT_RECORD_DATA, n);
        caller->in.size += CROFT_RECORD_HEADER_SIZE + n;
    } else if (n == 0 || (errno != EAGAIN && errno != EINTR)) {
        caller->read_ended = true;
        queue_record(caller, CROFT_RECORD_EOF, &(CroftBuffer){0});
    }
}

int64_t croft_bare_drain(Link *link, Caller *caller)
{
    CroftBuffer *out = &caller->out;

    if (out->size > 0) {
        ssize_t n = send(caller->fd, out->data, out->size, MSG_NOSIGNAL);

        /* A service may answer and leave without reading all. Its answer must still arrive. */
        if (n < 0 && errno != EAGAIN && errno != EINTR) {
            caller->write_failed = true;
            n = (ssize_t)out->size;
        }
        croft_buffer_consume(out, CROFT_MAX(n, 0));
    }
    if (out->size == 0 && caller->output_ended && !caller->write_ended) {
        caller->write_ended = true;
        shutdown(caller->fd, SHUT_WR);
    }
    if (!caller->write_failed || !caller->input_ended)
        return LINK_NEVER;
    if (caller->reset_at == 0)
        caller->reset_at = link->now + LINGER_MS;
    if (link->now >= caller->reset_at)
        croft_caller_leave(link, caller);
    return caller->reset_at;
}
