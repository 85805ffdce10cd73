/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/transport/stream.h"

#include <fcntl.h>
#include <stdlib.h>

#include "agent/transport/port.h"

/* Fewer switches between processes, for pipes that turn out to be busy. */
#define BUSY_PIPE_SIZE (1024 * 1024)
#define PAGE 4096

static const StreamHandler no_handler;
static Operation start_operation;
static Stream *streams;

void streams_init(Operation dispatch)
{
    start_operation = dispatch;
}

Stream *stream_find(uint32_t id)
{
    Stream *stream = streams;

    while (stream != NULL && stream->id != id)
        stream = stream->next;
    return stream;
}

static Stream *stream_new(uint32_t id)
{
    Stream *stream = croft_allocate(sizeof *stream);

    *stream = (Stream){streams, id, &no_handler, .window = CROFT_WINDOW};
    streams = stream;
    return stream;
}

static void stream_free(Stream *stream)
{
    Stream **link = &streams;

    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    if (stream->handler->release != NULL)
        stream->handler->release(stream);
    croft_buffer_free(&stream->input);
    free(stream);
}

static void start(Stream *stream)
{
    CROFT_AUTO_BUFFER(request);
    Failure failure;

    request = stream->input;
    stream->input = (CroftBuffer){0};
    stream->started = true;
    if (!start_operation(stream, croft_buffer_fields(&request), &failure))
        stream_fail(stream, &failure);
}

static void receive_request(Stream *stream, const CroftFrame *frame)
{
    if (stream->started)
        return;
    croft_buffer_append(&stream->input, frame->payload, frame->size);
    if (frame->type == CROFT_RECORD_REQUEST)
        start(stream);
}

static void receive_input(Stream *stream, const CroftFrame *frame)
{
    size_t taken = stream->input.size == 0 && stream->handler->take != NULL
                       ? stream->handler->take(stream, frame->payload, frame->size)
                       : 0;

    croft_buffer_append(&stream->input, frame->payload + taken, frame->size - taken);
}

void streams_receive(const CroftFrame *frame)
{
    Stream *stream = stream_find(frame->stream);

    if (frame->type == CROFT_RECORD_REQUEST || frame->type == CROFT_FRAME_REQUEST_PART) {
        receive_request(stream != NULL ? stream : stream_new(frame->stream), frame);
        return;
    }
    if (stream == NULL)
        return;

    switch (frame->type) {
    case CROFT_RECORD_DATA:
        stream->uncredited += CROFT_FRAME_OVERHEAD + frame->size;
        if (stream->input_wanted)
            receive_input(stream, frame);
        break;
    case CROFT_RECORD_EOF:
        stream->input_ended = true;
        break;
    case CROFT_RECORD_SIGNAL:
    case CROFT_RECORD_RESIZE:
        if (stream->handler->control != NULL)
            stream->handler->control(stream, frame->type,
                                     (CroftFields){frame->payload, frame->size});
        break;
    case CROFT_FRAME_CREDIT:
        stream->window += croft_get_u32(frame->payload);
        break;
    case CROFT_FRAME_RESET:
        stream_free(stream);
        break;
    default:
        break;
    }
}

void streams_pump(void)
{
    for (Stream *stream = streams, *next; stream != NULL; stream = next) {
        next = stream->next;
        if (stream->handler->pump != NULL)
            stream->handler->pump(stream);
    }
    for (Stream *stream = streams; stream != NULL; stream = stream->next) {
        if (stream->uncredited >= stream->input.size + CROFT_CREDIT_STEP) {
            port_send_number(CROFT_FRAME_CREDIT, stream->id,
                             stream->uncredited - stream->input.size);
            stream->uncredited = stream->input.size;
        }
    }
}

void streams_abandon(void)
{
    while (streams != NULL)
        stream_free(streams);
}

void streams_interrupt(const char *message)
{
    Failure failure;

    fail(&failure, "interrupted", "%s", message);
    for (Stream *stream = streams, *next; stream != NULL; stream = next) {
        next = stream->next;
        if (!stream->outlasts_commands)
            stream_fail(stream, &failure);
    }
}

bool stream_can_send(const Stream *stream)
{
    return stream->window >= CROFT_FRAME_MAX && port_has_room();
}

void stream_send(Stream *stream, CroftRecordType type, const void *payload, size_t size)
{
    stream->window -= CROFT_FRAME_OVERHEAD + size;
    port_send((CroftFrame){type, stream->id, payload, size});
}

void stream_finish_frame(Stream *stream, CroftRecordType type, size_t size)
{
    stream->window -= CROFT_FRAME_OVERHEAD + size;
    port_finish(type, stream->id, size);
}

static void widen_pipe(Watch *watch)
{
    if (!watch->is_busy_pipe)
        watch->is_busy_pipe = fcntl(watch->fd, F_SETPIPE_SZ, BUSY_PIPE_SIZE) > 0;
}

ssize_t stream_send_from(Stream *stream, CroftRecordType type, Watch *source, size_t limit)
{
    if (!source->readable || !stream_can_send(stream))
        return -1;
    if (source->is_busy_pipe) {
        /* In whole pages, since one that is split has to be copied. */
        size_t room = (stream->window - CROFT_FRAME_OVERHEAD) / PAGE * PAGE;
        size_t spliced = port_splice(type, stream->id, source, CROFT_MIN(limit, room));

        if (spliced > 0) {
            stream->window -= CROFT_FRAME_OVERHEAD + spliced;
            return spliced;
        }
    }

    ssize_t n = watch_read(source, port_begin(), CROFT_MIN(limit, CROFT_FRAME_PAYLOAD_MAX));
    if (n > 0)
        stream_finish_frame(stream, type, n);
    if (n == CROFT_FRAME_PAYLOAD_MAX)
        widen_pipe(source);
    return n;
}

bool stream_feed(Stream *stream, Watch *sink)
{
    while (stream->input.size > 0) {
        ssize_t n = watch_write(sink, stream->input.data, stream->input.size);

        if (n == 0)
            return false;
        if (n >= CROFT_FRAME_PAYLOAD_MAX)
            widen_pipe(sink);
        if (n < 0)
            stream->input_wanted = false;
        croft_buffer_consume(&stream->input, n < 0 ? stream->input.size : (size_t)n);
    }
    return stream->input_ended;
}

void stream_end(Stream *stream, const CroftBuffer *result)
{
    CroftFields fields = result != NULL ? croft_buffer_fields(result) : (CroftFields){0};

    port_send((CroftFrame){CROFT_RECORD_END, stream->id, fields.data, fields.size});
    stream_free(stream);
}

void failure_add_fields(const Failure *failure, CroftBuffer *fields)
{
    croft_buffer_add_field(fields, "error", failure->code);
    croft_buffer_add_field(fields, "message", failure->message);
}

void stream_fail(Stream *stream, const Failure *failure)
{
    CROFT_AUTO_BUFFER(fields);

    failure_add_fields(failure, &fields);
    stream_end(stream, &fields);
}
