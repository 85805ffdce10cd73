/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/vardict.h"

#include "common/quantity.h"

void croft_vardict_add_flag(GVariantBuilder *fields, const char *name, gboolean flag)
{
    g_variant_builder_add(fields, "{sv}", name, g_variant_new_boolean(flag));
}

void croft_vardict_add_text(GVariantBuilder *fields, const char *name, const char *text)
{
    if (text != NULL)
        g_variant_builder_add(fields, "{sv}", name, g_variant_new_string(text));
}

void croft_vardict_add_number(GVariantBuilder *fields, const char *name, gint64 number)
{
    g_variant_builder_add(fields, "{sv}", name, g_variant_new_int64(number));
}

void croft_vardict_add_time(GVariantBuilder *fields, const char *name, gint64 time)
{
    g_autofree char *text = croft_time_format(time);

    croft_vardict_add_text(fields, name, text);
}

void croft_vardict_add_time_unless_0(GVariantBuilder *fields, const char *name, gint64 time)
{
    if (time != 0)
        croft_vardict_add_time(fields, name, time);
}

void croft_vardict_add_real(GVariantBuilder *fields, const char *name, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    g_ascii_formatd(text, sizeof text, "%.6f", value);
    g_variant_builder_add(fields, "{sv}", name, g_variant_new_double(g_ascii_strtod(text, NULL)));
}

const char *croft_vardict_text(GVariant *fields, const char *name)
{
    const char *text = NULL;

    g_variant_lookup(fields, name, "&s", &text);
    return text;
}

gint64 croft_vardict_number(GVariant *fields, const char *name)
{
    gint64 number = 0;

    g_variant_lookup(fields, name, "x", &number);
    return number;
}
