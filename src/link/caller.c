/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The host's side of the link: a connection, its request, and its records. */
#include "link/link.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_SIZE (2 * CROFT_FRAME_MAX)
#define FIRST_READ_SIZE 4096
#define EXIT_TIMED_OUT 124

/* How long after an attach link.status waits to hear of the jobs. A paused guest never tells. */
#define STATUS_PATIENCE_MS 2000

Caller *croft_caller_new(int fd, int64_t now)
{
    Caller *caller = croft_allocate(sizeof *caller);

    caller->fd = fd;
    caller->passed_fd = -1;
    caller->window = CROFT_WINDOW;
    caller->request_deadline = now + LINK_REQUEST_TIMEOUT_MS;
    return caller;
}

void croft_caller_free(Caller *caller)
{
    if (caller->fd >= 0)
        close(caller->fd);
    if (caller->passed_fd >= 0)
        close(caller->passed_fd);
    croft_buffer_free(&caller->in);
    croft_buffer_free(&caller->out);
    free(caller);
}

void croft_caller_send(Caller *caller, CroftRecordType type, const void *payload, size_t size)
{
    uint8_t header[CROFT_RECORD_HEADER_SIZE];

    croft_record_header_write(header, type, size);
    if (caller->kind != KIND_BARE)
        croft_buffer_append(&caller->out, header, sizeof header);
    if (caller->kind != KIND_BARE || type == CROFT_RECORD_DATA)
        croft_buffer_append(&caller->out, payload, size);
    /* A service that does not read must not keep what has been cut. */
    else if (type == CROFT_RECORD_END && size > 0)
        croft_buffer_consume(&caller->out, caller->out.size);
}

static void send_frame(Link *link, Caller *caller, unsigned type, size_t size)
{
    croft_frame_append(&link->channel.out, link->channel.epoch,
                       (CroftFrame){type, caller->stream, caller->in.data, size});
    croft_buffer_consume(&caller->in, size);
}

static void close_stream(Link *link, Caller *caller, CallerState next)
{
    if (caller->state == CALLER_OPEN)
        send_frame(link, caller, CROFT_FRAME_RESET, 0);
    caller->state = next;
}

void croft_caller_leave(Link *link, Caller *caller)
{
    close_stream(link, caller, CALLER_GONE);
}

static void end(Link *link, Caller *caller, CroftFields result)
{
    croft_caller_send(caller, CROFT_RECORD_END, result.data, result.size);
    close_stream(link, caller, CALLER_ENDING);
}

void croft_caller_fail(Link *link, Caller *caller, const char *code, const char *message)
{
    CROFT_AUTO_BUFFER(fields);

    croft_buffer_add_field(&fields, "error", code);
    croft_buffer_add_field(&fields, "message", message);
    end(link, caller, croft_buffer_fields(&fields));
}

void croft_callers_fail(Link *link, CallerState state, const char *code, const char *message)
{
    for (size_t i = 0; i < link->n_callers; i++) {
        if (link->callers[i]->state == state)
            croft_caller_fail(link, link->callers[i], code, message);
    }
}

static void refuse(Link *link, Caller *caller, const char *problem)
{
    char message[256];

    snprintf(message, sizeof message, _("The link was sent %s"), problem);
    croft_caller_fail(link, caller, "invalid_request", message);
}

bool croft_caller_wants_input(const Caller *caller)
{
    return caller->state == CALLER_ASKING ||
           (caller->state == CALLER_WAITING && caller->is_deferred && caller->deferred_in != 0) ||
           (caller->state == CALLER_OPEN && caller->in.size < CROFT_FRAME_MAX &&
            !caller->read_ended);
}

static void keep_passed_fd(Caller *caller, struct msghdr *message)
{
    struct cmsghdr *header = CMSG_FIRSTHDR(message);

    if (header == NULL || header->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
        if (caller->passed_fd >= 0)
            close(caller->passed_fd);
        memcpy(&caller->passed_fd, CMSG_DATA(header) + at, sizeof(int));
    }
}

void croft_caller_read(Link *link, Caller *caller)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control;
    size_t size = caller->in.memory == NULL ? FIRST_READ_SIZE : READ_SIZE;
    struct iovec room = {croft_buffer_reserve(&caller->in, size), size};
    struct msghdr message = {.msg_iov = &room, .msg_iovlen = 1};

    if (caller->state == CALLER_ASKING) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    ssize_t n = recvmsg(caller->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (n > 0) {
        caller->in.size += n;
        keep_passed_fd(caller, &message);
    } else if (n == 0 || (errno != EAGAIN && errno != EINTR)) {
        croft_caller_leave(link, caller);
    }
}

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
        refuse(link, caller, "link.attach without a socket");
        return;
    }
    croft_channel_attach(link, caller->passed_fd);
    caller->passed_fd = -1;
    accept_request(caller, CALLER_ENDING);
    end(link, caller, (CroftFields){0});
}

