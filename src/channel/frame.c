/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "channel/frame.h"

#include <string.h>

static const uint8_t magic[] = {0xc7, 'C', 'R', 'O', 'F', 'T'};

uint64_t croft_epoch_from_random(uint64_t random)
{
    return random | 0x0101010101010101;
}

void croft_frame_write_ends(uint8_t *header, uint8_t *trailer, uint64_t epoch, CroftFrame frame)
{
    croft_put_u32(header, frame.type | frame.size << 8);
    croft_put_u32(header + 4, frame.stream);
    croft_put_u32(trailer, (uint32_t)epoch);
}

uint8_t *croft_frame_begin(CroftBuffer *out)
{
    return croft_buffer_reserve(out, CROFT_FRAME_MAX) + CROFT_FRAME_HEADER_SIZE;
}

void croft_frame_finish(CroftBuffer *out, uint64_t epoch, unsigned type, uint32_t stream,
                        size_t size)
{
    uint8_t *header = out->data + out->size;

    croft_frame_write_ends(header, header + CROFT_FRAME_HEADER_SIZE + size, epoch,
                           (CroftFrame){type, stream, .size = size});
    out->size += CROFT_FRAME_OVERHEAD + size;
}

void croft_frame_append(CroftBuffer *out, uint64_t epoch, CroftFrame frame)
{
    uint8_t *header = croft_buffer_reserve(out, CROFT_FRAME_OVERHEAD + frame.size);

    if (frame.size > 0)
        memcpy(header + CROFT_FRAME_HEADER_SIZE, frame.payload, frame.size);
    croft_frame_finish(out, epoch, frame.type, frame.stream, frame.size);
}

void croft_frame_append_number(CroftBuffer *out, uint64_t epoch, unsigned type, uint32_t stream,
                               uint32_t number)
{
    uint8_t payload[4];

    croft_put_u32(payload, number);
    croft_frame_append(out, epoch, (CroftFrame){type, stream, payload, sizeof payload});
}

static const char *check_header(unsigned type, size_t size)
{
    switch (type) {
    case CROFT_FRAME_REQUEST_PART:
        return NULL;
    case CROFT_FRAME_CREDIT:
    case CROFT_FRAME_JOBS:
        return size == 4 ? NULL : "a frame of the wrong length";
    case CROFT_FRAME_RESET:
        return size == 0 ? NULL : "a frame of the wrong length";
    default:
        return croft_record_check_size(type, size);
    }
}

bool croft_frame_take(CroftBuffer *in, uint64_t epoch, size_t limit, CroftFrame *frame,
                      const char **problem)
{
    *problem = NULL;
    if (in->size < CROFT_FRAME_HEADER_SIZE)
        return false;

    unsigned type = in->data[0];
    size_t size = croft_get_u32(in->data) >> 8;
    *problem = size > limit ? "a frame that is too long" : check_header(type, size);
    if (*problem != NULL || in->size < CROFT_FRAME_OVERHEAD + size)
        return false;

    const uint8_t *payload = in->data + CROFT_FRAME_HEADER_SIZE;
    if (croft_get_u32(payload + size) != (uint32_t)epoch) {
        *problem = "a frame that was cut short";
        return false;
    }
    *frame = (CroftFrame){type, croft_get_u32(in->data + 4), payload, size};
    croft_buffer_consume(in, CROFT_FRAME_OVERHEAD + size);
    return true;
}

static size_t count_zeros(CroftGreetingKind kind)
{
    if (kind == CROFT_GREETING_HELLO)
        return CROFT_FRAME_MAX;
    if (kind == CROFT_GREETING_STARTED)
        return CROFT_FRAME_BULK_PAYLOAD_MAX + CROFT_FRAME_OVERHEAD;
    /* Whoever awaits a WELCOME reads no frames, so it only has a cut greeting to get over. */
    return CROFT_GREETING_SIZE;
}

void croft_greeting_append(CroftBuffer *out, CroftGreeting greeting)
{
    size_t zeros = count_zeros(greeting.kind);
    uint8_t *at = croft_buffer_reserve(out, zeros + CROFT_GREETING_SIZE);

    memset(at, 0, zeros);
    at = mempcpy(at + zeros, magic, sizeof magic);
    at[0] = greeting.kind;
    at[1] = greeting.version;
    croft_put_u32(at + 2, greeting.jobs);
    croft_put_u32(at + 6, (uint32_t)greeting.epoch);
    croft_put_u32(at + 10, greeting.epoch >> 32);
    out->size += zeros + CROFT_GREETING_SIZE;
}

bool croft_greeting_take(CroftBuffer *in, CroftGreeting *greeting)
{
    while (in->size >= CROFT_GREETING_SIZE) {
        const uint8_t *found = memchr(in->data, magic[0], in->size);

        if (found != in->data) {
            croft_buffer_consume(in, found != NULL ? (size_t)(found - in->data) : in->size);
        } else if (memcmp(found, magic, sizeof magic) != 0) {
            croft_buffer_consume(in, 1);
        } else {
            const uint8_t *at = found + sizeof magic;
            uint64_t epoch = croft_get_u32(at + 6) | (uint64_t)croft_get_u32(at + 10) << 32;

            *greeting = (CroftGreeting){at[0], at[1], epoch, croft_get_u32(at + 2)};
            croft_buffer_consume(in, CROFT_GREETING_SIZE);
            return true;
        }
    }
    return false;
}
