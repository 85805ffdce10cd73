/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "link/channel.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/caller.h"

#define READ_SIZE CROFT_FRAME_BULK_PAYLOAD_MAX

/* What an honest guest may have had under way when its epoch ended. */
#define STALE_BYTES_MAX (16 * 1024 * 1024)
/* How long an agent that lost frame sync has to come back. A guest that boots has no limit. */
#define RECOVERY_TIMEOUT_MS 5000

static void greet(Link *link)
{
    Channel *channel = &link->channel;
    uint64_t random;

    if (getrandom(&random, sizeof random, 0) != sizeof random)
        abort();
    channel->state = CHANNEL_GREETING;
    channel->epoch = croft_epoch_from_random(random);
    croft_buffer_consume(&channel->out, channel->out.size);
    croft_greeting_append(&channel->out,
                          (CroftGreeting){CROFT_GREETING_HELLO, CROFT_CHANNEL_VERSION,
                                          channel->epoch, CROFT_LINK_REVISION});
}

static void detach(Link *link, const char *message)
{
    croft_callers_fail(link, CALLER_OPEN, "interrupted", message);
    croft_callers_fail(link, CALLER_WAITING, "interrupted", message);
    if (link->channel.state != CHANNEL_DETACHED)
        close(link->channel.fd);
    croft_buffer_free(&link->channel.in);
    croft_buffer_free(&link->channel.out);
    link->channel = (Channel){.fd = -1};
    link->jobs = 0;
}

static void lose_channel(Link *link)
{
    detach(link, _("The sandbox stopped or restarted"));
}

void croft_channel_attach(Link *link, int fd)
{
    detach(link, _("The connection to the sandbox was started afresh"));
    link->channel.fd = fd;
    link->channel.greeted_at = link->busy_at = link->now;
    link->channel.welcome_deadline = LINK_NEVER;
    greet(link);
}

static void recover(Link *link, const char *problem)
{
    char message[256];

    snprintf(message, sizeof message, _("The sandbox's agent restarted or broke down: it sent %s"),
             problem);
    croft_callers_fail(link, CALLER_OPEN, "interrupted", message);
    link->channel.skipped = 0;
    link->channel.welcome_deadline = link->now + RECOVERY_TIMEOUT_MS;
    greet(link);
}

static Caller *find_stream(Link *link, uint32_t stream)
{
    for (size_t i = 0; i < link->n_callers; i++) {
        if (link->callers[i]->state == CALLER_OPEN && link->callers[i]->stream == stream)
            return link->callers[i];
    }
    return NULL;
}

static const char *take_credit(Caller *caller, uint32_t credit)
{
    if (credit > CROFT_WINDOW - caller->window)
        return "credit for bytes that it never got";
    caller->window += credit;
    return NULL;
}

static const char *pass_on(Link *link, Caller *caller, const CroftFrame *frame)
{
    const char *problem = croft_record_check_payload(frame->type, frame->payload, frame->size);

    if (problem != NULL)
        return problem;
    if (frame->type == CROFT_RECORD_EOF && caller->kind != KIND_TUNNEL && caller->kind != KIND_RAW)
        return "a frame that only the host may send";
    if (frame->type != CROFT_RECORD_END && caller->output_ended)
        return "more after its EOF";
    caller->output_ended |= frame->type == CROFT_RECORD_EOF;
    if (frame->type == CROFT_RECORD_END) {
        caller->state = CALLER_ENDING;
    } else {
        caller->uncredited += CROFT_FRAME_OVERHEAD + frame->size;
        if (caller->uncredited > CROFT_WINDOW)
            return "more than its window allows";
    }
    if (caller->timeout_at != 0 && link->now >= caller->timeout_at)
        caller->late_bytes += CROFT_FRAME_OVERHEAD + frame->size;
    croft_caller_send(caller, frame->type, frame->payload, frame->size);
    return NULL;
}

