/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/csv.h"
#include "support/suite.h"

#define ROUNDS 5000

START_TEST(text_is_kept_and_formulas_are_not)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"web-1 日本", "web-1 日本"},
        {"a,\"b\"", "\"a,\"\"b\"\"\""},
        {"=1+1", "'=1+1"},
        {"-2", "'-2"},
        {"\t@SUM(A1)", "' @SUM(A1)"},
        {"＋1", "'＋1"},
        {"a;=1", "\"a;'=1\""},
        {"a\r\n=1\033", "a  =1 "},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) cell = g_string_new(NULL);

        croft_csv_append_text(cell, cases[i][0]);
        ck_assert_str_eq(cell->str, cases[i][1]);
    }
}
END_TEST

START_TEST(any_text_is_one_cell_and_no_formula_whichever_the_separator)
{
    static const char alphabet[] = "=+-@\"',; \t\r\na";
    g_autoptr(GRegex) one_cell = g_regex_new("^([^\",\r\n]*|\"([^\"\r\n]|\"\")*\")$", 0, 0, NULL);
    g_autoptr(GRegex) formula = g_regex_new("(^|[;\t])[\" ]*[-=+@]", 0, 0, NULL);
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GString) cell = g_string_new(NULL);

        for (int n = g_rand_int_range(rand, 0, 7); n > 0; n--)
            g_string_append_c(text, alphabet[g_rand_int_range(rand, 0, sizeof alphabet - 1)]);
        croft_csv_append_text(cell, text->str);
        ck_assert_msg(g_regex_match(one_cell, cell->str, 0, NULL) &&
                          !g_regex_match(formula, cell->str, 0, NULL),
                      "%s", cell->str);
    }
}
END_TEST

CROFT_TEST_MAIN(text_is_kept_and_formulas_are_not,
                any_text_is_one_cell_and_no_formula_whichever_the_separator)
