/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/env-file.h"
#include "support/suite.h"

#define ROUNDS 1000

static GHashTable *table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static GHashTable *parse(const char *bytes, gsize length)
{
    g_autoptr(GError) error = NULL;
    GHashTable *variables = table_new();

    croft_assert_ok(croft_env_file_parse(bytes, length, variables, &error), error);
    return variables;
}

START_TEST(values_are_read_as_written)
{
    static const char *const cases[][2] = {
        {"A=", ""},
        {"A= # nothing", ""},
        {"A=1\nA=2", "2"},
        {"A=b=c", "b=c"},
        {"A=#fff", "#fff"},
        {"A=http://x/#y  # the page", "http://x/#y"},
        {"A=it's \"so\"", "it's \"so\""},
        {"A=007", "007"},
        {"A=$(x) ${B} %h C:\\new", "$(x) ${B} %h C:\\new"},
        {"A='a\\n # b'", "a\\n # b"},
        {"A=\"a\\n\\\"\\$\\d\"#", "a\n\"$\\d"},
        {"A=\"one\r\ntwo\"\r\n", "one\ntwo"},
        {"export = 1\nexported=2\nA=3", "3"},
        {"\xef\xbb\xbf# one\n\xef\xbb\xbf"
         "A=1",
         "1"},
        {"export A", "inherited"},
    };

    g_setenv("A", "inherited", TRUE);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GHashTable) variables = parse(cases[i][0], strlen(cases[i][0]));

        ck_assert_pstr_eq(g_hash_table_lookup(variables, "A"), cases[i][1]);
    }
}
END_TEST

START_TEST(a_bad_line_is_named_by_its_number)
{
    static const char *const cases[][2] = {
        {"A=1\r\n\r\nnot a line\r\n", "line 3: expected NAME=value"},
        {"A='1\n2'\n9B=secret", "line 3: expected NAME=value"},
        {"=secret", "line 1"},
        {"A=1\rB: secret", "line 2"},
        {"\nA=\"secret\nB=2", "line 2: the quote"},
        {"A='a' secret", "line 1: there is more"},
        {"\nA=secret\xe9", "line 2: the text is not UTF-8"},
        {"# caf\xe9\nA=1", "line 1: the text is not UTF-8"},
        {"\nCROFT_TEST_LATIN", "line 2: the value is not UTF-8"},
        {"CROFT_TEST_UNSET", "line 1: a name without ="},
    };
    g_autoptr(GHashTable) variables = table_new();
    GError *error = NULL;

    g_setenv("CROFT_TEST_LATIN", "secret\xe9", TRUE);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        ck_assert(!croft_env_file_parse(cases[i][0], strlen(cases[i][0]), variables, &error));
        ck_assert_ptr_null(strstr(error->message, "secret"));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
    }
    ck_assert(!croft_env_file_parse("A=1\nB=\0", 7, variables, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "line 2: there is a NUL");
    ck_assert(!croft_env_file_read("/dev/zero", variables, &error));
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "/dev/zero");
}
END_TEST

#define PICK(rand, ...) pick(rand, (const char *[]){__VA_ARGS__, NULL})

static const char *pick(GRand *rand, const char **choices)
{
    return choices[g_rand_int_range(rand, 0, (gint32)g_strv_length((char **)choices))];
}

static char *random_value(GRand *rand)
{
    GString *value = g_string_new(NULL);

    for (int n = g_rand_int_range(rand, 0, 6); n > 0; n--)
        g_string_append(value, PICK(rand, "a", "n", "0", "日", "😀", " ", "#", "=", "$", "\\", "'",
                                    "\"", "\n", "%h"));
    return g_string_free(value, FALSE);
}

/* In any of the ways that can hold it. */
static void write_value(GString *file, const char *value, GRand *rand)
{
    if (strpbrk(value, " #'\"\n") == NULL && g_rand_boolean(rand)) {
        g_string_append(file, value);
    } else if (strchr(value, '\'') == NULL && g_rand_boolean(rand)) {
        g_string_append_printf(file, "'%s'", value);
    } else {
        g_string_append_c(file, '"');
        for (; *value != '\0'; value++)
            g_string_append_printf(file, "%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
        g_string_append_c(file, '"');
    }
}

START_TEST(every_spelling_reads_like_the_clean_file)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        const char *encoding = PICK(rand, "UTF-8", "UTF-8", "UTF-16LE", "UTF-16BE");
        gboolean marked = !g_str_equal(encoding, "UTF-8") || g_rand_boolean(rand);
        g_autoptr(GString) file = g_string_new(marked ? "\xef\xbb\xbf" : "");
        char *values[3];
        gsize length;

        for (gsize i = 0; i < G_N_ELEMENTS(values); i++) {
            values[i] = random_value(rand);
            g_string_append(file, i == 0 ? "" : PICK(rand, "\n", "\n\n", "\n \t\n", "\n# A='\n"));
            g_string_append(file, PICK(rand, "", "  ", "export ", "\texport  "));
            g_string_append_printf(file, "%c%s", (char)('A' + i), PICK(rand, "=", " = "));
            write_value(file, values[i], rand);
            g_string_append(file, PICK(rand, "", " ", " # why"));
        }
        g_string_append(file, PICK(rand, "", "\n"));
        g_string_replace(file, "\n", PICK(rand, "\n", "\r\n", "\r"), 0);

        g_autofree char *bytes = g_convert(file->str, -1, encoding, "UTF-8", NULL, &length, NULL);
        g_autoptr(GHashTable) variables = parse(bytes, length);
        ck_assert_uint_eq(g_hash_table_size(variables), G_N_ELEMENTS(values));
        for (gsize i = 0; i < G_N_ELEMENTS(values); i++) {
            ck_assert_pstr_eq(g_hash_table_lookup(variables, (char[]){'A' + i, '\0'}), values[i]);
            g_free(values[i]);
        }
    }
}
END_TEST

START_TEST(any_text_gives_variables_or_a_line_number)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 10 * ROUNDS; round++) {
        g_autoptr(GHashTable) variables = table_new();
        g_autoptr(GString) file = g_string_new(NULL);
        GError *error = NULL;

        for (int n = g_rand_int_range(rand, 0, 10); n > 0; n--)
            g_string_append(file, PICK(rand, "A", "A=", "export", " ", "#", "\\", "'", "\"", "\n",
                                       "\r", "\xff\xfe", "\xef\xbb"));
        if (!croft_env_file_parse(file->str, file->len, variables, &error))
            croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "line ");
    }
}
END_TEST

CROFT_TEST_MAIN(values_are_read_as_written, a_bad_line_is_named_by_its_number,
                every_spelling_reads_like_the_clean_file, any_text_gives_variables_or_a_line_number)
