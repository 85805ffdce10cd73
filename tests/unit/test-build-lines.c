/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/limits.h"
#include "machine/image/lines.h"
#include "support/suite.h"

/* Each line and a "|". Without @rand it is fed at once. */
static char *split(const char *bytes, gsize length, GRand *rand)
{
    g_auto(CroftLines) unfinished = {NULL};
    GString *all = g_string_new(NULL);
    gsize at = 0;

    do {
        gsize part = rand != NULL ? (gsize)g_rand_int_range(rand, 0, 9) : length;
        part = MIN(part, length - at);
        g_autoptr(GPtrArray) lines =
            croft_lines_feed(&unfinished, bytes + at, part, at + part == length);

        for (guint i = 0; i < lines->len; i++)
            g_string_append_printf(all, "%s|", (char *)lines->pdata[i]);
        at += part;
    } while (at < length);
    return g_string_free(all, FALSE);
}

START_TEST(lines_read_as_on_a_terminal)
{
    static const char *const cases[][2] = {
        {"one\r\n\ntwo\tthree", "one||two\tthree|"},
        {"10%\r50%\r100%\r\r\ndone\r", "100%|done|"},
        {"\033[1;31mred\033[0m\a \033]0;title\a\xc2\x9b\033[", "red ]0;title|"},
        {"caf\xc3\xa9 \xff", "caf\xc3\xa9 \xef\xbf\xbd|"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *lines = split(cases[i][0], strlen(cases[i][0]), NULL);

        ck_assert_str_eq(lines, cases[i][1]);
    }
}
END_TEST

START_TEST(a_long_line_is_broken_between_characters)
{
    g_autoptr(GString) text = g_string_new("x");

    while (text->len < 5 * CROFT_BUILD_LINE_BYTES_MAX)
        g_string_append(text, "\xe6\x97\xa5");

    g_autofree char *joined = split(text->str, text->len, NULL);
    g_auto(GStrv) lines = g_strsplit(joined, "|", -1);
    g_autofree char *again = g_strjoinv("", lines);
    for (char **line = lines; *line != NULL; line++)
        ck_assert_uint_le(strlen(*line), CROFT_BUILD_LINE_BYTES_MAX);
    ck_assert(g_str_equal(again, text->str));
}
END_TEST

START_TEST(how_bytes_arrive_does_not_matter)
{
    static const char alphabet[] = "ab[1;m\033\r\n\t\0\xc3\xa9\xff";
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 2000; round++) {
        char bytes[60];

        for (gsize i = 0; i < sizeof bytes; i++)
            bytes[i] = alphabet[g_rand_int_range(rand, 0, sizeof alphabet - 1)];

        g_autofree char *whole = split(bytes, sizeof bytes, NULL);
        g_autofree char *in_parts = split(bytes, sizeof bytes, rand);
        ck_assert_str_eq(whole, in_parts);
        ck_assert(g_utf8_validate(whole, -1, NULL) && strpbrk(whole, "\033\r\n") == NULL);
    }
}
END_TEST

CROFT_TEST_MAIN(lines_read_as_on_a_terminal, a_long_line_is_broken_between_characters,
                how_bytes_arrive_does_not_matter)
