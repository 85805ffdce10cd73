/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Providers' files, and what a person is shown of an agent's events. */
#include <unistd.h>

#include "croft/agents/provider.h"
#include "support/suite.h"

#define LEAST "[Provider]\nVersion=1\nProgram=a\nStart=a\n"

static CroftProvider *load(const char *text, GError **error)
{
    g_autofree char *path = NULL;

    close(g_file_open_tmp(NULL, &path, NULL));
    ck_assert(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));

    CroftProvider *provider = croft_provider_load("a", path, error);
    unlink(path);
    return provider;
}

START_TEST(a_file_reads_the_same_from_any_editor)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftProvider) provider =
        load("\xef\xbb\xbf# note\r\n[Provider]\r\nVersion = 1 \r\n\r\nProgram=a\r\n"
             "Start=printf '%s\\n' \"$1\"; b # c\r\nLogin=A \t B",
             &error);

    croft_assert_ok(provider, error);
    ck_assert_str_eq(provider->start, "printf '%s\\n' \"$1\"; b # c");
    ck_assert(g_strv_equal((const char *const *)provider->login, (const char *[]){"A", "B", NULL}));
    ck_assert_ptr_null(provider->resume);
}
END_TEST

START_TEST(a_bad_file_names_its_key)
{
    static const char *const cases[][2] = {
        {"", "Version="},
        {"[Provider]\nVersion=2\n", "Version="},
        {"[Provider]\nVersion=1\nProgram=a\n", "Start="},
        {LEAST "Resume=a", "Resume is not a key"},
        {LEAST "Login=A $(b)", "Login="},
        {LEAST "Url=A=B", "Url="},
        {LEAST "words", "words"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        ck_assert_ptr_null(load(cases[i][0], &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
    }
}
END_TEST

static void assert_shown(const CroftProvider *provider, const char *line, const char *expected)
{
    g_autoptr(GString) shown = croft_provider_render(provider, line, strlen(line));

    ck_assert_str_eq(shown->str, expected);
}

START_TEST(paths_pick_strings_out_of_events)
{
    g_autoptr(CroftProvider) provider = load(LEAST "Show=a.text >a.do.it", NULL);
    g_autoptr(CroftProvider) plain = load(LEAST, NULL);

    assert_shown(provider, "{\"a\":[{\"text\":\"x\"},{\"do\":{\"it\":\"ls\"}},[{\"text\":\"y\"}]]}",
                 "x\ny\n> ls\n");
    assert_shown(provider, "{\"a\":{\"text\":{\"text\":1},\"do\":\"no\"}}", "");
    assert_shown(provider, "{cut", "{cut\n");
    assert_shown(plain, "{\"a\":1}", "{\"a\":1}\n");
}
END_TEST

START_TEST(damaged_events_are_shown_whole_or_picked_from)
{
    static const char event[] = "{\"a\":[{\"text\":\"x\"},{\"do\":{\"it\":[\"ls\",2]}}]}";
    g_autoptr(CroftProvider) provider = load(LEAST "Show=a.text >a.do.it", NULL);
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 5000; round++) {
        g_autofree char *line = g_strdup(event);

        line[g_rand_int_range(rand, 0, sizeof event - 1)] = (char)g_rand_int_range(rand, 1, 256);

        g_autoptr(GString) shown = croft_provider_render(provider, line, strlen(line));
        ck_assert(g_str_has_prefix(shown->str, line) || shown->len < strlen(line) / 2);
        ck_assert(shown->len == 0 || shown->str[shown->len - 1] == '\n');
    }
}
END_TEST

CROFT_TEST_MAIN(a_file_reads_the_same_from_any_editor, a_bad_file_names_its_key,
                paths_pick_strings_out_of_events, damaged_events_are_shown_whole_or_picked_from)
