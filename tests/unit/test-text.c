/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/text.h"
#include "support/suite.h"

#define BYTES(text) text, sizeof(text) - 1

START_TEST(each_encoding_gives_the_same_text)
{
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
    static const char *const texts[] = {"", "a", "é 日本\r\n😀"};

    for (gsize i = 0; i < G_N_ELEMENTS(encodings) * G_N_ELEMENTS(texts); i++) {
        const char *text = texts[i / G_N_ELEMENTS(encodings)];
        g_autofree char *marked = g_strconcat("\xef\xbb\xbf", text, NULL);
        gsize length;
        guint line;
        g_autofree char *bytes = g_convert(marked, -1, encodings[i % G_N_ELEMENTS(encodings)],
                                           "UTF-8", NULL, &length, NULL);
        g_autofree char *decoded = croft_text_decode(bytes, length, &line, NULL);
        g_autofree char *plain = croft_text_decode(text, strlen(text), &line, NULL);

        ck_assert_pstr_eq(decoded, text);
        ck_assert_pstr_eq(plain, text);
    }
}
END_TEST

START_TEST(an_error_has_the_cause_and_the_line)
{
    static const struct {
        const char *bytes;
        gsize length;
        guint line;
        const char *cause;
    } cases[] = {
        {BYTES("a\r\nb\rc\n\xe9z"), 4, "not UTF-8"},
        {BYTES("a\n\xe6\x97"), 2, "not UTF-8"},
        {BYTES("\xed\xa0\x80"), 1, "not UTF-8"},
        {BYTES("\n\xf4\x90\x80\x80"), 2, "not UTF-8"},
        {BYTES("a\0=\0z\0"), 1, "NUL"},
        {BYTES("\xff\xfe\n\0\0\0"), 2, "NUL"},
        {BYTES("\xff\xfez\0z"), 1, "says UTF-16"},
        {BYTES("\xfe\xff\xd8\0\0z"), 1, "says UTF-16"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        guint line = 0;

        ck_assert_ptr_null(croft_text_decode(cases[i].bytes, cases[i].length, &line, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i].cause);
        ck_assert_uint_eq(line, cases[i].line);
    }
}
END_TEST

START_TEST(only_a_whole_mark_is_skipped)
{
    static const char text[] = "\xef\xbb\xbfz";

    ck_assert_ptr_eq(croft_text_skip_bom(text, 4), text + 3);
    ck_assert_ptr_eq(croft_text_skip_bom(text, 2), text);
}
END_TEST

CROFT_TEST_MAIN(each_encoding_gives_the_same_text, an_error_has_the_cause_and_the_line,
                only_a_whole_mark_is_skipped)
