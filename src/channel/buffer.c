/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "channel/buffer.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 256

void *croft_reallocate(void *memory, size_t size)
{
    void *moved = realloc(memory, CROFT_MAX(size, 1));

    if (moved == NULL)
        abort();
    return moved;
}

void *croft_allocate(size_t size)
{
    return memset(croft_reallocate(NULL, size), 0, size);
}

uint8_t *croft_buffer_reserve(CroftBuffer *buffer, size_t size)
{
    size_t skipped = buffer->memory != NULL ? buffer->data - buffer->memory : 0;
    size_t needed = buffer->size + size;

    if (buffer->memory != NULL && skipped + needed <= buffer->capacity)
        return buffer->data + buffer->size;

    if (skipped > 0)
        memmove(buffer->memory, buffer->data, buffer->size);
    /* With room to spare, or a queue that stays nearly full would be moved at every call. */
    size_t wanted = CROFT_MAX(needed + buffer->size / 2, FIRST_CAPACITY);
    if (buffer->memory == NULL || wanted > buffer->capacity) {
        buffer->memory = croft_reallocate(buffer->memory, wanted);
        buffer->capacity = wanted;
    }
    buffer->data = buffer->memory;
    return buffer->data + buffer->size;
}

void croft_buffer_append(CroftBuffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(croft_buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void croft_buffer_consume(CroftBuffer *buffer, size_t size)
{
    buffer->size -= size;
    buffer->data = buffer->size > 0 ? buffer->data + size : buffer->memory;
}

void croft_buffer_free(CroftBuffer *buffer)
{
    free(buffer->memory);
    *buffer = (CroftBuffer){0};
}

char *croft_buffer_text(CroftBuffer *buffer)
{
    *croft_buffer_reserve(buffer, 1) = '\0';
    return (char *)buffer->data;
}

void croft_buffer_add_field(CroftBuffer *buffer, const char *name, const char *value)
{
    size_t length = strlen(value);
    size_t size = croft_field_size(name, length);

    croft_field_write(croft_buffer_reserve(buffer, size), name, value, length);
    buffer->size += size;
}

void croft_buffer_add_number(CroftBuffer *buffer, const char *name, int64_t value)
{
    char text[24] = "";
    char *digit = text + sizeof text - 1;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;

    do
        *--digit = '0' + rest % 10;
    while ((rest /= 10) > 0);
    if (value < 0)
        *--digit = '-';
    croft_buffer_add_field(buffer, name, digit);
}

CroftFields croft_buffer_fields(const CroftBuffer *buffer)
{
    return (CroftFields){buffer->data, buffer->size};
}
