/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The frames between the link and the agent; docs/channel.md has the layout.
 *
 * Either side may find the other in the middle of a frame. So a greeting follows a frame's worth
 * of zeros, and each frame ends with a part of the epoch, which has no zero byte: the zeros
 * complete the cut frame, its trailer shows that it is invalid, and the reader looks for the
 * greeting. Nobody has to scan or escape the users' bytes.
 */
#pragma once

#include "channel/buffer.h"

#define CROFT_CHANNEL_VERSION 1
/* Sent in each hello. The agent of 0.1.0 refuses connections unless it is at least 1. */
#define CROFT_LINK_REVISION 1

/* The most that the guest's kernel takes in one write. */
#define CROFT_FRAME_MAX 32768
#define CROFT_FRAME_HEADER_SIZE 8
#define CROFT_FRAME_OVERHEAD (CROFT_FRAME_HEADER_SIZE + 4)
#define CROFT_FRAME_PAYLOAD_MAX (CROFT_FRAME_MAX - CROFT_FRAME_OVERHEAD)
/* The agent can splice more at once, so its output may come in longer frames. */
#define CROFT_FRAME_BULK_PAYLOAD_MAX (128 * 1024)
#define CROFT_GREETING_SIZE 20

/* Bytes of whole frames that may be under way in each direction of a stream. */
#define CROFT_WINDOW (512 * 1024)
#define CROFT_CREDIT_STEP (CROFT_WINDOW / 4)

/* A frame's type is one of these, or that of the record it carries. */
enum {
    CROFT_FRAME_REQUEST_PART = 32, /* all but the last piece of a long request */
    CROFT_FRAME_CREDIT,
    CROFT_FRAME_RESET,
    CROFT_FRAME_JOBS,
};

typedef struct {
    unsigned type;
    uint32_t stream;
    const uint8_t *payload;
    size_t size;
} CroftFrame;

typedef enum {
    CROFT_GREETING_HELLO = 'H',   /* the link starts an epoch */
    CROFT_GREETING_WELCOME = 'W', /* the agent has joined it */
    CROFT_GREETING_STARTED = 'S', /* the agent is new, and may have missed a HELLO */
} CroftGreetingKind;

typedef struct {
    unsigned kind;
    unsigned version;
    uint64_t epoch;
    uint32_t jobs; /* in a hello, CROFT_LINK_REVISION */
} CroftGreeting;

uint64_t croft_epoch_from_random(uint64_t random);

void croft_frame_write_ends(uint8_t *header, uint8_t *trailer, uint64_t epoch, CroftFrame frame);

/* Write up to CROFT_FRAME_PAYLOAD_MAX bytes where the first points; the second queues them. */
uint8_t *croft_frame_begin(CroftBuffer *out);
void croft_frame_finish(CroftBuffer *out, uint64_t epoch, unsigned type, uint32_t stream,
                        size_t size);
void croft_frame_append(CroftBuffer *out, uint64_t epoch, CroftFrame frame);
void croft_frame_append_number(CroftBuffer *out, uint64_t epoch, unsigned type, uint32_t stream,
                               uint32_t number);

/*
 * False when more bytes are needed or, with @problem set, when @in does not start with a frame.
 * @limit is the sender's longest payload.
 */
bool croft_frame_take(CroftBuffer *in, uint64_t epoch, size_t limit, CroftFrame *frame,
                      const char **problem);

void croft_greeting_append(CroftBuffer *out, CroftGreeting greeting);

/* Drops all that comes before the next greeting. False when more bytes are needed. */
bool croft_greeting_take(CroftBuffer *in, CroftGreeting *greeting);
