/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A queue of bytes for the link and the agent, which do without GLib to stay small. */
#pragma once

#include "channel/record.h"

#define CROFT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CROFT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define CROFT_COUNT(array) (sizeof(array) / sizeof(array)[0])

/* All zeros is an empty buffer. Pointers into it hold until something is added. */
typedef struct {
    uint8_t *data; /* the first byte that is queued */
    size_t size;
    uint8_t *memory;
    size_t capacity;
} CroftBuffer;

/* A buffer that is freed with its scope. */
#define CROFT_AUTO_BUFFER(name) __attribute__((cleanup(croft_buffer_free))) CroftBuffer name = {0}

/* Like GLib's, these abort when there is no memory. The first zeroes. */
void *croft_allocate(size_t size) __attribute__((returns_nonnull));
void *croft_reallocate(void *memory, size_t size) __attribute__((returns_nonnull));

/* Room for @size more bytes. Add what was used to buffer->size. */
uint8_t *croft_buffer_reserve(CroftBuffer *buffer, size_t size) __attribute__((returns_nonnull));
void croft_buffer_append(CroftBuffer *buffer, const void *data, size_t size);
void croft_buffer_consume(CroftBuffer *buffer, size_t size);
void croft_buffer_free(CroftBuffer *buffer);

/* The contents with a NUL after them. */
char *croft_buffer_text(CroftBuffer *buffer);

void croft_buffer_add_field(CroftBuffer *buffer, const char *name, const char *value);
void croft_buffer_add_number(CroftBuffer *buffer, const char *name, int64_t value);
CroftFields croft_buffer_fields(const CroftBuffer *buffer);
