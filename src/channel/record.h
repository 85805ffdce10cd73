/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The records and fields of docs/channel.md, in plain C so that the agent can share them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CROFT_RECORD_VERSION 1
#define CROFT_RECORD_HEADER_SIZE 8

/* The largest payloads. A request holds a whole argument list and environment. */
#define CROFT_RECORD_PAYLOAD_MAX (256 * 1024)
#define CROFT_RECORD_REQUEST_MAX (4 * 1024 * 1024)
#define CROFT_RECORD_CONTROL_MAX 256 /* SIGNAL and RESIZE */
#define CROFT_FIELD_NAME_MAX 32

typedef enum {
    CROFT_RECORD_REQUEST = 1,
    CROFT_RECORD_ACCEPTED,
    CROFT_RECORD_DATA,
    CROFT_RECORD_STDERR,
    CROFT_RECORD_INFO,
    CROFT_RECORD_EOF,
    CROFT_RECORD_SIGNAL,
    CROFT_RECORD_RESIZE,
    CROFT_RECORD_END,
} CroftRecordType;

/* Borrowed bytes that hold fields. */
typedef struct {
    const uint8_t *data;
    size_t size;
} CroftFields;

/* Both strings end with a NUL; the value may also hold some. */
typedef struct {
    const char *name;
    const char *value;
    size_t size;
} CroftField;

void croft_put_u32(uint8_t *out, uint32_t value);
uint32_t croft_get_u32(const uint8_t *in);

void croft_record_header_write(uint8_t *header, CroftRecordType type, size_t size);

/* These three return NULL, or what is wrong in a few words. */
const char *croft_record_header_read(const uint8_t *header, CroftRecordType *type, size_t *size);
const char *croft_record_check_size(unsigned type, size_t size);
const char *croft_record_check_payload(CroftRecordType type, const uint8_t *payload, size_t size);

size_t croft_field_size(const char *name, size_t value_size);
void croft_field_write(uint8_t *out, const char *name, const void *value, size_t value_size);

/* Takes the first field off @rest. False at the end, and at anything malformed. */
bool croft_fields_next(CroftFields *rest, CroftField *field);

/* The same, skipping fields of other names. */
bool croft_fields_next_named(CroftFields *rest, const char *name, CroftField *field);

/* The first value of that name; NULL if there is none, or it holds a NUL. Not always UTF-8. */
const char *croft_fields_get(CroftFields fields, const char *name);

/* @fallback if the field is absent or is not a decimal number. */
int64_t croft_fields_get_number(CroftFields fields, const char *name, int64_t fallback);
bool croft_fields_get_flag(CroftFields fields, const char *name);
