/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/backend/record-json.h"

#include "common/quantity.h"

/* The end of the year 9999, after which there is no RFC 3339. */
#define TIME_MAX (G_GINT64_CONSTANT(253402300799) * G_USEC_PER_SEC)

static GVariant *null_value(void)
{
    return g_variant_new_maybe(G_VARIANT_TYPE_VARIANT, NULL);
}

void croft_record_json_add_number(GVariantBuilder *object, const CroftRecord *record,
                                  const char *name)
{
    gint64 number = croft_fields_get_number(record->fields, name, -1);

    g_variant_builder_add(object, "{sv}", name,
                          number >= 0 ? g_variant_new_int64(number) : null_value());
}

void croft_record_json_add_text(GVariantBuilder *object, const CroftRecord *record,
                                const char *name)
{
    const char *text = croft_fields_get(record->fields, name);

    if (text != NULL)
        g_variant_builder_add(object, "{sv}", name,
                              g_variant_new_take_string(g_utf8_make_valid(text, -1)));
}

void croft_record_json_add_time(GVariantBuilder *object, const CroftRecord *record,
                                const char *name)
{
    gint64 time = croft_fields_get_number(record->fields, name, -1);

    g_variant_builder_add(object, "{sv}", name,
                          time >= 0 && time <= TIME_MAX
                              ? g_variant_new_take_string(croft_time_format(time))
                              : null_value());
}

void croft_record_json_add_result(GVariantBuilder *object, const CroftRecord *end)
{
    static const char *const flags[] = {"timedOut", "outOfMemory"};

    croft_record_json_add_number(object, end, "exitCode");
    croft_record_json_add_number(object, end, "signal");
    for (gsize i = 0; i < G_N_ELEMENTS(flags); i++)
        g_variant_builder_add(object, "{sv}", flags[i],
                              g_variant_new_boolean(croft_fields_get_flag(end->fields, flags[i])));
}
