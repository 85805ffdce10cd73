/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "channel/record.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void croft_put_u32(uint8_t *out, uint32_t value)
{
    for (int i = 0; i < 4; i++)
        out[i] = (uint8_t)(value >> (8 * i));
}

uint32_t croft_get_u32(const uint8_t *in)
{
    return in[0] | (uint32_t)in[1] << 8 | (uint32_t)in[2] << 16 | (uint32_t)in[3] << 24;
}

void croft_record_header_write(uint8_t *header, CroftRecordType type, size_t size)
{
    header[0] = CROFT_RECORD_VERSION;
    header[1] = type;
    header[2] = header[3] = 0;
    croft_put_u32(header + 4, size);
}

const char *croft_record_check_size(unsigned type, size_t size)
{
    size_t limit = CROFT_RECORD_PAYLOAD_MAX;

    if (type < CROFT_RECORD_REQUEST || type > CROFT_RECORD_END)
        return "a record of an unknown type";
    if (type == CROFT_RECORD_REQUEST)
        limit = CROFT_RECORD_REQUEST_MAX;
    else if (type == CROFT_RECORD_SIGNAL || type == CROFT_RECORD_RESIZE)
        limit = CROFT_RECORD_CONTROL_MAX;
    else if (type == CROFT_RECORD_ACCEPTED || type == CROFT_RECORD_EOF)
        limit = 0;
    return size > limit ? "a record that is too long" : NULL;
}

const char *croft_record_header_read(const uint8_t *header, CroftRecordType *type, size_t *size)
{
    if (header[0] != CROFT_RECORD_VERSION || header[2] != 0 || header[3] != 0)
        return "a record of an unknown version";
    *type = header[1];
    *size = croft_get_u32(header + 4);
    return croft_record_check_size(header[1], *size);
}

const char *croft_record_check_payload(CroftRecordType type, const uint8_t *payload, size_t size)
{
    CroftFields rest = {payload, size};
    CroftField field;

    if (type == CROFT_RECORD_DATA || type == CROFT_RECORD_STDERR)
        return NULL;
    while (croft_fields_next(&rest, &field))
        continue;
    return rest.size > 0 ? "malformed fields" : NULL;
}

size_t croft_field_size(const char *name, size_t value_size)
{
    return strlen(name) + 1 + 4 + value_size + 1;
}

void croft_field_write(uint8_t *out, const char *name, const void *value, size_t value_size)
{
    out = mempcpy(out, name, strlen(name) + 1);
    croft_put_u32(out, value_size);
    if (value_size > 0)
        memcpy(out + 4, value, value_size);
    out[4 + value_size] = '\0';
}

static bool is_name_byte(uint8_t c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

bool croft_fields_next(CroftFields *rest, CroftField *field)
{
    const uint8_t *data = rest->data;
    size_t length = 0;

    while (length < rest->size && length < CROFT_FIELD_NAME_MAX && is_name_byte(data[length]))
        length++;
    size_t start = length + 1 + 4;
    if (length == 0 || start >= rest->size || data[length] != '\0')
        return false;

    size_t size = croft_get_u32(data + length + 1);
    if (size >= rest->size - start || data[start + size] != '\0')
        return false;

    *field = (CroftField){(const char *)data, (const char *)data + start, size};
    rest->data += start + size + 1;
    rest->size -= start + size + 1;
    return true;
}

bool croft_fields_next_named(CroftFields *rest, const char *name, CroftField *field)
{
    while (croft_fields_next(rest, field)) {
        if (strcmp(field->name, name) == 0)
            return true;
    }
    return false;
}

const char *croft_fields_get(CroftFields fields, const char *name)
{
    CroftField field;

    if (!croft_fields_next_named(&fields, name, &field) || strlen(field.value) != field.size)
        return NULL;
    return field.value;
}

int64_t croft_fields_get_number(CroftFields fields, const char *name, int64_t fallback)
{
    const char *text = croft_fields_get(fields, name);
    char *end;

    if (text == NULL)
        return fallback;
    const char *digits = text + (text[0] == '-');
    if (*digits < '0' || *digits > '9')
        return fallback;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    return errno == 0 && *end == '\0' ? number : fallback;
}

bool croft_fields_get_flag(CroftFields fields, const char *name)
{
    return croft_fields_get_number(fields, name, 0) == 1;
}