/* Frames for a stream that we have reset may still be on their way, and are dropped. */
static const char *handle_frame(Link *link, const CroftFrame *frame)
{
    Caller *caller = find_stream(link, frame->stream);

    switch (frame->type) {
    case CROFT_FRAME_JOBS:
        link->jobs = croft_get_u32(frame->payload);
        return NULL;
    case CROFT_FRAME_CREDIT:
        return caller != NULL ? take_credit(caller, croft_get_u32(frame->payload)) : NULL;
    case CROFT_RECORD_DATA:
    case CROFT_RECORD_STDERR:
    case CROFT_RECORD_INFO:
    case CROFT_RECORD_EOF:
    case CROFT_RECORD_END:
        return caller != NULL ? pass_on(link, caller, frame) : NULL;
    default:
        return "a frame that only the host may send";
    }
}

static void await_welcome(Link *link)
{
    Channel *channel = &link->channel;
    size_t before = channel->in.size;
    CroftGreeting greeting;
    bool started = false;

    while (channel->state != CHANNEL_READY && croft_greeting_take(&channel->in, &greeting)) {
        if (greeting.kind == CROFT_GREETING_STARTED) {
            started = true;
        } else if (greeting.kind == CROFT_GREETING_WELCOME && greeting.epoch == channel->epoch) {
            bool understood = greeting.version == CROFT_CHANNEL_VERSION;

            /* An agent that answers after it started has missed nothing. */
            started = false;
            channel->state = understood ? CHANNEL_READY : CHANNEL_REFUSED;
            channel->agent_version = greeting.version;
            link->jobs = greeting.jobs;
        }
    }
    channel->skipped += before - channel->in.size;
    if (started)
        greet(link);
}

void croft_channel_read(Link *link)
{
    Channel *channel = &link->channel;
    ssize_t n =
        recv(channel->fd, croft_buffer_reserve(&channel->in, READ_SIZE), READ_SIZE, MSG_DONTWAIT);

    if (n <= 0) {
        if (n == 0 || (errno != EAGAIN && errno != EINTR))
            lose_channel(link);
        return;
    }
    channel->in.size += n;
    if (channel->state != CHANNEL_READY)
        await_welcome(link);
    if (channel->state != CHANNEL_READY)
        return;

    const char *problem = NULL;
    CroftFrame frame;
    while (problem == NULL && croft_frame_take(&channel->in, channel->epoch,
                                               CROFT_FRAME_BULK_PAYLOAD_MAX, &frame, &problem))
        problem = handle_frame(link, &frame);
    if (problem != NULL) {
        recover(link, problem);
        await_welcome(link);
    }
}

void croft_channel_write(Link *link)
{
    Channel *channel = &link->channel;

    if (channel->out.size == 0)
        return;
    ssize_t n =
        send(channel->fd, channel->out.data, channel->out.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (n >= 0)
        croft_buffer_consume(&channel->out, n);
    else if (errno != EAGAIN && errno != EINTR)
        /* The guest's last frames may still be unread; reading will find the end. */
        croft_buffer_consume(&channel->out, channel->out.size);
}

int64_t croft_channel_check_waiting(Link *link)
{
    const Channel *channel = &link->channel;
    char message[256];

    if (channel->state == CHANNEL_REFUSED) {
        snprintf(message, sizeof message,
                 _("The sandbox's agent speaks version %u of the channel, and this host %d: "
                   "reboot the sandbox"),
                 channel->agent_version, CROFT_CHANNEL_VERSION);
        croft_callers_fail(link, CALLER_WAITING, "unavailable", message);
    } else if (channel->state == CHANNEL_GREETING) {
        if (channel->skipped <= STALE_BYTES_MAX && link->now < channel->welcome_deadline)
            return channel->welcome_deadline;
        croft_callers_fail(link, CALLER_WAITING, "unavailable",
                           _("The sandbox sends garbage in place of its agent's answer: "
                             "reboot the sandbox"));
    }
    return LINK_NEVER;
}
