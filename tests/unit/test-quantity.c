/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/sizes.h"
#include "support/suite.h"

START_TEST(bytes_are_read_as_people_write_them)
{
    static const struct {
        const char *text;
        gint64 bytes;
    } cases[] = {
        {"0", 0},
        {"4096", 4096},
        {"2G", 2 * CROFT_GIB},
        {" 1.5 GiB\t", 1536 * CROFT_MIB},
        {"512mb", 512 * CROFT_MIB},
        {".5k", 512},
        {"1G 512M", 1536 * CROFT_MIB},
        {"4T", CROFT_DISK_MAX},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        gint64 bytes = -1;

        croft_assert_ok(croft_bytes_parse(cases[i].text, &bytes, &error), error);
        ck_assert_int_eq(bytes, cases[i].bytes);
    }
}
END_TEST

START_TEST(what_is_ambiguous_or_absurd_is_refused)
{
    static const char *const texts[] = {
        "",      " ",     "-1",   "+1",  "1,5",
        "1 000", "1.2.3", ".",    "1e3", "0x10",
        "nan",   "m",     "1m30", "2 x", "99999999999999999999",
        "１",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;
        gint64 value = 7;

        ck_assert_msg(!croft_bytes_parse(texts[i], &value, &error), "%s", texts[i]);
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "like 512M");
        ck_assert_msg(!croft_duration_parse(texts[i], &value, &error), "%s", texts[i]);
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "like 30s");
        ck_assert_int_eq(value, 7);
    }
}
END_TEST

START_TEST(a_duration_is_the_sum_of_its_terms)
{
    static const struct {
        const char *name;
        GTimeSpan span;
    } units[] = {
        {"ms", G_TIME_SPAN_MILLISECOND}, {"s", G_TIME_SPAN_SECOND},
        {"Seconds", G_TIME_SPAN_SECOND}, {"m", G_TIME_SPAN_MINUTE},
        {"min", G_TIME_SPAN_MINUTE},     {"H", G_TIME_SPAN_HOUR},
        {"days", G_TIME_SPAN_DAY},       {"w", 7 * G_TIME_SPAN_DAY},
    };
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GError) error = NULL;
        GTimeSpan expected = 0, span;

        for (int terms = g_rand_int_range(rand, 1, 5); terms > 0; terms--) {
            int unit = g_rand_int_range(rand, 0, G_N_ELEMENTS(units));
            int tenths = g_rand_int_range(rand, 0, 1000);

            g_string_append_printf(text, "%d.%d%s%s%s", tenths / 10, tenths % 10,
                                   g_rand_boolean(rand) ? " " : "", units[unit].name,
                                   g_rand_boolean(rand) ? " " : "");
            expected += units[unit].span / 10 * tenths;
        }
        croft_assert_ok(croft_duration_parse(text->str, &span, &error), error);
        ck_assert_int_eq(span, expected);
    }
}
END_TEST

START_TEST(formatted_bytes_read_back_closely)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 2000; round++) {
        gint64 bytes = (gint64)g_rand_int(rand) << 18 >> g_rand_int_range(rand, 0, 50), again;
        g_autofree char *text = croft_bytes_format(bytes);

        ck_assert_msg(croft_bytes_parse(text, &again, NULL), "%s", text);
        ck_assert_int_le(ABS(again - bytes), bytes / 20);
    }
}
END_TEST

START_TEST(random_text_gives_a_value_in_range_or_an_error)
{
    static const char alphabet[] = "0123456789..  kmgthdsib-e\xff";
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 5000; round++) {
        char text[24] = "";
        g_autoptr(GError) error = NULL;
        gint64 value;

        for (int i = 0, length = g_rand_int_range(rand, 0, sizeof text); i < length; i++)
            text[i] = alphabet[g_rand_int_range(rand, 0, sizeof alphabet - 1)];
        if ((round % 2 ? croft_bytes_parse : croft_duration_parse)(text, &value, &error))
            ck_assert(value >= 0 && value <= G_GINT64_CONSTANT(1) << 53);
        else
            ck_assert(g_utf8_validate(error->message, -1, NULL));
    }
}
END_TEST

START_TEST(times_are_rfc_3339_in_utc)
{
    g_setenv("TZ", "JST-9", TRUE);

    g_autofree char *text = croft_time_format(G_GINT64_CONSTANT(1700000000045999));
    ck_assert_str_eq(text, "2023-11-14T22:13:20.045Z");
}
END_TEST

START_TEST(sizes_have_names)
{
    g_autoptr(GError) error = NULL;
    CroftSize size;

    croft_assert_ok(croft_size_from_name("Small", &size, &error), error);
    ck_assert(size.cpus == 2 && size.memory == 4 * CROFT_GIB && size.disk == 20 * CROFT_GIB);
    ck_assert_str_eq(croft_size_name(&size), "small");
    size.cpus++;
    ck_assert_str_eq(croft_size_name(&size), "custom");
    ck_assert(!croft_size_from_name("custom", &size, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "use tiny");
}
END_TEST

CROFT_TEST_MAIN(bytes_are_read_as_people_write_them, what_is_ambiguous_or_absurd_is_refused,
                a_duration_is_the_sum_of_its_terms, formatted_bytes_read_back_closely,
                random_text_gives_a_value_in_range_or_an_error, times_are_rfc_3339_in_utc,
                sizes_have_names)
