/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <errno.h>

#include "support/suite.h"

START_TEST(every_code_survives_the_bus_and_its_name)
{
    croft_error_register();
    for (int code = 0; code < CROFT_N_ERRORS; code++) {
        g_autoptr(GError) sent = g_error_new_literal(CROFT_ERROR, code, "Why");
        const CroftErrorInfo *info = croft_error_info(sent);
        g_autofree char *name = g_dbus_error_encode_gerror(sent);
        g_autoptr(GError) received = g_dbus_error_new_for_dbus_error(name, sent->message);

        ck_assert_str_eq(name, info->bus_name);
        ck_assert(g_str_has_prefix(name, "org.croft.Error."));
        ck_assert_int_eq(croft_error_from_code(info->code), code);
        ck_assert(info->http_status >= 400 && info->exit_status >= 1 && info->exit_status <= 7);
        croft_error_normalize(received);
        ck_assert(g_error_matches(received, CROFT_ERROR, code));
        ck_assert_str_eq(received->message, "Why");
    }
    ck_assert_int_eq(croft_error_from_code("unheard_of"), CROFT_ERROR_INTERNAL);
    ck_assert_int_eq(croft_error_from_code(NULL), CROFT_ERROR_INTERNAL);
}
END_TEST

START_TEST(foreign_errors_are_classed_and_made_valid)
{
    const struct {
        GQuark domain;
        int code;
        const char *expected;
        int exit_status;
    } cases[] = {
        {G_DBUS_ERROR, G_DBUS_ERROR_ACCESS_DENIED, "forbidden", 5},
        {G_DBUS_ERROR, G_DBUS_ERROR_SERVICE_UNKNOWN, "unavailable", 7},
        {G_DBUS_ERROR, G_DBUS_ERROR_NO_REPLY, "interrupted", 1},
        {G_IO_ERROR, G_IO_ERROR_NO_SPACE, "capacity_exceeded", 6},
        {G_FILE_ERROR, G_FILE_ERROR_NOENT, "internal", 1},
        {CROFT_ERROR, CROFT_N_ERRORS, "internal", 1},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = g_error_new_literal(cases[i].domain, cases[i].code, "a\xff");

        croft_error_normalize(error);
        ck_assert_str_eq(croft_error_info(error)->code, cases[i].expected);
        ck_assert_int_eq(croft_error_info(error)->exit_status, cases[i].exit_status);
        ck_assert_str_eq(error->message, "a\xef\xbf\xbd");
    }
}
END_TEST

START_TEST(errno_is_added_to_the_message)
{
    g_autoptr(GError) error = NULL;

    errno = EDQUOT;
    ck_assert(!croft_fail_errno(&error, "Cannot write %d", 5));
    croft_assert_error(error, CROFT_ERROR_CAPACITY_EXCEEDED, "Cannot write 5: Disk quota");
    ck_assert(!croft_fail(NULL, CROFT_ERROR_INTERNAL, "Nobody listens"));
}
END_TEST

START_TEST(any_bytes_are_quoted_short_and_printable)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autofree char *plain = croft_quote("日本 a\033[m");

    ck_assert_str_eq(plain, "\"日本 a\\x1b[m\"");
    for (int round = 0; round < 2000; round++) {
        char text[600] = "";

        for (int i = 0, length = g_rand_int_range(rand, 0, sizeof text); i < length; i++)
            text[i] = (char)g_rand_int_range(rand, 1, 256);

        g_autofree char *quoted = croft_quote(text);
        gboolean printable = g_utf8_validate(quoted, -1, NULL);
        for (const char *p = quoted; printable && *p != '\0'; p = g_utf8_next_char(p))
            printable = !g_unichar_iscntrl(g_utf8_get_char(p));
        ck_assert(printable && strlen(quoted) <= 4 * 80 + 5);
    }
}
END_TEST

CROFT_TEST_MAIN(every_code_survives_the_bus_and_its_name, foreign_errors_are_classed_and_made_valid,
                errno_is_added_to_the_message, any_bytes_are_quoted_short_and_printable)
