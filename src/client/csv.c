/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/csv.h"

#include <string.h>

/* The second four are the full-width forms, which spreadsheets for East Asia take as the first. */
#define FORMULA_STARTS "=+-@＝＋－＠"

/* Whether what follows blanks and quotes would start a formula. */
static gboolean starts_formula(const char *text)
{
    for (; *text != '\0'; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);

        if (g_unichar_isgraph(c) && !g_unichar_isspace(c) && c != '"')
            return g_utf8_strchr(FORMULA_STARTS, -1, c) != NULL;
    }
    return FALSE;
}

void croft_csv_append_text(GString *csv, const char *text)
{
    gboolean needs_quotes = strpbrk(text, "\",;") != NULL;
    gboolean may_start_cell = TRUE;

    if (needs_quotes)
        g_string_append_c(csv, '"');
    for (const char *p = text; *p != '\0'; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);

        if (may_start_cell && starts_formula(p))
            g_string_append_c(csv, '\'');
        /* Where ; is the separator, a spreadsheet splits there and overlooks our quotes. */
        may_start_cell = c == ';';
        if (c == '"')
            g_string_append_c(csv, '"');
        /* Tabs and line ends split cells in the same way, and escapes would reach a terminal. */
        g_string_append_unichar(csv, g_unichar_iscntrl(c) ? ' ' : c);
    }
    if (needs_quotes)
        g_string_append_c(csv, '"');
}
