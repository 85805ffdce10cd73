/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "link/services.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "link/caller.h"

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

static unsigned count(const Link *link, CallerKind kind, const CroftHostService *service)
{
    unsigned found = 0;

    for (size_t i = 0; i < link->n_callers; i++)
        found += link->callers[i]->kind == kind && link->callers[i]->service == service;
    return found;
}

void croft_services_listen(Link *link)
{
    for (size_t i = 0; i < CROFT_N_HOST_SERVICES; i++) {
        ServiceState *state = &link->services[i];

        /* Once an epoch: an agent that refuses would do so for ever. */
        if (!state->wanted || state->asked_in == link->channel.epoch ||
            link->channel.state != CHANNEL_READY || link->n_callers == LINK_CALLERS_MAX)
            continue;
        state->asked_in = link->channel.epoch;

        Caller *caller = croft_own_caller_new(link, KIND_LISTENER, &croft_host_services[i], -1);
        croft_buffer_add_field(&caller->in, "op", "service");
        croft_buffer_add_field(&caller->in, "service", croft_host_services[i].name);
        croft_own_caller_start(link, caller);
    }
}

void croft_services_offer_tools(Link *link)
{
    link->services[CROFT_HOST_SERVICE_TOOLS].wanted = true;
    croft_services_listen(link);
}

const char *croft_services_set(Link *link, CroftFields request)
{
    const char *ticket = croft_fields_get(request, "ticket");
    bool wanted[CROFT_N_HOST_SERVICES] = {0}, any = false;
    CroftField field;

    for (CroftFields rest = request; croft_fields_next_named(&rest, "service", &field);) {
        const CroftHostService *service = croft_host_service_find(field.value);

        if (service == NULL)
            return "a service that it does not know";
        any = wanted[service - croft_host_services] = true;
    }
    wanted[CROFT_HOST_SERVICE_COMMAND] = wanted[CROFT_HOST_SERVICE_API];
    wanted[CROFT_HOST_SERVICE_TOOLS] = link->services[CROFT_HOST_SERVICE_TOOLS].wanted;
    size_t length = ticket != NULL ? strlen(ticket) : 0;
    if (any && (length == 0 || length > CROFT_TICKET_MAX ||
                strspn(ticket, CROFT_TICKET_CHARACTERS) != length))
        return "services without a proper ticket";

    bool same_ticket = any && strcmp(ticket, link->ticket) == 0;
    for (size_t i = 0; i < link->n_callers; i++) {
        Caller *caller = link->callers[i];

        if (caller->service != NULL &&
            (!wanted[caller->service - croft_host_services] ||
             (caller->kind == KIND_RAW && !caller->service->is_file && !same_ticket)))
            croft_caller_leave(link, caller);
    }
    snprintf(link->ticket, sizeof link->ticket, "%s", any ? ticket : "");
    for (size_t i = 0; i < CROFT_N_HOST_SERVICES; i++)
        link->services[i] = (ServiceState){wanted[i], wanted[i] ? link->services[i].asked_in : 0};
    croft_services_listen(link);
    return NULL;
}

static int open_service(const CroftHostService *service, const char *ticket)
{
    const char *root = getenv("CROFT_ROOT");
    struct sockaddr_un address = {AF_UNIX};
    char line[sizeof CROFT_TICKET_PREFIX + CROFT_TICKET_MAX + 1], path[PATH_MAX];
    int length = snprintf(line, sizeof line, CROFT_TICKET_PREFIX "%s\n", ticket);

    snprintf(path, sizeof path, "%s%s", root != NULL ? root : "", service->path);
    if (service->is_file)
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

static void accept_connection(Link *link, const CroftHostService *service, int64_t id)
{
    Caller *caller =
        croft_own_caller_new(link, KIND_RAW, service, open_service(service, link->ticket));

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
           count(link, KIND_RAW, listener->service) < LINK_SERVICE_CONNECTIONS_MAX) {
        CroftRecordType type;
        size_t size;

        if (croft_record_header_read(out->data, &type, &size) != NULL)
            abort();
        CroftFields fields = {out->data + CROFT_RECORD_HEADER_SIZE, size};
        if (type == CROFT_RECORD_INFO)
            accept_connection(link, listener->service,
                              croft_fields_get_number(fields, "connection", 0));
        croft_buffer_consume(out, CROFT_RECORD_HEADER_SIZE + size);
    }
}

void croft_raw_read(Caller *caller)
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

int64_t croft_raw_drain(Link *link, Caller *caller)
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
