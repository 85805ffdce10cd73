/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/json.h"
#include "common/members.h"
#include "support/suite.h"

static GVariant *parse(CroftMembers *read, const char *json)
{
    return croft_members_hold(read, croft_json_parse(json, strlen(json), 100, NULL));
}

START_TEST(nested_members_are_read)
{
    g_auto(CroftMembers) read = {0};
    g_autoptr(GError) error = NULL;
    GVariant *inner = croft_members_object(
        &read,
        parse(&read, "{\"a\": {\"s\": \"x\", \"n\": 7, \"d\": 0.5, \"b\": true, \"l\": [\"p\"],"
                     " \"m\": {\"k\": \"v\"}}}"),
        "a");
    const char *text = croft_members_text(&read, inner, "s");
    g_autofree char *list = croft_json_format(croft_members_strings(&read, inner, "l"));
    g_autofree char *map = croft_json_format(croft_members_map(&read, inner, "m"));

    ck_assert_int_eq(croft_members_integer(&read, inner, "n", 7, 7, 0), 7);
    ck_assert_double_eq(croft_members_number(&read, inner, "d"), 0.5);
    ck_assert_double_eq(croft_members_number(&read, inner, "n"), 7);
    ck_assert(croft_members_flag(&read, inner, "b", FALSE));
    ck_assert_str_eq(list, "[\"p\"]");
    ck_assert_str_eq(map, "{\"k\":\"v\"}");
    ck_assert_str_eq(text, "x");
    croft_assert_ok(croft_members_check(&read, &error), error);
}
END_TEST

START_TEST(absent_and_null_are_no_errors)
{
    g_auto(CroftMembers) read = {0};
    g_autoptr(GError) error = NULL;
    GVariant *object = parse(&read, "{\"a\": null}");

    ck_assert_ptr_null(croft_members_text(&read, croft_members_object(&read, object, "a"), "b"));
    ck_assert_int_eq(croft_members_integer(&read, object, "a", 0, 1, 5), 5);
    ck_assert_uint_eq(croft_members_count(croft_members_strings(&read, object, "z")), 0);
    croft_assert_ok(croft_members_check(&read, &error), error);

    ck_assert_ptr_null(croft_members_need_text(&read, object, "a"));
    ck_assert(!croft_members_check(&read, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "\"a\" must be given");
}
END_TEST

START_TEST(the_first_wrong_member_is_named)
{
    g_auto(CroftMembers) read = {0};
    GVariant *object =
        parse(&read, "{\"n\": 9, \"nul\": \"a\\u0000\", \"l\": [1], \"m\": {\"k\": null}}");
    GError *error = NULL;

    ck_assert_int_eq(croft_members_integer(&read, object, "n", 0, 8, 3), 3);
    ck_assert_ptr_null(croft_members_text(&read, object, "nul"));
    ck_assert_ptr_null(croft_members_array(&read, object, "nul"));
    ck_assert_ptr_null(croft_members_array(&read, object, "m"));
    ck_assert_ptr_null(croft_members_object(&read, object, "l"));
    ck_assert_ptr_null(croft_members_strings(&read, object, "l"));
    ck_assert_ptr_null(croft_members_map(&read, object, "m"));
    ck_assert(!croft_members_check(&read, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "\"n\" must be from 0 to 8");
}
END_TEST

CROFT_TEST_MAIN(nested_members_are_read, absent_and_null_are_no_errors,
                the_first_wrong_member_is_named)
