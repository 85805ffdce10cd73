/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "link/stream.h"

#include <errno.h>
#include <sys/socket.h>

#include "link/caller.h"
#include "link/deferred.h"
#include "link/request.h"
#include "link/services.h"

#define EXIT_TIMED_OUT 124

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
        croft_caller_end(link, caller, croft_buffer_fields(&fields));
    } else {
        croft_caller_fail(link, caller, "interrupted", _("The sandbox did not answer in time"));
    }
    return link->now;
}

static bool forward_data(Link *link, Caller *caller)
{
    size_t size = CROFT_MIN(CROFT_MIN(caller->data_left, caller->in.size), CROFT_FRAME_PAYLOAD_MAX);

    if (size == 0 || caller->window < CROFT_FRAME_OVERHEAD + size)
        return false;
    caller->window -= CROFT_FRAME_OVERHEAD + size;
    caller->data_left -= size;
    croft_caller_forward(link, caller, CROFT_RECORD_DATA, size);
    return true;
}

/* Every stream could otherwise keep the room that a long request took. */
static void shrink(CroftBuffer *buffer)
{
    CroftBuffer kept = {0};

    if (buffer->capacity <= 2 * CALLER_READ_SIZE)
        return;
    croft_buffer_append(&kept, buffer->data, buffer->size);
    croft_buffer_free(buffer);
    *buffer = kept;
}

/* Takes one step through the caller's input; false if there is none to take. */
static bool forward_next(Link *link, Caller *caller)
{
    CroftRecordType type;
    size_t size;

    if (caller->request_left > 0) {
        size = CROFT_MIN(caller->request_left, CROFT_FRAME_PAYLOAD_MAX);
        caller->request_left -= size;
        croft_caller_forward(
            link, caller,
            caller->request_left > 0 ? CROFT_FRAME_REQUEST_PART : CROFT_RECORD_REQUEST, size);
        if (caller->request_left == 0)
            shrink(&caller->in);
        return true;
    }
    if (caller->data_left > 0)
        return forward_data(link, caller);
    if (!croft_caller_peek_header(link, caller, &type, &size))
        return false;
    if (type == CROFT_RECORD_DATA) {
        croft_buffer_consume(&caller->in, CROFT_RECORD_HEADER_SIZE);
        caller->data_left = size;
        return true;
    }
    if (!croft_caller_take_record(link, caller, type, size))
        return false;
    caller->input_ended |= type == CROFT_RECORD_EOF;
    croft_caller_forward(link, caller, type, size);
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

    if (caller->state == CALLER_REQUESTING)
        croft_caller_take_request(link, caller);
    if (caller->state == CALLER_REQUESTING && link->now >= caller->request_deadline)
        croft_caller_refuse(link, caller, "no request in time");
    if (caller->state == CALLER_REQUESTING)
        again = caller->request_deadline;
    if (caller->state == CALLER_STATUS)
        again = croft_caller_answer_status(link, caller);
    if (caller->state == CALLER_WAITING && caller->is_deferred)
        croft_deferred_advance(link, caller);
    if (caller->state == CALLER_WAITING && !caller->is_deferred &&
        croft_channel_has_room(&link->channel)) {
        caller->stream = ++link->last_stream;
        caller->state = CALLER_OPEN;
    }
    while (caller->state == CALLER_OPEN && croft_channel_has_room(&link->channel) &&
           forward_next(link, caller))
        continue;
    if (caller->kind == KIND_LISTENER)
        croft_listener_drain(link, caller);
    else if (caller->kind != KIND_RAW && caller->kind != KIND_HOSTED)
        flush(link, caller);
    else if (caller->kind == KIND_RAW && caller->state != CALLER_GONE)
        again = croft_raw_drain(link, caller);
    if (caller->timeout_at != 0 &&
        (caller->state == CALLER_WAITING || caller->state == CALLER_OPEN))
        again = check_timeout(link, caller);
    if (caller->state == CALLER_ENDING && caller->out.size == 0)
        caller->state = CALLER_GONE;
    if (caller->state == CALLER_OPEN && croft_channel_has_room(&link->channel))
        give_credit(link, caller);
    return again;
}
