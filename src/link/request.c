/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "link/request.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "link/caller.h"
#include "link/channel.h"
#include "link/services.h"

/* How long after an attach link.status waits to hear of the jobs. A paused guest never answers. */
#define STATUS_WAIT_MS 2000

static void accept_request(Caller *caller, CallerState next)
{
    croft_caller_send(caller, CROFT_RECORD_ACCEPTED, NULL, 0);
    caller->state = next;
}

static void attach(Link *link, Caller *caller)
{
    int type;

    if (getsockopt(caller->passed_fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) < 0 ||
        type != SOCK_STREAM) {
        croft_caller_refuse(link, caller, "link.attach without a socket");
        return;
    }
    croft_channel_attach(link, caller->passed_fd);
    caller->passed_fd = -1;
    accept_request(caller, CALLER_ENDING);
    croft_caller_end(link, caller, (CroftFields){0});
}

static void cut(Link *link, Caller *caller)
{
    const char *message = _("The sandbox was stopped or restarted");

    for (size_t i = 0; i < link->n_callers; i++) {
        Caller *other = link->callers[i];

        if (other->kind != KIND_LISTENER && other->kind != KIND_VOLUME &&
            (other->state == CALLER_OPEN || other->state == CALLER_WAITING))
            croft_caller_fail(link, other, "interrupted", message);
    }
    accept_request(caller, CALLER_ENDING);
    croft_caller_end(link, caller, (CroftFields){0});
}

static void set_services(Link *link, Caller *caller, CroftFields request)
{
    const char *problem = croft_services_set(link, request);

    if (problem != NULL) {
        croft_caller_refuse(link, caller, problem);
        return;
    }
    accept_request(caller, CALLER_ENDING);
    croft_caller_end(link, caller, (CroftFields){0});
}

static CallerKind kind_of(const char *operation)
{
    static const struct {
        const char *operation;
        CallerKind kind;
    } kinds[] = {
        {"dial", KIND_TUNNEL},         {"accept", KIND_TUNNEL},   {"ssh", KIND_TUNNEL},
        {"interpreter", KIND_TUNNEL},  {"identity", KIND_SYSTEM}, {"freeze", KIND_SYSTEM},
        {"boot.wait", KIND_SYSTEM},    {"shutdown", KIND_SYSTEM}, {"volumes", KIND_SYSTEM},
        {"volume.serve", KIND_VOLUME},
    };

    for (size_t i = 0; i < CROFT_COUNT(kinds); i++) {
        if (strcmp(kinds[i].operation, operation) == 0)
            return kinds[i].kind;
    }
    return KIND_COMMAND;
}

static void start_timeout(Link *link, Caller *caller, CroftFields request)
{
    int64_t timeout = croft_fields_get_number(request, "timeoutMs", 0);

    if (timeout <= 0 || timeout > INT64_MAX / 2)
        return;
    caller->timeout_at = link->now + timeout;
    caller->give_up_at = caller->timeout_at + LINK_TIMEOUT_GRACE_MS;
    caller->has_status =
        !croft_fields_get_flag(request, "detach") || croft_fields_get_flag(request, "follow");
}

static void open_stream(Link *link, Caller *caller, const char *operation)
{
    CallerKind kind = kind_of(operation);
    char message[256];

    if (link->channel.state == CHANNEL_DETACHED) {
        croft_caller_fail(link, caller, "detached", _("The sandbox is not connected"));
    } else if (kind == KIND_COMMAND && croft_link_count(link, kind) >= LINK_STREAMS_MAX) {
        snprintf(message, sizeof message,
                 _("The sandbox has %d commands and transfers open: wait for one, or detach them"),
                 LINK_STREAMS_MAX);
        croft_caller_fail(link, caller, "limit_reached", message);
    } else if (kind == KIND_TUNNEL && croft_link_count(link, kind) >= LINK_TUNNELS_MAX) {
        snprintf(message, sizeof message,
                 _("The sandbox has %d connections open: wait for one to close"), LINK_TUNNELS_MAX);
        croft_caller_fail(link, caller, "limit_reached", message);
    } else {
        caller->kind = kind;
        caller->is_deferred =
            strcmp(operation, "dial") == 0 &&
            croft_fields_get_flag((CroftFields){caller->in.data, caller->request_left}, "deferred");
        if (strcmp(operation, "exec") == 0 || strcmp(operation, "interpreter") == 0)
            start_timeout(link, caller, (CroftFields){caller->in.data, caller->request_left});
        if (strcmp(operation, "ssh") == 0)
            croft_services_offer_tools(link);
        accept_request(caller, CALLER_WAITING);
    }
}

void croft_caller_take_request(Link *link, Caller *caller)
{
    CroftRecordType type;
    size_t size;

    if (!croft_caller_peek_header(link, caller, &type, &size) ||
        !croft_caller_take_record(link, caller, type, size))
        return;
    caller->request_left = size;

    const char *operation = croft_fields_get((CroftFields){caller->in.data, size}, "op");
    if (operation == NULL)
        croft_caller_refuse(link, caller, "a request without an operation");
    else if (strcmp(operation, "link.attach") == 0)
        attach(link, caller);
    else if (strcmp(operation, "link.cut") == 0)
        cut(link, caller);
    else if (strcmp(operation, "link.services") == 0)
        set_services(link, caller, (CroftFields){caller->in.data, size});
    else if (strcmp(operation, "link.status") == 0)
        accept_request(caller, CALLER_STATUS);
    else
        open_stream(link, caller, operation);
}

int64_t croft_caller_answer_status(Link *link, Caller *caller)
{
    const Channel *channel = &link->channel;
    unsigned streams = croft_link_count_streams(link);
    CROFT_AUTO_BUFFER(fields);

    if (channel->state == CHANNEL_GREETING && link->now < channel->greeted_at + STATUS_WAIT_MS)
        return channel->greeted_at + STATUS_WAIT_MS;
    croft_buffer_add_number(&fields, "attached", channel->state != CHANNEL_DETACHED);
    croft_buffer_add_number(&fields, "ready", channel->state == CHANNEL_READY);
    croft_buffer_add_number(&fields, "streams", streams);
    croft_buffer_add_number(&fields, "jobs", link->jobs);
    croft_buffer_add_number(&fields, "idleMs",
                            streams > 0 || link->jobs > 0 ? 0 : link->now - link->busy_at);
    croft_caller_end(link, caller, croft_buffer_fields(&fields));
    return LINK_NEVER;
}
