/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "link/caller.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define FIRST_READ_SIZE 4096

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
    if (caller->kind != KIND_RAW)
        croft_buffer_append(&caller->out, header, sizeof header);
    if (caller->kind != KIND_RAW || type == CROFT_RECORD_DATA)
        croft_buffer_append(&caller->out, payload, size);
    /* On a failure the queue is dropped, or a service that does not read would stay connected. */
    else if (type == CROFT_RECORD_END && size > 0)
        croft_buffer_consume(&caller->out, caller->out.size);
}

void croft_caller_forward(Link *link, Caller *caller, unsigned type, size_t size)
{
    croft_frame_append(&link->channel.out, link->channel.epoch,
                       (CroftFrame){type, caller->stream, caller->in.data, size});
    croft_buffer_consume(&caller->in, size);
}

static void close_stream(Link *link, Caller *caller, CallerState next)
{
    if (caller->state == CALLER_OPEN)
        croft_caller_forward(link, caller, CROFT_FRAME_RESET, 0);
    caller->state = next;
}

void croft_caller_leave(Link *link, Caller *caller)
{
    close_stream(link, caller, CALLER_GONE);
}

void croft_caller_end(Link *link, Caller *caller, CroftFields result)
{
    croft_caller_send(caller, CROFT_RECORD_END, result.data, result.size);
    close_stream(link, caller, CALLER_ENDING);
}

void croft_caller_fail(Link *link, Caller *caller, const char *code, const char *message)
{
    CROFT_AUTO_BUFFER(fields);

    croft_buffer_add_field(&fields, "error", code);
    croft_buffer_add_field(&fields, "message", message);
    croft_caller_end(link, caller, croft_buffer_fields(&fields));
}

void croft_callers_fail(Link *link, CallerState state, const char *code, const char *message)
{
    for (size_t i = 0; i < link->n_callers; i++) {
        if (link->callers[i]->state == state)
            croft_caller_fail(link, link->callers[i], code, message);
    }
}

void croft_caller_refuse(Link *link, Caller *caller, const char *problem)
{
    char message[256];

    snprintf(message, sizeof message, _("The link was sent %s"), problem);
    croft_caller_fail(link, caller, "invalid_request", message);
}

bool croft_caller_wants_input(const Caller *caller)
{
    return caller->state == CALLER_REQUESTING ||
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
    size_t size = caller->in.memory == NULL ? FIRST_READ_SIZE : CALLER_READ_SIZE;
    struct iovec room = {croft_buffer_reserve(&caller->in, size), size};
    struct msghdr message = {.msg_iov = &room, .msg_iovlen = 1};

    if (caller->state == CALLER_REQUESTING) {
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

bool croft_caller_peek_header(Link *link, Caller *caller, CroftRecordType *type, size_t *size)
{
    if (caller->in.size < CROFT_RECORD_HEADER_SIZE)
        return false;

    const char *problem = croft_record_header_read(caller->in.data, type, size);
    bool expected = caller->state == CALLER_REQUESTING;
    if (problem == NULL && expected)
        expected = *type == CROFT_RECORD_REQUEST;
    else if (problem == NULL)
        expected =
            *type == CROFT_RECORD_SIGNAL || *type == CROFT_RECORD_RESIZE ||
            ((*type == CROFT_RECORD_DATA || *type == CROFT_RECORD_EOF) && !caller->input_ended);
    if (problem == NULL && !expected)
        problem = "an unexpected record";
    if (problem != NULL)
        croft_caller_refuse(link, caller, problem);
    return problem == NULL;
}

bool croft_caller_take_record(Link *link, Caller *caller, CroftRecordType type, size_t size)
{
    if (caller->in.size - CROFT_RECORD_HEADER_SIZE < size)
        return false;
    croft_buffer_consume(&caller->in, CROFT_RECORD_HEADER_SIZE);

    const char *problem = croft_record_check_payload(type, caller->in.data, size);
    if (problem != NULL)
        croft_caller_refuse(link, caller, problem);
    return problem == NULL;
}

Caller *croft_own_caller_new(Link *link, CallerKind kind, const CroftHostService *service, int fd)
{
    Caller *caller = croft_caller_new(fd, link->now);

    caller->kind = kind;
    caller->service = service;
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