static void cut(Link *link, Caller *caller)
{
    const char *message = _("The sandbox was stopped or restarted");

    for (size_t i = 0; i < link->n_callers; i++) {
        Caller *other = link->callers[i];

        if (other->kind != KIND_LISTENER &&
            (other->state == CALLER_OPEN || other->state == CALLER_WAITING))
            croft_caller_fail(link, other, "interrupted", message);
    }
    accept_request(caller, CALLER_ENDING);
    end(link, caller, (CroftFields){0});
}

static void set_services(Link *link, Caller *caller, CroftFields request)
{
    const char *problem = croft_services_set(link, request);

    if (problem != NULL) {
        refuse(link, caller, problem);
        return;
    }
    accept_request(caller, CALLER_ENDING);
    end(link, caller, (CroftFields){0});
}

static CallerKind kind_of(const char *operation)
{
    static const struct {
        const char *operation;
        CallerKind kind;
    } kinds[] = {
        {"dial", KIND_TUNNEL},     {"accept", KIND_TUNNEL}, {"ssh", KIND_TUNNEL},
        {"identity", KIND_SYSTEM}, {"freeze", KIND_SYSTEM}, {"boot.wait", KIND_SYSTEM},
        {"shutdown", KIND_SYSTEM},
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

/* The agent keeps the timeout too, but it may have hung, or be unable to kill the command. */
static int64_t check_timeout(Link *link, Caller *caller)
{
    CROFT_AUTO_BUFFER(fields);

    /* An agent that waits for a slow reader is not late. */
    if (caller->out.size > 0 && caller->late_bytes <= LINK_LATE_BYTES_MAX)
        caller->is_held_back = true;
    if (caller->is_held_back && caller->out.size == 0)
        caller->give_up_at = CROFT_MAX(caller->give_up_at, link->now + LINK_TIMEOUT_GRACE_MS);
    caller->is_held_back &= caller->out.size > 0 && caller->late_bytes <= LINK_LATE_BYTES_MAX;
    if (caller->is_held_back)
        return LINK_NEVER;
    if (link->now < caller->give_up_at)
        return caller->give_up_at;
    if (caller->has_status) {
        croft_buffer_add_number(&fields, "exitCode", EXIT_TIMED_OUT);
        croft_buffer_add_number(&fields, "timedOut", 1);
        end(link, caller, croft_buffer_fields(&fields));
    } else {
        croft_caller_fail(link, caller, "interrupted", _("The sandbox did not answer in time"));
    }
    return link->now;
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
        if (strcmp(operation, "exec") == 0)
            start_timeout(link, caller, (CroftFields){caller->in.data, caller->request_left});
        accept_request(caller, CALLER_WAITING);
    }
}

/* Whether a record's header is at the head of the input. A bad one ends the stream. */
static bool peek_header(Link *link, Caller *caller, CroftRecordType *type, size_t *size)
{
    if (caller->in.size < CROFT_RECORD_HEADER_SIZE)
        return false;

    const char *problem = croft_record_header_read(caller->in.data, type, size);
    bool expected = caller->state == CALLER_ASKING;
    if (problem == NULL && expected)
        expected = *type == CROFT_RECORD_REQUEST;
    else if (problem == NULL)
        expected =
            *type == CROFT_RECORD_SIGNAL || *type == CROFT_RECORD_RESIZE ||
            ((*type == CROFT_RECORD_DATA || *type == CROFT_RECORD_EOF) && !caller->input_ended);
    if (problem == NULL && !expected)
        problem = "a record out of turn";
    if (problem != NULL)
        refuse(link, caller, problem);
    return problem == NULL;
}

/* Drops the header if the payload is all here and sound. */
static bool take_whole(Link *link, Caller *caller, CroftRecordType type, size_t size)
{
    if (caller->in.size - CROFT_RECORD_HEADER_SIZE < size)
        return false;
    croft_buffer_consume(&caller->in, CROFT_RECORD_HEADER_SIZE);

    const char *problem = croft_record_check_payload(type, caller->in.data, size);
    if (problem != NULL)
        refuse(link, caller, problem);
    return problem == NULL;
}

static void take_request(Link *link, Caller *caller)
{
    CroftRecordType type;
    size_t size;

    if (!peek_header(link, caller, &type, &size) || !take_whole(link, caller, type, size))
        return;
    caller->request_left = size;

    const char *operation = croft_fields_get((CroftFields){caller->in.data, size}, "op");
    if (operation == NULL)
        refuse(link, caller, "a request without an operation");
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

static int64_t answer_status(Link *link, Caller *caller)
{
    const Channel *channel = &link->channel;
    unsigned streams = croft_link_count_streams(link);
    CROFT_AUTO_BUFFER(fields);

    if (channel->state == CHANNEL_GREETING && link->now < channel->greeted_at + STATUS_PATIENCE_MS)
        return channel->greeted_at + STATUS_PATIENCE_MS;
    croft_buffer_add_number(&fields, "attached", channel->state != CHANNEL_DETACHED);
    croft_buffer_add_number(&fields, "ready", channel->state == CHANNEL_READY);
    croft_buffer_add_number(&fields, "streams", streams);
    croft_buffer_add_number(&fields, "jobs", link->jobs);
    croft_buffer_add_number(&fields, "idleMs",
                            streams > 0 || link->jobs > 0 ? 0 : link->now - link->busy_at);
    end(link, caller, croft_buffer_fields(&fields));
    return LINK_NEVER;
}

static bool forward_data(Link *link, Caller *caller)
{
    size_t size = CROFT_MIN(CROFT_MIN(caller->data_left, caller->in.size), CROFT_FRAME_PAYLOAD_MAX);

    if (size == 0 || caller->window < CROFT_FRAME_OVERHEAD + size)
        return false;
    caller->window -= CROFT_FRAME_OVERHEAD + size;
    caller->data_left -= size;
    send_frame(link, caller, CROFT_RECORD_DATA, size);
    return true;
}

/* Every stream could otherwise keep the room that a long request took. */
static void shrink(CroftBuffer *buffer)
{
    CroftBuffer kept = {0};

    if (buffer->capacity <= 2 * READ_SIZE)
        return;
    croft_buffer_append(&kept, buffer->data, buffer->size);
    croft_buffer_free(buffer);
    *buffer = kept;
}

/* Takes one step through the caller's input; false if there is none to take. */
static bool forward(Link *link, Caller *caller)
{
    CroftRecordType type;
    size_t size;

    if (caller->request_left > 0) {
        size = CROFT_MIN(caller->request_left, CROFT_FRAME_PAYLOAD_MAX);
        caller->request_left -= size;
        send_frame(link, caller,
                   caller->request_left > 0 ? CROFT_FRAME_REQUEST_PART : CROFT_RECORD_REQUEST,
                   size);
        if (caller->request_left == 0)
            shrink(&caller->in);
        return true;
    }
    if (caller->data_left > 0)
        return forward_data(link, caller);
    if (!peek_header(link, caller, &type, &size))
        return false;
    if (type == CROFT_RECORD_DATA) {
        croft_buffer_consume(&caller->in, CROFT_RECORD_HEADER_SIZE);
        caller->data_left = size;
        return true;
    }
    if (!take_whole(link, caller, type, size))
        return false;
    caller->input_ended |= type == CROFT_RECORD_EOF;
    send_frame(link, caller, type, size);
    return true;
}

static void flush(Link *link, Caller *caller)
{
    if (caller->out.size > 0) {
        ssize_t n =
            send(caller->fd, caller->out.data, caller->out.size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (n >= 0)
            croft_buffer_consume(&caller->out, n);
        else if (errno != EAGAIN && errno != EINTR)
            croft_caller_leave(link, caller);
    }
}

/* A record is shorter than its frame, so what is still queued never counts as delivered. */
static void give_credit(Link *link, Caller *caller)
{
    if (caller->uncredited < caller->out.size + CROFT_CREDIT_STEP)
        return;
    croft_frame_append_number(&link->channel.out, link->channel.epoch, CROFT_FRAME_CREDIT,
                              caller->stream, caller->uncredited - caller->out.size);
    caller->uncredited = caller->out.size;
}

int64_t croft_caller_advance(Link *link, Caller *caller)
{
    int64_t again = LINK_NEVER;

    if (caller->state == CALLER_ASKING)
        take_request(link, caller);
    if (caller->state == CALLER_ASKING && link->now >= caller->request_deadline)
        refuse(link, caller, "no request in time");
    if (caller->state == CALLER_ASKING)
        again = caller->request_deadline;
    if (caller->state == CALLER_STATUS)
        again = answer_status(link, caller);
    if (caller->state == CALLER_WAITING && caller->is_deferred)
        croft_visits_consider(link, caller);
    if (caller->state == CALLER_WAITING && !caller->is_deferred &&
        croft_channel_has_room(&link->channel)) {
        caller->stream = ++link->last_stream;
        caller->state = CALLER_OPEN;
    }
    while (caller->state == CALLER_OPEN && croft_channel_has_room(&link->channel) &&
           forward(link, caller))
        continue;
    if (caller->kind == KIND_LISTENER)
        croft_listener_drain(link, caller);
    else if (caller->kind != KIND_BARE && caller->kind != KIND_VISITS)
        flush(link, caller);
    else if (caller->kind == KIND_BARE && caller->state != CALLER_GONE)
        again = croft_bare_drain(link, caller);
    if (caller->timeout_at != 0 &&
        (caller->state == CALLER_WAITING || caller->state == CALLER_OPEN))
        again = check_timeout(link, caller);
    if (caller->state == CALLER_ENDING && caller->out.size == 0)
        caller->state = CALLER_GONE;
    if (caller->state == CALLER_OPEN && croft_channel_has_room(&link->channel))
        give_credit(link, caller);
    return again;
}
