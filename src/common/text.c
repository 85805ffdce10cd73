/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/text.h"

#include <glib/gi18n.h>

#define UTF8_BOM "\xef\xbb\xbf"
#define UTF16LE_BOM "\xff\xfe"
#define UTF16BE_BOM "\xfe\xff"

static gboolean starts_with(const char *bytes, gsize length, const char *prefix)
{
    return length >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

const char *croft_text_skip_bom(const char *text, gsize length)
{
    return starts_with(text, length, UTF8_BOM) ? text + strlen(UTF8_BOM) : text;
}

/* The line that @end is in. Lines end in LF, CRLF or CR. */
static guint count_lines(const char *text, const char *end)
{
    guint line = 1;

    for (const char *p = text; p < end; p++)
        line += *p == '\n' || (*p == '\r' && (p + 1 == end || p[1] != '\n'));
    return line;
}

char *croft_text_decode(const char *bytes, gsize length, guint *line, GError **error)
{
    gboolean is_utf16 =
        starts_with(bytes, length, UTF16LE_BOM) || starts_with(bytes, length, UTF16BE_BOM);
    gsize used = 0, size = 0;
    g_autofree char *text = g_convert(bytes, (gssize)length, "UTF-8", is_utf16 ? "UTF-16" : "UTF-8",
                                      &used, &size, NULL);
    const char *problem = _("the text is not UTF-8: save it as UTF-8"), *end;

    if (text != NULL && used == length) {
        /* iconv lets NUL and code points above U+10FFFF through. */
        if (g_utf8_validate_len(text, size, &end))
            return g_strdup(croft_text_skip_bom(text, size));
        if (*end == '\0')
            problem = _("there is a NUL byte: save it as UTF-8 text");
        *line = count_lines(text, end);
    } else if (is_utf16) {
        problem = _("the byte-order mark says UTF-16, but the text is not: save it as UTF-8");
        *line = 1;
    } else {
        *line = count_lines(bytes, bytes + used);
    }
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s", problem);
    return NULL;
}
