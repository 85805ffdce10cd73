/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * jansson 2.14 was measured against this. It writes DEL and the C1 controls raw, which a terminal
 * acts on, refuses strings that are not UTF-8, writes 0.1 as 0.10000000000000001, and takes 5 times
 * as long over a 16 MiB string.
 */
#include "common/json.h"

#include <math.h>

static gboolean is_plain(char c)
{
    return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

/* Appends the character at @p, which is not plain, and returns its length. */
static gsize append_special(GString *json, const char *p, const char *end)
{
    static const char literal[] = "\"\\\b\f\n\r\t", escaped[] = "\"\\bfnrt";
    const char *known = *p != '\0' ? strchr(literal, *p) : NULL;

    if (known != NULL) {
        g_string_append_c(json, '\\');
        g_string_append_c(json, escaped[known - literal]);
        return 1;
    }

    gunichar c = (guchar)*p < 0x80 ? (gunichar)*p : g_utf8_get_char_validated(p, end - p);
    if (!g_unichar_validate(c)) {
        g_string_append_unichar(json, 0xfffd);
        return 1;
    }

    gsize length = g_utf8_next_char(p) - p;
    if (c < 0xa0) {
        g_string_append(json, "\\u00");
        g_string_append_c(json, "0123456789abcdef"[c >> 4]);
        g_string_append_c(json, "0123456789abcdef"[c & 15]);
    } else {
        g_string_append_len(json, p, (gssize)length);
    }
    return length;
}

void croft_json_append_string(GString *json, const char *bytes, gsize length)
{
    g_string_append_c(json, '"');
    for (gsize at = 0; at < length;) {
        gsize start = at;

        while (at < length && is_plain(bytes[at]))
            at++;
        g_string_append_len(json, bytes + start, (gssize)(at - start));
        if (at < length)
            at += append_special(json, bytes + at, bytes + length);
    }
    g_string_append_c(json, '"');
}

static void append_double(GString *json, double number, gboolean keeps_point)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    if (!isfinite(number)) {
        g_string_append(json, "null");
        return;
    }
    /* 0.1 reads better than 0.10000000000000001, and is the same number. */
    g_ascii_formatd(text, sizeof text, "%.15g", number);
    if (g_ascii_strtod(text, NULL) != number)
        g_ascii_formatd(text, sizeof text, "%.17g", number);
    g_string_append(json, text);
    if (keeps_point && strpbrk(text, ".e") == NULL)
        g_string_append(json, ".0");
}

static void append_value(GString *json, GVariant *value, gboolean keeps_point);

static void append_child(GString *json, GVariant *parent, gsize index, gboolean keeps_point)
{
    g_autoptr(GVariant) child = g_variant_get_child_value(parent, index);

    append_value(json, child, keeps_point);
}

static void append_container(GString *json, GVariant *value, gboolean keeps_point)
{
    gboolean is_object = g_variant_is_of_type(value, G_VARIANT_TYPE("a{s*}"));
    gsize count = g_variant_n_children(value);

    g_string_append_c(json, is_object ? '{' : '[');
    for (gsize i = 0; i < count; i++) {
        if (i > 0)
            g_string_append_c(json, ',');
        if (is_object) {
            g_autoptr(GVariant) entry = g_variant_get_child_value(value, i);

            append_child(json, entry, 0, keeps_point);
            g_string_append_c(json, ':');
            append_child(json, entry, 1, keeps_point);
        } else {
            append_child(json, value, i, keeps_point);
        }
    }
    g_string_append_c(json, is_object ? '}' : ']');
}

static gint64 get_signed(GVariant *value)
{
    switch (g_variant_classify(value)) {
    case G_VARIANT_CLASS_BYTE:
        return g_variant_get_byte(value);
    case G_VARIANT_CLASS_INT16:
        return g_variant_get_int16(value);
    case G_VARIANT_CLASS_UINT16:
        return g_variant_get_uint16(value);
    case G_VARIANT_CLASS_INT32:
        return g_variant_get_int32(value);
    case G_VARIANT_CLASS_UINT32:
        return g_variant_get_uint32(value);
    case G_VARIANT_CLASS_HANDLE:
        return g_variant_get_handle(value);
    default:
        return g_variant_get_int64(value);
    }
}

static void append_value(GString *json, GVariant *value, gboolean keeps_point)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(value);
    const char *text;
    gsize length;

    switch (g_variant_classify(held)) {
    case G_VARIANT_CLASS_BOOLEAN:
        g_string_append(json, g_variant_get_boolean(held) ? "true" : "false");
        break;
    case G_VARIANT_CLASS_UINT64:
        g_string_append_printf(json, "%" G_GUINT64_FORMAT, g_variant_get_uint64(held));
        break;
    case G_VARIANT_CLASS_DOUBLE:
        append_double(json, g_variant_get_double(held), keeps_point);
        break;
    case G_VARIANT_CLASS_STRING:
    case G_VARIANT_CLASS_OBJECT_PATH:
    case G_VARIANT_CLASS_SIGNATURE:
        text = g_variant_get_string(held, &length);
        croft_json_append_string(json, text, length);
        break;
    case G_VARIANT_CLASS_VARIANT:
    case G_VARIANT_CLASS_MAYBE:
        if (g_variant_n_children(held) == 0)
            g_string_append(json, "null");
        else
            append_child(json, held, 0, keeps_point);
        break;
    default:
        if (g_variant_is_of_type(held, G_VARIANT_TYPE_BYTESTRING)) {
            text = g_variant_get_fixed_array(held, &length, 1);
            croft_json_append_string(json, text, length);
        } else if (g_variant_is_container(held)) {
            append_container(json, held, keeps_point);
        } else {
            g_string_append_printf(json, "%" G_GINT64_FORMAT, get_signed(held));
        }
    }
}

void croft_json_append(GString *json, GVariant *value)
{
    append_value(json, value, FALSE);
}

void croft_json_append_data(GString *json, GVariant *value)
{
    append_value(json, value, TRUE);
}

char *croft_json_format(GVariant *value)
{
    GString *json = g_string_new(NULL);

    croft_json_append(json, value);
    return g_string_free(json, FALSE);
}

GVariant *croft_json_object_prepend(GVariant *object, const char *name, GVariant *value)
{
    GVariantBuilder builder;

    g_variant_builder_init(&builder, G_VARIANT_TYPE_VARDICT);
    g_variant_builder_add(&builder, "{sv}", name, value);
    for (gsize i = 0; object != NULL && i < g_variant_n_children(object); i++) {
        g_autoptr(GVariant) entry = g_variant_get_child_value(object, i);
        const char *other;

        g_variant_get(entry, "{&sv}", &other, NULL);
        if (!g_str_equal(other, name))
            g_variant_builder_add_value(&builder, entry);
    }
    return g_variant_builder_end(&builder);
}
