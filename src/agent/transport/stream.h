/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The records between one operation and its caller, with flow control. */
#pragma once

#include "agent/base/failure.h"
#include "agent/base/loop.h"
#include "channel/frame.h"

/* The link has no stream of this number, and drops what is sent on it. */
#define STREAM_INTERNAL 0

typedef struct Stream Stream;

/* Each is optional. */
typedef struct {
    /* Called on every iteration of the loop. It may end its own stream, and no other. */
    void (*pump)(Stream *stream);
    /* SIGNAL and RESIZE. */
    void (*control)(Stream *stream, CroftRecordType type, CroftFields fields);
    /* The stream is about to be freed, because it ended or because the caller left. */
    void (*release)(Stream *stream);
    /* Is offered input as it arrives, to save a copy. Returns how much it took. */
    size_t (*take)(Stream *stream, const uint8_t *data, size_t size);
} StreamHandler;

struct Stream {
    Stream *next;
    uint32_t id;
    const StreamHandler *handler;
    void *data;
    bool started;
    CroftBuffer input; /* the request until it has started, then the caller's DATA */
    bool input_ended;
    bool input_wanted;
    bool outlasts_commands; /* they may need it while they exit */
    size_t window, uncredited;
};

/* An operation ends its stream or gives it a handler; if it returns false, it does neither. */
typedef bool (*Operation)(Stream *stream, CroftFields request, Failure *failure);

/* @dispatch starts the operation that a request names. */
void streams_init(Operation dispatch);
void streams_receive(const CroftFrame *frame);
void streams_pump(void);
void streams_abandon(void);
/* All but those that outlast commands. */
void streams_interrupt(const char *message);
Stream *stream_find(uint32_t id);

/* Whether a frame of any size may be sent now. */
bool stream_can_send(const Stream *stream);
void stream_send(Stream *stream, CroftRecordType type, const void *payload, size_t size);

/* Sends what port_begin() was filled with. */
void stream_finish_frame(Stream *stream, CroftRecordType type, size_t size);

/* Sends up to @limit bytes that @source has now, if the stream can. Returns as watch_read(). */
ssize_t stream_send_from(Stream *stream, CroftRecordType type, Watch *source, size_t limit);

/* Writes input to @sink, and drops it once that fails. True when the input is complete and gone. */
bool stream_feed(Stream *stream, Watch *sink);

/* These free the stream. @result may be NULL. */
void stream_end(Stream *stream, const CroftBuffer *result);
void stream_fail(Stream *stream, const Failure *failure);

void failure_add_fields(const Failure *failure, CroftBuffer *fields);
