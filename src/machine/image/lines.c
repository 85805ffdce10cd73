/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/lines.h"

#include "api/limits.h"

#define MESSAGE_BYTES_MAX (4 * CROFT_BUILD_LINE_BYTES_MAX)
#define UTF8_BYTES_MAX 4

void croft_lines_clear(CroftLines *lines)
{
    if (lines->line != NULL)
        g_string_free(g_steal_pointer(&lines->line), TRUE);
}

static char *clean(const char *bytes, gsize length)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, (gssize)length);
    GString *text = g_string_new(NULL);

    for (const char *at = valid; *at != '\0'; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);

        /* A colour or a move of the cursor goes whole. */
        if (g_str_has_prefix(at, "\033[")) {
            at += 1 + strspn(at + 2, "0123456789;?");
            at += g_ascii_isalpha(at[1]);
        } else if (c == '\t' || c == '\n' || !g_unichar_iscntrl(c)) {
            g_string_append_unichar(text, c);
        }
    }
    return g_string_free(text, FALSE);
}

char *croft_lines_clean(const char *text)
{
    return clean(text, strnlen(text, MESSAGE_BYTES_MAX));
}

static void end_line(GString *line, GPtrArray *finished)
{
    g_ptr_array_add(finished, clean(line->str, line->len));
    g_string_truncate(line, 0);
}

/* A long line is broken between characters. */
static gboolean is_full(const GString *line, char next)
{
    gboolean continues = (next & 0xc0) == 0x80;

    return line->len + (continues ? 1 : UTF8_BYTES_MAX) > CROFT_BUILD_LINE_BYTES_MAX;
}

GPtrArray *croft_lines_feed(CroftLines *lines, const void *bytes, gsize length, gboolean at_end)
{
    GPtrArray *finished = g_ptr_array_new_with_free_func(g_free);

    if (lines->line == NULL)
        lines->line = g_string_new(NULL);
    for (gsize i = 0; i < length; i++) {
        char c = ((const char *)bytes)[i];

        if (c == '\n') {
            end_line(lines->line, finished);
        } else if (c != '\r') {
            if (lines->after_return)
                g_string_truncate(lines->line, 0);
            else if (is_full(lines->line, c))
                end_line(lines->line, finished);
            g_string_append_c(lines->line, c);
        }
        lines->after_return = c == '\r';
    }
    if (at_end && lines->line->len > 0)
        end_line(lines->line, finished);
    return finished;
}
