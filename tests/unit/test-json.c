/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <math.h>

#include "common/json.h"
#include "support/suite.h"

#define VALUES 100000
#define ROUNDS 2000

static GVariant *parse(const char *text, GError **error)
{
    return croft_json_parse(text, strlen(text), VALUES, error);
}

START_TEST(documents_read_as_they_should)
{
    static const char *const cases[][2] = {
        {"\xef\xbb\xbf { \"a\" :\r\n[1, -0.5, true, null] }\n", "{\"a\":[1,-0.5,true,null]}"},
        {"\"a\\u0000b\"", "\"a\\u0000b\""},
        {"\"\\ud83d\\ude00\\/\"", "\"😀/\""},
        {"9223372036854775807", "9223372036854775807"},
        {"18446744073709551617", "1.8446744073709552e+19"},
        {"1E2", "100"},
        {"0.1", "0.1"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GVariant) value = parse(cases[i][0], &error);
        croft_assert_ok(value, error);

        g_autofree char *written = croft_json_format(value);
        ck_assert_str_eq(written, cases[i][1]);
    }
}
END_TEST

START_TEST(what_is_not_json_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"", "ends too soon"},         {"{\"a\":", "ends too soon"},
        {"{} {}", "more after"},       {"01", "more after"},
        {"{'a':1}", "double quotes"},  {"[1,]", "byte 3"},
        {"/**/1", "a value"},          {"NaN", "a value"},
        {"1.e3", "a digit"},           {"1e999", "too large"},
        {"\"\\ud800\"x", "surrogate"}, {"\"\\udc00\"", "surrogate"},
        {"\"\xff\"", "UTF-8"},         {"\"\xed\xa0\x80\"", "UTF-8"},
        {"\"\n\"", "control"},         {"{\"a\":1,\"a\":2}", "twice"},
        {"{\"\\u0000\":1}", "NUL"},    {"[1 2]", ", or ]"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;

        ck_assert_msg(parse(cases[i][0], &error) == NULL, "%s", cases[i][0]);
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
    }
}
END_TEST

START_TEST(limits_hold)
{
    g_autofree char *brackets = g_strnfill(200000, '[');
    g_autofree char *closers = g_strnfill(CROFT_JSON_DEPTH_MAX, ']');
    g_autofree char *deepest = g_strdup_printf("%.*s%s", CROFT_JSON_DEPTH_MAX, brackets, closers);
    g_autofree char *huge = g_malloc0(CROFT_JSON_BYTES_MAX + 1);
    GError *error = NULL;

    g_autoptr(GVariant) value = parse(deepest, &error);
    croft_assert_ok(value, error);
    ck_assert_ptr_null(parse(brackets, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "nested");
    ck_assert_ptr_null(croft_json_parse("[1,2,3]", 7, 3, &error));
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "3 values");
    ck_assert_ptr_null(croft_json_parse(huge, CROFT_JSON_BYTES_MAX + 1, VALUES, &error));
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "MiB");
}
END_TEST

START_TEST(the_writer_takes_any_type)
{
    g_autofree char *written = croft_json_format(
        g_variant_new_parsed("({'k': 'v'}, ['\\u001f\\u007f\\u009b'], [byte 97, 0, 255], @ay [], "
                             "uint32 7, objectpath '/a', %d)",
                             (double)NAN));

    ck_assert_str_eq(written, "[{\"k\":\"v\"},[\"\\u001f\\u007f\\u009b\"],"
                              "\"a\\u0000\xef\xbf\xbd\",\"\",7,\"/a\",null]");
}
END_TEST

static GVariant *random_string(GRand *rand)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (int n = g_rand_int_range(rand, 0, 8); n > 0; n--) {
        gunichar c = g_rand_int_range(rand, 1, g_rand_boolean(rand) ? 0x100 : 0x110000);
        if (g_unichar_validate(c))
            g_string_append_unichar(text, c);
    }
    return g_variant_new_string(text->str);
}

static GVariant *random_value(GRand *rand, int depth)
{
    int kind = g_rand_int_range(rand, 0, depth > 0 ? 8 : 5);
    GVariantBuilder builder;

    if (kind == 0)
        return g_variant_new_boolean(g_rand_boolean(rand));
    if (kind == 1)
        return g_variant_new_maybe(G_VARIANT_TYPE_VARIANT, NULL);
    if (kind == 2)
        return g_variant_new_int64((gint64)((guint64)g_rand_int(rand) << 32 | g_rand_int(rand)));
    if (kind == 3)
        return g_variant_new_double(g_rand_double_range(rand, -1e6, 1e6));
    if (kind == 4)
        return random_string(rand);

    g_variant_builder_init(&builder, G_VARIANT_TYPE(kind == 5 ? "av" : "a{sv}"));
    for (int n = g_rand_int_range(rand, 0, 5); n > 0; n--) {
        const char name[] = {(char)('a' + n), '\0'};

        if (kind == 5)
            g_variant_builder_add(&builder, "v", random_value(rand, depth - 1));
        else
            g_variant_builder_add(&builder, "{sv}", name, random_value(rand, depth - 1));
    }
    return g_variant_builder_end(&builder);
}

static gsize count_members(GVariant *value)
{
    gsize count = g_variant_is_of_type(value, G_VARIANT_TYPE_DICT_ENTRY);

    for (gsize i = 0; g_variant_is_container(value) && i < g_variant_n_children(value); i++) {
        g_autoptr(GVariant) child = g_variant_get_child_value(value, i);

        count += count_members(child);
    }
    return count;
}

START_TEST(any_value_survives_a_round_trip)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GVariant) value = g_variant_ref_sink(random_value(rand, 4));
        g_autofree char *text = croft_json_format(value);
        g_autoptr(GVariant) again = parse(text, &error);

        croft_assert_ok(again, error);
        ck_assert_msg(g_variant_equal(value, again), "%s", text);
        ck_assert_uint_eq(croft_json_count_members(text, strlen(text)), count_members(value));
    }
}
END_TEST

START_TEST(damaged_text_gives_a_value_or_an_error_and_any_bytes_give_json)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *whole = croft_json_format(random_value(rand, 3));
        gint32 length = g_rand_int_range(rand, 1, (gint32)strlen(whole) + 1);
        /* Without a terminator, so that the sanitizer sees a read past the end. */
        g_autofree char *text = g_memdup2(whole, length);

        text[g_rand_int_range(rand, 0, length)] = (char)g_rand_int(rand);
        g_autoptr(GVariant) value = croft_json_parse(text, length, VALUES, &error);
        ck_assert((value == NULL) == (error != NULL));

        g_autoptr(GString) written = g_string_new(NULL);
        croft_json_append_string(written, text, length);
        g_autoptr(GVariant) string = croft_json_parse(written->str, written->len, 1, NULL);
        ck_assert_ptr_nonnull(string);
    }
}
END_TEST

CROFT_TEST_MAIN(documents_read_as_they_should, what_is_not_json_is_refused_with_its_cause,
                limits_hold, the_writer_takes_any_type, any_value_survives_a_round_trip,
                damaged_text_gives_a_value_or_an_error_and_any_bytes_give_json)
