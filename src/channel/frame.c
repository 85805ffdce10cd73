/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "channel/frame.h"

#include <string.h>

static const uint8_t magic[] = {0xc7, 'C', 'R', 'O', 'F', 'T'};

uint64_t croft_epoch_from_random(uint64_t random)
{
    return random | 0x0101010101010101;
}

uint8_t *croft_frame_begin(CroftBuffer *out)
{
    return croft_buffer_reserve(out, CROFT_FRAME_MAX) + CROFT_FRAME_HEADER_SIZE;
}

void croft_frame_finish(CroftBuffer *out, uint64_t epoch, unsigned type, uint32_t stream,
                        size_t size)
{
    uint8_t *header = out->data + out->size;

    croft_put_u32(header, type | size << 8);
    croft_put_u32(header + 4, stream);
    croft_put_u32(header + CROFT_FRAME_HEADER_SIZE + size, (uint32_t)epoch);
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
    if (size > CROFT_FRAME_PAYLOAD_MAX)
        return "a frame that is too long";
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

bool croft_frame_take(CroftBuffer *in, uint64_t epoch, CroftFrame *frame, const char **problem)
{
    *problem = NULL;
    if (in->size < CROFT_FRAME_HEADER_SIZE)
        return false;

    unsigned type = in->data[0];
    size_t size = croft_get_u32(in->data) >> 8;
    *problem = check_header(type, size);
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

void croft_greeting_append(CroftBuffer *out, CroftGreeting greeting)
{
    /* Whoever awaits a WELCOME reads no frames, so it only has a cut greeting to get over. */
    size_t zeros = greeting.kind == CROFT_GREETING_WELCOME ? CROFT_GREETING_SIZE : CROFT_FRAME_MAX;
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
