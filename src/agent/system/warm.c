/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/system/warm.h"

#include <stdlib.h>

#define TIMEOUT_MS 10000

/* Through a shell; then without one, last, as the likeliest to be timed. */
static const char *const scripts[] = {"echo; echo >&2; cat /dev/null", "true", "true"};

static void run(const char *script)
{
    CROFT_AUTO_BUFFER(request);

    croft_buffer_add_field(&request, "op", "exec");
    croft_buffer_add_field(&request, "arg", script);
    croft_buffer_add_number(&request, "shell", 1);
    croft_buffer_add_number(&request, "timeoutMs", TIMEOUT_MS);
    streams_receive(
        &(CroftFrame){CROFT_RECORD_REQUEST, STREAM_INTERNAL, request.data, request.size});
    streams_receive(&(CroftFrame){CROFT_RECORD_EOF, STREAM_INTERNAL});
    loop_again();
}

static void pump(Stream *stream)
{
    size_t *started = stream->data;

    if (stream_find(STREAM_INTERNAL) != NULL)
        return;
    if (*started < CROFT_COUNT(scripts))
        run(scripts[(*started)++]);
    else
        stream_end(stream, NULL);
}

static void release(Stream *stream)
{
    free(stream->data);
}

void warm_start(Stream *stream)
{
    static const StreamHandler handler = {.pump = pump, .release = release};

    stream->handler = &handler;
    stream->data = croft_allocate(sizeof(size_t));
}
