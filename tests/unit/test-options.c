/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/options.h"
#include "common/quantity.h"
#include "support/suite.h"

static struct {
    GVariant *options;
    gboolean flag;
    gint64 count, serial, bytes, seconds, minutes;
    const char *text, *path;
    GVariant *data, *map;
} got;

static const CroftOption known[] = {
    {"flag", CROFT_OPTION_BOOLEAN, &got.flag},
    {"count", CROFT_OPTION_INTEGER, &got.count, 1, 64},
    {"serial", CROFT_OPTION_SERIAL, &got.serial, 0, 99},
    {"bytes", CROFT_OPTION_BYTES, &got.bytes, 0, 4 * CROFT_GIB},
    {"seconds", CROFT_OPTION_SECONDS, &got.seconds, 0, G_TIME_SPAN_DAY},
    {"minutes", CROFT_OPTION_MINUTES, &got.minutes, 0, G_TIME_SPAN_DAY},
    {"text", CROFT_OPTION_STRING, &got.text},
    {"path", CROFT_OPTION_FILENAME, &got.path},
    {"data", CROFT_OPTION_DATA, &got.data},
    {"map", CROFT_OPTION_MAP, &got.map},
    {NULL},
};

static gboolean parse_value(GVariant *options, GError **error)
{
    croft_options_release();
    g_clear_pointer(&got.options, g_variant_unref);
    got.options = g_variant_take_ref(options);
    return croft_options_parse(options, known, error);
}

static gboolean parse(const char *text, GError **error)
{
    return parse_value(g_variant_parse(G_VARIANT_TYPE_VARDICT, text, NULL, NULL, NULL), error);
}

START_TEST(each_type_is_read_and_the_absent_left_alone)
{
    got.count = 9;
    ck_assert(parse("{'flag': <true>, 'text': <'5'>, 'path': <b'\\377'>, 'data': <[byte 0, 1]>,"
                    " 'map': <{'a': 'b'}>, 'bytes': <'2G'>, 'serial': <'42'>}",
                    NULL));
    ck_assert(got.flag && got.count == 9 && got.serial == 42 && got.bytes == 2 * CROFT_GIB);
    ck_assert_str_eq(got.text, "5");
    ck_assert_str_eq(got.path, "\377");
    ck_assert(g_variant_get_size(got.data) == 2 && g_variant_n_children(got.map) == 1);
}
END_TEST

START_TEST(a_number_may_have_any_numeric_type)
{
    static const char *const types[] = {"byte",   "int16", "uint16", "int32",
                                        "uint32", "int64", "uint64", "double"};

    for (gsize i = 0; i < G_N_ELEMENTS(types); i++) {
        g_autofree char *text = g_strdup_printf("{'count': <%s %d>}", types[i], (int)i + 1);
        g_autoptr(GError) error = NULL;

        croft_assert_ok(parse(text, &error), error);
        ck_assert_int_eq(got.count, i + 1);
    }
}
END_TEST

START_TEST(a_duration_keeps_its_fields_unit)
{
    static const char *const ways[] = {
        "{'seconds': <90>, 'minutes': <1.5>}",
        "{'seconds': <'90'>, 'minutes': <'1.5'>}",
        "{'seconds': <'1.5m'>, 'minutes': <'90s'>}",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(ways); i++) {
        got.seconds = got.minutes = 0;
        ck_assert(parse(ways[i], NULL));
        ck_assert(got.seconds == 90 * G_TIME_SPAN_SECOND && got.minutes == got.seconds);
    }
}
END_TEST

START_TEST(an_error_names_the_field_and_the_rule)
{
    static const char *const cases[][2] = {
        {"{'Flag': <true>}", "Unknown field \"Flag\": use flag, count"},
        {"{'flag': <1>}", "\"flag\" must be true or false"},
        {"{'count': <'5'>}", "\"count\" must be a number"},
        {"{'serial': <'2K'>}", "\"serial\" must be a number"},
        {"{'serial': <100>}", "from 0 to 99"},
        {"{'count': <1.5>}", "a whole number"},
        {"{'count': <0>}", "from 1 to 64"},
        {"{'count': <nan>}", "from 1 to 64"},
        {"{'bytes': <uint64 18446744073709551615>}", "from 0 B to 4 GiB"},
        {"{'bytes': <'lots'>}", "\"bytes\": \"lots\" is not"},
        {"{'minutes': <-1>}", "from 0 to 1440"},
        {"{'text': <b'x'>}", "a string"},
        {"{'path': <[byte 97, 0, 98, 0]>}", "only NUL"},
        {"{'path': <[byte 97]>}", "only NUL"},
        {"{'data': <1>}", "bytes or a string"},
        {"{'map': <{'a': 1}>}", "a map"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        ck_assert_msg(!parse(cases[i][0], &error), "%s", cases[i][0]);
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
    }
}
END_TEST

START_TEST(no_number_escapes_its_range)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 5000; round++) {
        const CroftOption *option = &known[g_rand_int_range(rand, 1, 5)];
        guint64 bits = (guint64)g_rand_int(rand) << 32 | g_rand_int(rand);
        double number;

        memcpy(&number, &bits, sizeof number);

        GVariant *value = round % 2
                              ? g_variant_new_double(number)
                              : g_variant_new_int64((gint64)bits >> g_rand_int_range(rand, 0, 64));
        gint64 *result = option->value;
        *result = -1;
        if (parse_value(g_variant_new_parsed("{%s: %v}", option->name, value), NULL))
            ck_assert(*result >= option->min && *result <= option->max);
        else
            ck_assert_int_eq(*result, -1);
    }
}
END_TEST

CROFT_TEST_MAIN(each_type_is_read_and_the_absent_left_alone, a_number_may_have_any_numeric_type,
                a_duration_keeps_its_fields_unit, an_error_names_the_field_and_the_rule,
                no_number_escapes_its_range)
