/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/measure.h"

#include <gio/gio.h>

/* As in the specification, for all kinds of container together. */
#define DEPTH_MAX 64
#define SERIAL_OFFSET 8

typedef struct {
    const guint8 *bytes;
    gsize at, size;
    gsize values;
} Reader;

/* Pads to @alignment, and returns the next @count bytes or NULL. */
static const guint8 *take(Reader *reader, gsize alignment, gsize count)
{
    gsize start = (reader->at + alignment - 1) / alignment * alignment;

    if (start > reader->size || count > reader->size - start)
        return NULL;
    reader->at = start + count;
    return reader->bytes + start;
}

static gboolean take_number(Reader *reader, guint32 *number)
{
    const guint8 *bytes = take(reader, sizeof *number, sizeof *number);

    if (bytes == NULL)
        return FALSE;
    memcpy(number, bytes, sizeof *number);
    *number = reader->bytes[0] == 'l' ? GUINT32_FROM_LE(*number) : GUINT32_FROM_BE(*number);
    return TRUE;
}

/* @type is s, o or g. */
static const char *take_text(Reader *reader, char type)
{
    const guint8 *bytes = NULL;
    guint32 length = 0;

    if (type == 'g' && (bytes = take(reader, 1, 1)) != NULL)
        length = *bytes;
    else if (type == 'g' || !take_number(reader, &length))
        return NULL;
    bytes = take(reader, 1, (gsize)length + 1);
    return bytes != NULL && bytes[length] == '\0' ? (const char *)bytes : NULL;
}

/* For a number it is also the size. */
static gsize alignment_of(char type)
{
    if (strchr("ygv", type) != NULL)
        return 1;
    if (strchr("nq", type) != NULL)
        return 2;
    return strchr("xtd({", type) != NULL ? 8 : 4;
}

/* Each returns what follows the value's type in its signature, or NULL. */
static const char *skip_value(Reader *reader, const char *type, guint depth);

static const char *skip_array(Reader *reader, const char *item, guint depth)
{
    const char *rest;
    guint32 length;

    if (!g_variant_type_string_scan(item, NULL, &rest) || !take_number(reader, &length) ||
        take(reader, alignment_of(*item), length) == NULL)
        return NULL;
    if (*item == 'y')
        return rest;

    gsize end = reader->at;
    for (reader->at -= length; reader->at < end;) {
        if (skip_value(reader, item, depth) == NULL)
            return NULL;
    }
    return rest;
}

static const char *skip_members(Reader *reader, const char *type, char end, guint depth)
{
    while (type != NULL && *type != end)
        type = skip_value(reader, type, depth);
    return type != NULL ? type + 1 : NULL;
}

static const char *skip_value(Reader *reader, const char *type, guint depth)
{
    reader->values += *type == '{' ? CROFT_BUS_ENTRY_VALUES : 1;
    if (reader->values > CROFT_BUS_VALUES_MAX || depth++ > DEPTH_MAX || *type == '\0')
        return NULL;
    if (*type == 'a')
        return skip_array(reader, type + 1, depth);
    if (*type == '(' || *type == '{')
        return take(reader, alignment_of(*type), 0) != NULL
                   ? skip_members(reader, type + 1, *type == '(' ? ')' : '}', depth)
                   : NULL;

    gboolean is_read = FALSE;
    if (*type == 'v')
        is_read = skip_members(reader, take_text(reader, 'g'), '\0', depth) != NULL;
    else if (strchr("sog", *type) != NULL)
        is_read = take_text(reader, *type) != NULL;
    else if (strchr("ybnqiuxtdh", *type) != NULL)
        is_read = take(reader, alignment_of(*type), alignment_of(*type)) != NULL;
    return is_read ? type + 1 : NULL;
}

static gboolean read_field(Reader *reader, const char **sender, const char **signature)
{
    const guint8 *code = take(reader, alignment_of('('), 1);
    const char *type = code != NULL ? take_text(reader, 'g') : NULL;

    if (type == NULL)
        return FALSE;
    if (*code == G_DBUS_MESSAGE_HEADER_FIELD_SENDER && g_str_equal(type, "s"))
        return (*sender = take_text(reader, 's')) != NULL;
    if (*code == G_DBUS_MESSAGE_HEADER_FIELD_SIGNATURE && g_str_equal(type, "g"))
        return (*signature = take_text(reader, 'g')) != NULL;
    return skip_members(reader, type, '\0', 0) != NULL;
}

gboolean croft_bus_measure(const guint8 *message, gsize size, CroftBusMeasure *measure)
{
    Reader reader = {message, SERIAL_OFFSET, size};
    const char *signature = "";
    guint32 fields_length;

    *measure = (CroftBusMeasure){0};
    if (!take_number(&reader, &measure->serial) || !take_number(&reader, &fields_length))
        return FALSE;

    gboolean is_read = TRUE;
    while (is_read && reader.at - CROFT_BUS_PREFIX_BYTES < fields_length)
        is_read = read_field(&reader, &measure->sender, &signature);
    is_read = is_read && take(&reader, alignment_of('('), 0) != NULL &&
              skip_members(&reader, signature, '\0', 0) != NULL;
    measure->values = reader.values;
    return is_read || reader.values > CROFT_BUS_VALUES_MAX;
}
